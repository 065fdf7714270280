"""Posterior predictive simulation, forecasts and one-step-ahead probabilities."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS, MISSED, Dataset
from fastvb.errors import DataError, ModelError, whole_number
from fastvb.fields import Arrays
from fastvb.inference.limits import check_memory
from fastvb.io.arrays import read_columns
from fastvb.model.columns import gather_columns
from fastvb.model.extensions import HISTORY
from fastvb.model.priors import mean_and_sd
from fastvb.model.specification import Model
from fastvb.results.draws import Draws, blocks_of_draws, drawing_settings, refit
from fastvb.results.selection import BLOCK_TRIALS, Fitted, Indices, Sequences, chosen, runs
from fastvb.settings import MAX_SEED


class Forecast(NamedTuple):
    """Each choice's probability on the trials to come: (sequences, trials, choices)."""

    mean: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


def forecast(fits: Fitted, trials: int, sequences: Sequences, columns: Any) -> Forecast:
    """A trial to come is a missed trial: it advances the state and observes nothing."""
    trials, index = whole_number("trials", trials, 1, MAX_TRIALS), chosen(fits, sequences)
    offsets = fits.offsets + trials * np.arange(len(fits) + 1)
    check_memory(fits.model, fits.settings, np.diff(offsets))
    future, parts, done = _future_columns(fits.model, len(index), trials, columns), [], 0
    for run in runs(index, offsets, BLOCK_TRIALS // 10):
        here = slice(done, done := done + (run.stop - run.start) * trials)
        own = {name: values[here] for name, values in future.items()}
        data = _continued(fits._source.piece(run.start, run.stop), trials, own)
        arrays = refit(fits, run, replace(fits.settings, draws=0), data)
        ends = offsets[run.start + 1 : run.stop + 1] - offsets[run.start]
        rows = ends[:, None] + np.arange(-trials, 0)
        parts.append([arrays[f"probability/{name}"][rows] for name in Forecast._fields])
    return Forecast(*np.concatenate(parts, axis=1))


def _future_columns(model: Model, sequences: int, trials: int, columns: Any) -> Arrays:
    """The columns on the trials to come. A day that is not given is left to go on."""
    history = [each.name for each in model.covariates if each.name in HISTORY]
    if history and trials > 1:
        raise ModelError(
            f"{history[0]} makes each trial depend on the choice before it, so a forecast "
            "reaches 1 trial ahead and no further."
        )
    offsets = trials * np.arange(sequences + 1)
    given = read_columns({} if columns is None else columns, offsets)
    needed = [each.column or each.name for each in model.covariates if each.name not in HISTORY]
    needed += [model.stimuli.column] if model.stimuli else []
    days = [model.days.column] if model.days else []
    if wrong := [name for name in given if name not in needed + days]:
        raise DataError(f"A forecast under this model has no use for {wrong[0]!r}; leave it out.")
    if lacking := [name for name in needed if name not in given]:
        raise DataError(
            f"A forecast needs {lacking[0]!r} on the trials to come: give "
            f"columns={{{lacking[0]!r}: values}}, with {trials:,} for all or for each sequence."
        )
    unread = {each.column: np.zeros(offsets[-1]) for each in model.covariates if each.column}
    future = unread | {each.name: np.full(offsets[-1], np.nan) for each in model.signals} | given
    if not model.is_plain:  # checked as if answered, since a missed trial may be left blank
        answered, correct = np.zeros(offsets[-1], np.int8), np.zeros(sequences, np.int8)
        whole = dict.fromkeys(days, answered) | future
        gather_columns(Dataset(answered, offsets, (), correct, trial_labels=whole), model)
    return future


def _continued(data: Dataset, trials: int, future: Arrays) -> Dataset:
    """Each sequence followed by missed trials. A column not in `future` keeps its last value."""
    ends = np.repeat(data.offsets[1:], trials)
    order = np.insert(np.arange(len(data.choices)), ends, len(data.choices) + np.arange(len(ends)))
    return replace(
        data,
        choices=np.insert(data.choices, ends, MISSED),
        offsets=data.offsets + trials * np.arange(len(data) + 1),
        trial_labels={
            name: np.concatenate([past, future.get(name, past[ends - 1])])[order]
            for name, past in data.trial_labels.items()
        },
    )


def one_step_ahead(fits: Fitted, sequences: Sequences, threads: int | None) -> NDArray[np.float64]:
    from fastvb.inference import prediction  # numba is slow to import

    fits.settings.need_structured("Predicting one step ahead")
    if fits.settings.group_labels:
        raise ModelError(
            "Predicting one step ahead needs sequences that were fitted separately. To score "
            "shared parameters on unseen data, use compare with --hold-out."
        )
    parts = [
        prediction.one_step_ahead(
            fits._source.piece(run.start, run.stop), fits.model, fits.settings, run.start, threads
        )
        for run in runs(chosen(fits, sequences), fits.offsets, BLOCK_TRIALS // 10)
    ]
    return np.concatenate(parts)


def replicate(
    fits: Fitted, draws: int, sequences: Sequences, afresh: bool, seed: int | None
) -> NDArray[np.int8]:
    settings = drawing_settings(fits, draws, seed)
    blocks = blocks_of_draws(fits, chosen(fits, sequences), settings)
    return np.concatenate([replicate_from(fits, each, afresh, settings.seed) for each in blocks])


def replicate_from(fits: Fitted, draws: Draws, afresh: bool, seed: int) -> NDArray[np.int8]:
    """Choices (trials, draws): one set for each draw, missed wherever the data are."""
    made = np.full(draws.state.shape[:2], MISSED, np.int8)
    for place, index in enumerate(draws.sequences):
        rows = slice(*draws.offsets[place : place + 2])
        if np.isnan(draws.state[rows]).any():  # a failed fit
            continue
        # Keyed by sequence, so that the others chosen do not matter, and unlike `simulate`'s
        # streams, so that data simulated with this seed are not reproduced.
        random = np.random.default_rng([seed, index, afresh])
        if afresh:
            made[rows] = _afresh(fits, draws, place, int(random.integers(MAX_SEED)))
        else:
            below = np.exp(draws.log_probability(rows))[..., :-1].cumsum(axis=-1)
            made[rows] = (random.random((*below.shape[:2], 1)) >= below).sum(axis=-1)
    made[draws.data.choices == MISSED] = MISSED
    return made


def _afresh(fits: Fitted, draws: Draws, place: int, seed: int) -> NDArray[np.int8]:
    """New paths and choices from one sequence's parameters.

    Its initial state counts among them, unless they are a group's or it is a vector.
    History terms follow the new choices. Other columns, rewards among them, stay as they were.
    """
    from fastvb.inference.packing import pack_parameters  # numba is slow to import
    from fastvb.inference.simulation import simulate_arrays

    count = draws.state.shape[1]
    named = {name: each[place] for name, each in draws.arrays.items() if name != "state"}
    if fits.settings.group_labels:
        mean, sd = mean_and_sd(fits.model.initial)
        named["initial"] = np.random.default_rng(seed).normal(mean, sd, count)
    vectors = pack_parameters(named, fits.model)
    own, rows = draws.data, slice(*draws.offsets[place : place + 2])
    lengths: Indices = np.full(count, rows.stop - rows.start)
    data = simulate_arrays(
        fits.model,
        lengths,
        seed,
        missed=np.tile(own.choices[rows] == MISSED, count),
        correct=None if own.correct is None else int(own.correct[place]),
        parameters=vectors,
        columns={name: np.tile(each[rows], count) for name, each in own.trial_labels.items()},
        threads=1,
    )
    return data.choices.reshape(count, -1).T
