"""Posterior predictive checks: statistics of the data beside those of replicated data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.results.averages import TrialBins
from fastvb.results.contents import FitContents
from fastvb.results.draws import sample
from fastvb.results.learning import UNINFORMED
from fastvb.results.predictions import replicate_from
from fastvb.results.selection import (
    Indices,
    trial_numbers,
)

REPLICATES = 200
# These keep a report to a few seconds.
MOST_SEQUENCES = 400
MOST_TRIALS = 20_000  # in all, unless one sequence has more
LONGEST = 50_000


class Checks(NamedTuple):
    """Shares of the responses. On the last axis are the data, then each replicate."""

    trial: NDArray[np.float64]  # (bins): the middle of each
    curve: NDArray[np.float64]  # (bins, 1 + replicates): correct, or the sequence's favourite
    statistics: dict[str, NDArray[np.float64]]  # each (1 + replicates)


def checked_sequences(contents: FitContents) -> Indices:
    """A random few of the sequences with estimates, so that a check's cost is bounded."""
    lengths = contents.lengths()
    informed = ~np.isin(contents.arrays["status"][:], UNINFORMED)
    usable = np.flatnonzero(informed & (lengths <= LONGEST))
    index = np.random.default_rng(contents.settings.seed).permutation(usable)[:MOST_SEQUENCES]
    affordable = np.count_nonzero(np.cumsum(lengths[index]) <= MOST_TRIALS)
    return np.sort(index[: max(1, affordable)])


def predictive_checks(contents: FitContents, index: Indices) -> tuple[Checks, Checks]:
    """The checks given the fitted paths, and afresh from the fitted parameters."""
    draws = sample(contents, REPLICATES, index, None)
    data = draws.data
    target = favourite_choices(data) if data.correct is None else data.correct

    def checked(afresh: bool) -> Checks:
        replicates = replicate_from(contents, draws, afresh, contents.settings.seed)
        return shares(np.column_stack([data.choices, replicates]), data.offsets, target)

    return checked(afresh=False), checked(afresh=True)


def favourite_choices(data: Dataset) -> Indices:
    """Each sequence's most frequent choice."""
    count = len(data.choice_labels)
    cell = np.repeat(np.arange(len(data)) * count, data.lengths) + data.choices
    tally = np.bincount(cell[data.choices != MISSED], minlength=len(data) * count)
    return tally.reshape(len(data), count).argmax(axis=1)


def shares(choices: NDArray[Any], offsets: Indices, target: NDArray[Any]) -> Checks:
    """`choices` is (trials, datasets), all missed alike; `target` has a choice a sequence."""
    lengths = np.diff(offsets)
    length = np.repeat(lengths, lengths)
    trial = trial_numbers(lengths)
    answered = choices[:, 0] != MISSED
    after_answer = np.roll(answered, 1) & (trial > 1)
    hit = choices == np.repeat(target, lengths)[:, None]
    repeat = choices == np.roll(choices, 1, axis=0)
    repeated_other = repeat & ~np.roll(hit, 1, axis=0)

    def share(events: NDArray[Any], among: NDArray[Any]) -> NDArray[np.float64]:
        rows = among & answered
        return events[rows].mean(axis=0) if rows.any() else np.full(choices.shape[1], np.nan)

    statistics = {
        "{target} on the first trial": share(hit, trial == 1),
        "{target} in the first third": share(hit, 3 * trial <= length + 2),
        "{target} in the last third": share(hit, 3 * trial > 2 * length),
        "the same choice twice running": share(repeat, after_answer),
        "the same choice twice running, and not {target}": share(repeated_other, after_answer),
    }
    bins = TrialBins(int(lengths.max()))
    bin_of_trial = bins.of(lengths)
    curve = np.array([share(hit, bin_of_trial == each) for each in range(len(bins.middles))])
    return Checks(bins.middles, curve, statistics)


def usual_range(replicates: NDArray[np.float64]) -> NDArray[np.float64]:
    """The ends of the middle 95%, over the last axis."""
    return np.quantile(replicates, [0.025, 0.975], axis=-1)
