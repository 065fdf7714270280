"""Averages over a whole dataset, read a block at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.results.selection import Fitted, Indices, chosen, positions, runs, trial_rows

MOST_BINS = 50


class Averages(NamedTuple):
    """Means over observed trials, by group and bin of trials; NaN where there is none.

    The last axis is P(correct) if the correct choice is known, and otherwise each choice's.
    """

    trial: NDArray[np.float64]  # (bins): the middle of each
    responses: NDArray[np.float64]  # (groups, bins)
    observed: NDArray[np.float64]  # (groups, bins, 1 or L)
    fitted: NDArray[np.float64]  # likewise; all NaN if the curves were not kept


def bins_of(trials: Indices, longest: int) -> tuple[Indices, NDArray[np.float64]]:
    """The bin of each trial number, and each bin's middle trial."""
    width = -(-longest // MOST_BINS)
    firsts = np.arange(1, longest + 1, width)
    return (trials - 1) // width, (firsts + np.minimum(firsts + width - 1, longest)) / 2


def average_curves(fits: Fitted, groups: Indices) -> Averages:
    """`groups` numbers each sequence's group from 0."""
    offsets, count = fits.offsets, len(fits.choice_labels)
    longest, known = int(np.diff(offsets).max()), "correct" in fits.arrays
    middles = bins_of(offsets[:0], longest)[1]
    shape = int(groups.max()) + 1, len(middles)
    sums = np.zeros((1 + 2 * (1 if known else count), shape[0] * shape[1]))
    for run in runs(chosen(fits, None), offsets):
        data = fits._source.piece(run.start, run.stop)
        made, fitted = data.choices, _probabilities(fits, run)
        usable = (made != MISSED) & ~(np.isnan(fitted[:, 0]) & ("probability/mean" in fits.arrays))
        shown: Any = np.arange(count)[None]
        if data.correct is not None:
            shown = np.repeat(data.correct, data.lengths)[:, None]
        cell = np.repeat(groups[run], data.lengths) * shape[1]
        cell += bins_of(positions(data.offsets), longest)[0]
        columns = usable, *(made[:, None] == shown).T, *np.take_along_axis(fitted, shown, 1).T
        for total, values in zip(sums, columns, strict=True):
            total += np.bincount(cell[usable], values[usable], len(total))
    means = (sums[1:] / np.where(sums[0], sums[0], np.nan)).T.reshape(*shape, 2, -1)
    return Averages(middles, sums[0].reshape(shape), means[:, :, 0], means[:, :, 1])


def agreement(fits: Fitted) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each sequence's share of misses, and the geometric mean probability of its choices."""
    missed, typical = np.empty((2, len(fits)))
    for run in runs(chosen(fits, None), fits.offsets):
        data = fits._source.piece(run.start, run.stop)
        seen, starts = data.choices != MISSED, data.offsets[:-1]
        own = _probabilities(fits, run)[np.arange(len(seen)), data.choices]
        logs = np.add.reduceat(np.log(own.clip(1e-300)) * seen, starts)
        responses = np.add.reduceat(seen, starts, dtype=np.int64)
        missed[run] = 1 - responses / data.lengths
        typical[run] = np.exp(logs / np.where(responses, responses, np.nan))
    return missed, typical


def _probabilities(fits: Fitted, run: slice) -> NDArray[np.float64]:
    rows = trial_rows(fits.offsets, run)
    if "probability/mean" in fits.arrays:
        return fits.arrays["probability/mean"][rows]
    return np.full((rows.stop - rows.start, len(fits.choice_labels)), np.nan)
