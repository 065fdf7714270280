"""Posterior predictive simulation, and forecasts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.answers.draws import Draws, blocks_of_draws, drawing_settings, refit
from fastvb.answers.selection import BLOCK_TRIALS, Fitted, Indices, Sequences, chosen, read, runs
from fastvb.data import MAX_TRIALS, MISSED
from fastvb.errors import whole_number
from fastvb.priors import mean_and_sd
from fastvb.settings import MAX_SEED


class Forecast(NamedTuple):
    """Each choice's probability on the trials to come: (sequences, trials, choices)."""

    mean: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


def forecast(fits: Fitted, trials: int, sequences: Sequences) -> Forecast:
    """A trial to come is a missed trial: it advances the state and observes nothing."""
    trials, index = whole_number("trials", trials, 1, MAX_TRIALS), chosen(fits, sequences)
    offsets = fits.source.offsets + trials * np.arange(len(fits.source) + 1)
    parts = []
    for run in runs(index, offsets, BLOCK_TRIALS // 10):
        arrays = refit(fits, run, replace(fits.settings, draws=0), trials)
        ends = offsets[run.start + 1 : run.stop + 1] - offsets[run.start]
        rows = ends[:, None] + np.arange(-trials, 0)
        parts.append([arrays[f"probability/{name}"][rows] for name in Forecast._fields])
    return Forecast(*np.concatenate(parts, axis=1))


def replicate(
    fits: Fitted, draws: int, sequences: Sequences, afresh: bool, seed: int | None
) -> NDArray[np.int8]:
    settings = drawing_settings(fits, draws, seed)
    blocks = blocks_of_draws(fits, chosen(fits, sequences), settings)
    return np.concatenate([replicate_from(fits, each, afresh, settings.seed) for each in blocks])


def replicate_from(fits: Fitted, draws: Draws, afresh: bool, seed: int) -> NDArray[np.int8]:
    """Choices (trials, draws): one set for each draw, missed wherever the data are."""
    made = np.full(draws.state.shape, MISSED, np.int8)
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
    made[read(fits, "choices", draws.sequences) == MISSED] = MISSED
    return made


def _afresh(fits: Fitted, draws: Draws, place: int, seed: int) -> NDArray[np.int8]:
    """New paths and choices from one sequence's parameters.

    Its initial state counts among them, unless they are a group's: then that is drawn anew too.
    """
    from fastvb.inference.packing import pack_parameters  # numba is slow to import
    from fastvb.inference.simulation import simulate_arrays

    count = draws.state.shape[1]
    named = {name: each[place] for name, each in draws.arrays.items() if name != "state"}
    if fits.settings.group_labels:
        mean, sd = mean_and_sd(fits.model.initial)
        named["initial"] = np.random.default_rng(seed).normal(mean, sd, count)
    vectors = pack_parameters(named, fits.model)
    lengths: Indices = np.full(count, draws.offsets[place + 1] - draws.offsets[place])
    data = simulate_arrays(fits.model, lengths, seed, parameters=vectors, threads=1)
    return data.choices.reshape(count, -1).T
