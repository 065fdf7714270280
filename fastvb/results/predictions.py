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
from fastvb.io.store import check_fits_memory
from fastvb.model.columns import read_columns_of
from fastvb.model.extensions import HISTORY
from fastvb.model.priors import mean_and_sd
from fastvb.model.specification import Model
from fastvb.results.contents import FitContents
from fastvb.results.draws import FEWER_DRAWS, Draws, blocks_of_draws, drawing_settings
from fastvb.results.selection import (
    Indices,
    Selection,
    runs,
)
from fastvb.settings import MAX_SEED

_PIECE_TRIALS = 20_000  # about a second of fitting, so that Ctrl-C is heard


class Forecast(NamedTuple):
    """Each choice's probability on the trials to come: (sequences, trials, choices)."""

    mean: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]

    def __repr__(self) -> str:
        shape = "{:,} sequences x {:,} trials x {} choices".format(*self.mean.shape)
        return f"<Forecast of {shape}: mean, lower, upper>"


def forecast(contents: FitContents, trials: int, sequences: Selection, columns: Any) -> Forecast:
    """A trial to come is a missed trial: it advances the state and observes nothing."""
    trials = whole_number("trials", trials, 1, MAX_TRIALS)
    index = contents.chosen(sequences)
    offsets = contents.offsets + trials * np.arange(len(contents) + 1)
    check_memory(contents.model, contents.settings, np.diff(offsets))
    values = len(Forecast._fields) * len(index) * trials * len(contents.choice_labels)
    check_fits_memory(8 * values, "Ask for fewer trials, or for some `sequences` at a time.")
    future = _future_columns(contents.model, len(index), trials, columns)
    settings = replace(contents.settings, draws=0)
    parts = []
    done = 0
    for run in runs(index, offsets, _PIECE_TRIALS):
        past = contents.source.piece(run.start, run.stop)
        here = slice(done, done + len(past) * trials)
        data = _continued(past, trials, {name: values[here] for name, values in future.items()})
        arrays = contents.refit(data, run.start, settings)
        rows = data.offsets[1:, None] + np.arange(-trials, 0)
        parts.append([arrays[f"probability/{name}"][rows] for name in Forecast._fields])
        done = here.stop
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
    for name in given:
        if name not in needed + days:
            raise DataError(f"A forecast under this model has no use for {name!r}; leave it out.")
    for name in needed:
        if name not in given:
            raise DataError(
                f"A forecast needs {name!r} on the trials to come: give "
                f"columns={{{name!r}: values}}, with {trials:,} for all or for each sequence."
            )
    unread = {each.column: np.zeros(offsets[-1]) for each in model.covariates if each.column}
    unobserved = {each.name: np.full(offsets[-1], np.nan) for each in model.signals}
    future = unread | unobserved | given

    # Checked as if answered, since a missed trial may be left blank.
    answers = np.zeros(offsets[-1], np.int8)
    correct = np.zeros(sequences, np.int8)
    every_column = dict.fromkeys(days, answers) | future
    read_columns_of(Dataset(answers, offsets, (), correct, trial_labels=every_column), model)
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


def one_step_ahead(
    contents: FitContents, sequences: Selection, threads: int | None
) -> NDArray[np.float64]:
    from fastvb.inference import prediction  # numba is slow to import

    settings = contents.settings
    settings.need_structured("Predicting one step ahead")
    if settings.group_labels:
        raise ModelError(
            "Predicting one step ahead needs sequences that were fitted separately. To score "
            "shared parameters on unseen data, use compare with --hold-out."
        )
    parts = [
        prediction.one_step_ahead(data, contents.model, settings, run.start, threads)
        for run, data in contents.pieces(contents.chosen(sequences), _PIECE_TRIALS)
    ]
    return np.concatenate(parts)


def replicate(
    contents: FitContents, draws: int, sequences: Selection, afresh: bool, seed: int | None
) -> NDArray[np.int8]:
    settings = drawing_settings(contents, draws, seed)
    index = contents.chosen(sequences)
    check_fits_memory(int(contents.lengths(index).sum()) * settings.draws, FEWER_DRAWS)
    blocks = blocks_of_draws(contents, index, settings)
    return np.concatenate(
        [replicate_from(contents, each, afresh, settings.seed) for each in blocks]
    )


def replicate_from(
    contents: FitContents, draws: Draws, afresh: bool, seed: int
) -> NDArray[np.int8]:
    """Choices (trials, draws): one set for each draw, missed wherever the data are."""
    choices = np.full(draws.state.shape[:2], MISSED, np.int8)
    for place, sequence in enumerate(draws.sequences):
        rows = draws.rows(place)
        if np.isnan(draws.state[rows]).any():  # a failed fit
            continue
        # Keyed by sequence, so that the others chosen do not matter, and unlike `simulate`'s
        # streams, so that data simulated with this seed are not reproduced.
        random = np.random.default_rng([seed, sequence, afresh])
        if afresh:
            choices[rows] = _afresh(contents, draws, place, int(random.integers(MAX_SEED)))
        else:
            cumulative = np.exp(draws.log_probability(rows))[..., :-1].cumsum(axis=-1)
            uniform = random.random((*cumulative.shape[:2], 1))
            choices[rows] = np.count_nonzero(uniform >= cumulative, axis=-1)
    choices[draws.data.choices == MISSED] = MISSED
    return choices


def _afresh(contents: FitContents, draws: Draws, place: int, seed: int) -> NDArray[np.int8]:
    """New paths and choices from one sequence's parameters.

    Its initial state counts among them, unless they are a group's or it is a vector.
    History terms follow the new choices. Other columns, rewards among them, stay as they were.
    """
    from fastvb.inference.simulation import simulate_arrays  # numba is slow to import

    count = draws.state.shape[1]
    named = {name: each[place] for name, each in draws.arrays.items() if name != "state"}
    if contents.settings.group_labels:
        mean, sd = mean_and_sd(contents.model.initial)
        named["initial"] = np.random.default_rng(seed).normal(mean, sd, count)
    own = draws.data
    rows = draws.rows(place)
    lengths: Indices = np.full(count, rows.stop - rows.start)
    data = simulate_arrays(
        contents.model,
        lengths,
        seed,
        missed=np.tile(own.choices[rows] == MISSED, count),
        correct=None if own.correct is None else int(own.correct[place]),
        parameters=named,
        columns={name: np.tile(each[rows], count) for name, each in own.trial_labels.items()},
        threads=1,
    )
    return data.choices.reshape(count, -1).T
