"""Averages over a whole dataset, read a block at a time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.results.contents import FitContents
from fastvb.results.selection import Indices, trial_numbers, trial_rows

MOST_BINS = 50  # about as many points as a panel shows clearly
_TINY = 1e-300  # keeps the log of a probability finite


class TrialBins(NamedTuple):
    """Trials 1 to `longest`, in at most MOST_BINS bins of equal width."""

    longest: int

    @property
    def width(self) -> int:
        return math.ceil(self.longest / MOST_BINS)

    @property
    def middles(self) -> NDArray[np.float64]:
        firsts = np.arange(1, self.longest + 1, self.width)
        lasts = np.minimum(firsts + self.width - 1, self.longest)
        return (firsts + lasts) / 2

    def of(self, lengths: Indices) -> Indices:
        """The bin of every trial in sequences of these lengths."""
        return (trial_numbers(lengths) - 1) // self.width


class Averages(NamedTuple):
    """Means over observed trials, by group and bin of trials; NaN where there is none.

    The last axis is P(correct) if the correct choice is known, and otherwise each choice's.
    """

    trial: NDArray[np.float64]  # (bins): the middle of each
    responses: NDArray[np.float64]  # (groups, bins)
    observed: NDArray[np.float64]  # (groups, bins, 1 or L)
    fitted: NDArray[np.float64]  # likewise; all NaN if the curves were not kept


def average_curves(contents: FitContents, groups: Indices) -> Averages:
    """`groups` numbers each sequence's group from 0."""
    bins = TrialBins(int(contents.lengths().max()))
    shape = (int(groups.max()) + 1, len(bins.middles))
    cells = math.prod(shape)
    curves = 1 if contents.correct_known else len(contents.choice_labels)
    responses = np.zeros(cells)
    observed = np.zeros((cells, curves))
    fitted = np.zeros((cells, curves))
    for run, data in contents.pieces(contents.chosen()):
        probability = _probabilities(contents, run)
        usable = data.choices != MISSED
        if contents.has_curves:
            usable &= ~np.isnan(probability[:, 0])  # leaves out failed fits
        shown: Any = np.arange(curves)[None]
        if data.correct is not None:
            shown = np.repeat(data.correct, data.lengths)[:, None]
        was_chosen = data.choices[:, None] == shown
        probability = np.take_along_axis(probability, shown, axis=1)
        cell = np.repeat(groups[run], data.lengths) * shape[1] + bins.of(data.lengths)
        cell = cell[usable]
        responses += np.bincount(cell, minlength=cells)
        for curve in range(curves):
            observed[:, curve] += np.bincount(cell, was_chosen[:, curve][usable], cells)
            fitted[:, curve] += np.bincount(cell, probability[:, curve][usable], cells)
    divisor = _nan_for_zero(responses)[:, None]
    return Averages(
        trial=bins.middles,
        responses=responses.reshape(shape),
        observed=(observed / divisor).reshape(*shape, curves),
        fitted=(fitted / divisor).reshape(*shape, curves),
    )


def agreement(contents: FitContents) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each sequence's share of misses, and the geometric mean probability of its choices."""
    missed = np.empty(len(contents))
    typical = np.empty(len(contents))
    for run, data in contents.pieces(contents.chosen()):
        answered = data.choices != MISSED
        starts = data.offsets[:-1]
        of_choice = _probabilities(contents, run)[np.arange(len(answered)), data.choices]
        log_probability = np.where(answered, np.log(of_choice.clip(_TINY)), 0)
        responses = np.add.reduceat(answered, starts, dtype=np.int64)
        missed[run] = 1 - responses / data.lengths
        typical[run] = np.exp(np.add.reduceat(log_probability, starts) / _nan_for_zero(responses))
    return missed, typical


def _probabilities(contents: FitContents, run: slice) -> NDArray[np.float64]:
    rows = trial_rows(contents.offsets, run)
    if contents.has_curves:
        return contents.arrays["probability/mean"][rows]
    return np.full((rows.stop - rows.start, len(contents.choice_labels)), np.nan)


def _nan_for_zero(counts: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(counts > 0, counts, np.nan)
