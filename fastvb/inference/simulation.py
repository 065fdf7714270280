"""Simulated sequences, with the values that generated them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.errors import share, whole_number
from fastvb.fields import Arrays
from fastvb.inference.packed_sequences import column_places, pack_sequences
from fastvb.inference.packing import pack_parameters, pack_priors, unpack_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import Sequences
from fastvb.kernels.generating import Design, Truth, simulate_sequence
from fastvb.model.columns import needed_columns, usual_design
from fastvb.model.specification import Model, choices_of, is_vector
from fastvb.model.structure import structure_of
from fastvb.settings import MAX_SEED


def simulate_arrays(
    model: Model,
    lengths: NDArray[Any],
    seed: int,
    first: int = 0,
    *,
    missed: float | NDArray[np.bool_] = 0.0,
    correct: int | NDArray[Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> Dataset:
    """Sequences `first`, `first` + 1, ... of the dataset that `seed` stands for.

    `missed` is a share of trials or a flat mask. `parameters` gives each one by name, in
    place of draws from the prior. `columns` gives a value a trial for the columns that the model
    reads. Otherwise covariates are standard normal, stimuli come in turn and a day has 50 trials.
    """
    count = choices_of(model)
    priors = pack_priors(model)
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    sequences = len(lengths)
    trials = int(offsets[-1])
    choices = np.zeros(trials, np.int8)
    missed_share = 0.0
    if isinstance(missed, np.ndarray):
        choices[missed] = MISSED
    else:
        missed_share = share("missed", missed)
    if correct is not None:
        for value in np.unique(correct).tolist():
            whole_number("correct", value, 0, count - 1)
        correct = np.broadcast_to(correct, sequences).astype(np.int8)
    labels = _design_columns(model, offsets, columns or {})
    data = Dataset(choices, offsets, tuple(map(str, range(count))), correct, trial_labels=labels)
    packed = pack_sequences(data, model, first, whole_number("seed", seed, 0, MAX_SEED))
    # The kernel fills in the signals, and the covariates that were not given.
    places = column_places(model)
    readings = structure_of(model).readings
    signals = [each for each in readings if each.use == "signal"]
    drawn = [r for r in readings if r.use == "covariate" and r.column not in (columns or {})]
    drawn_places = np.array([places[reading] for reading in drawn], np.int64)
    design = Design(missed_share, parameters is not None, drawn_places)
    if parameters is None:
        vectors = np.empty((sequences, len(priors.table)))
    else:
        vectors = pack_parameters(parameters, model)
    states = np.empty((trials, len(packed.states)))
    truth = Truth(vectors, states, np.empty((trials, count)), np.empty(sequences))
    # Simulating has no filter to select, so one compiled version serves every model.
    run_parallel(
        simulate_sequence, threads, data.lengths, Sequences(*packed), priors, design, truth
    )

    named = {
        "state": states if is_vector(model) else states[:, 0],
        "probability": truth.probability,
        "log_likelihood": truth.log_likelihood,
        **unpack_parameters(vectors, model),
    }
    for reading in drawn + signals:
        labels[reading.column] = packed.columns[:, places[reading]].astype(float)
    return replace(data, choices=packed.choices, trial_labels=labels, truth=named)


def _design_columns(model: Model, offsets: NDArray[np.int64], given: Mapping[str, Any]) -> Arrays:
    """The given columns, the usual design for days and stimuli, and room for the rest."""
    if model.is_plain:
        return {}
    place = np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
    columns = {name: np.ones(len(place)) for name in needed_columns(model)}
    columns |= usual_design(model, place)
    return columns | {name: np.asarray(given[name]) for name in columns if name in given}
