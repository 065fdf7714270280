"""Posterior predictive checks: statistics of the data beside those of replicated data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.results.averages import bins_of
from fastvb.results.draws import sample
from fastvb.results.learning import UNINFORMED
from fastvb.results.predictions import replicate_from
from fastvb.results.selection import Fitted, Indices, positions, read

REPLICATES = 200
MOST_SEQUENCES, MOST_TRIALS, LONGEST = 400, 20_000, 50_000


class Checks(NamedTuple):
    """Shares of the responses. On the last axis are the data, then each replicate."""

    trial: NDArray[np.float64]  # (bins): the middle of each
    curve: NDArray[np.float64]  # (bins, 1 + replicates): correct, or the sequence's favourite
    statistics: dict[str, NDArray[np.float64]]  # each (1 + replicates)


def checked_sequences(fits: Fitted) -> Indices:
    """A random few of the sequences with estimates, so that a check's cost is bounded."""
    lengths, status = np.diff(fits.offsets), fits.arrays["status"][:]
    usable = np.flatnonzero(~np.isin(status, UNINFORMED) & (lengths <= LONGEST))
    index = np.random.default_rng(fits.settings.seed).permutation(usable)[:MOST_SEQUENCES]
    return np.sort(index[: max(1, np.count_nonzero(np.cumsum(lengths[index]) <= MOST_TRIALS))])


def predictive_checks(fits: Fitted, index: Indices) -> tuple[Checks, Checks]:
    """The checks given the fitted paths, and afresh from the fitted parameters."""
    draws, made = sample(fits, REPLICATES, index, None), read(fits, "choices", index)
    if "correct" in fits.arrays:
        target = read(fits, "correct", index)
    else:
        parts = np.split(made, draws.offsets[1:-1])
        target = np.array([np.bincount(each[each != MISSED]).argmax() for each in parts])
    given, afresh = (
        shares(
            np.column_stack([made, replicate_from(fits, draws, afresh, fits.settings.seed)]),
            draws.offsets,
            target,
        )
        for afresh in (False, True)
    )
    return given, afresh


def shares(made: NDArray[Any], offsets: Indices, target: NDArray[Any]) -> Checks:
    """`made` is (trials, datasets), all missed on the same trials; `target` a choice a sequence."""
    lengths, trials, seen = np.diff(offsets), positions(offsets), made[:, 0] != MISSED
    hit, length = made == np.repeat(target, lengths)[:, None], np.repeat(lengths, lengths)
    repeated = made == np.roll(made, 1, axis=0)
    follows, hit_before = np.roll(seen, 1) & (trials > 1), np.roll(hit, 1, axis=0)

    def share(events: NDArray[Any], among: NDArray[Any]) -> NDArray[np.float64]:
        rows = among & seen
        return events[rows].mean(axis=0) if rows.any() else np.full(made.shape[1], np.nan)

    bins, middles = bins_of(trials, int(lengths.max()))
    statistics = {
        "{target} on the first trial": share(hit, trials == 1),
        "{target} in the first third": share(hit, 3 * trials <= length + 2),
        "{target} in the last third": share(hit, 3 * trials > 2 * length),
        "the same choice twice running": share(repeated, follows),
        "the same choice twice running, and not {target}": share(repeated & ~hit_before, follows),
    }
    curve = np.array([share(hit, bins == each) for each in range(len(middles))])
    return Checks(middles, curve, statistics)
