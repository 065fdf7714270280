"""Simulated sequences, with the values that generated them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.errors import ModelError, finite_number, whole_number
from fastvb.inference.packing import choices_of, pack_priors, pack_sequences, unpack_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.simulation import Design, Truth, simulate_sequence
from fastvb.model import Model
from fastvb.settings import MAX_SEED


def simulate_arrays(
    model: Model,
    lengths: NDArray[Any],
    seed: int,
    first: int = 0,
    *,
    missed: float | NDArray[np.bool_] = 0.0,
    correct: int | NDArray[Any] | None = None,
    parameters: NDArray[np.float64] | None = None,
    threads: int | None = None,
) -> Dataset:
    """Sequences `first`, `first` + 1, ... of the dataset that `seed` stands for.

    `missed` is a share of trials or a flat mask. `parameters` gives a packed vector a sequence, in
    place of draws from the prior.
    """
    count, priors = choices_of(model), pack_priors(model)
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    sequences, trials = len(lengths), int(offsets[-1])
    choices, share = np.zeros(trials, np.int8), 0.0
    if isinstance(missed, np.ndarray):
        choices[missed] = MISSED
    elif not 0 <= (share := finite_number("missed", missed)) <= 1:
        raise ModelError(f"missed is {missed}; it must be a share from 0 to 1.")
    if correct is not None:
        for value in np.unique(correct).tolist():
            whole_number("correct", value, 0, count - 1)
        correct = np.broadcast_to(correct, sequences).astype(np.int8)
    data = Dataset(choices, offsets, tuple(map(str, range(count))), correct)
    packed = pack_sequences(data, first, whole_number("seed", seed, 0, MAX_SEED))
    truth = Truth(
        np.empty((sequences, priors.table.shape[1])) if parameters is None else parameters.copy(),
        np.empty(trials),
        np.empty((trials, count)),
        np.empty(sequences),
    )
    design = Design(share, parameters is not None)
    run_parallel(simulate_sequence, threads, data.lengths, packed, priors, design, truth)
    named = truth._asdict()
    named |= unpack_parameters(named.pop("parameters"), count)
    return replace(data, choices=packed.choices, truth=named)
