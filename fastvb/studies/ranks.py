"""The rank of the truth among posterior draws, which is uniform if the fit is calibrated."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.results import QUANTITIES, Arrays

NO_RANK = -1
RANKED = ("probability", "state", *QUANTITIES, "log_likelihood")
_LOG_LIKELIHOOD_DECIMALS = 3  # the draws' are float32 sums, which lose anything finer near 0


class Probes(NamedTuple):
    """One trial and one choice a replicate, so that the ranks are independent of each other.

    trial: a random one, as a row of the flat arrays. choice: the correct or the most frequent.
    chance: uniform numbers (replicates, RANKED) that break ties.
    """

    trial: NDArray[np.int64]
    choice: NDArray[np.int64]
    chance: NDArray[np.float64]


def choose_probes(data: Dataset, seed: int, first: int) -> Probes:
    width, count = 1 + len(RANKED), len(data.choice_labels) + 1
    stream = np.random.PCG64(seed).advance(first * width)  # the same numbers in any piece
    chance = np.random.Generator(stream).random((len(data), width))
    trial = data.offsets[:-1] + (chance[:, 0] * data.lengths).astype(np.int64)
    if data.correct is not None:
        return Probes(trial, data.correct.astype(np.int64), chance[:, 1:])
    bins = np.repeat(np.arange(len(data)) * count - MISSED, data.lengths) + data.choices
    tally = np.bincount(bins, minlength=len(data) * count).reshape(-1, count)
    return Probes(trial, tally[:, 1:].argmax(axis=1), chance[:, 1:])


def ranks_of(data: Dataset, fit: Arrays, probes: Probes, names: Sequence[str]) -> Arrays:
    """Each replicate's rank, from 0 to the number of draws, for each of `names`."""
    # The truth goes first among the draws, so that one computation serves both.
    values = {
        name: np.concatenate([data.truth[name][:, None], fit[f"draws/{name}"]], axis=1)
        for name in (*QUANTITIES, "log_likelihood")
    }
    state = np.column_stack([data.truth["state"][probes.trial], fit["draws/state"][probes.trial]])
    rows, ranks = np.arange(len(data)), {}
    with np.errstate(all="ignore"):
        logits = values["slope"] * state[..., None] + values["intercept"]
        own = logits[rows, :, probes.choice]
        logits[rows, :, probes.choice] = -np.inf
        # As log odds, which keep their order where a probability rounds to 0 or 1.
        values |= {"state": state, "probability": own - np.logaddexp.reduce(logits, axis=-1)}
        values["log_likelihood"] = values["log_likelihood"].round(_LOG_LIKELIHOOD_DECIMALS)
        for name in names:
            each = values[name][rows, :, probes.choice] if values[name].ndim == 3 else values[name]
            each = each.astype(np.float32)  # a fixed value must tie with its float32 draws
            ranks[name] = rank(each[:, 0], each[:, 1:], probes.chance[:, RANKED.index(name)])
    return ranks


def rank(truth: NDArray[Any], draws: NDArray[Any], chance: NDArray[Any]) -> NDArray[np.int16]:
    """How many draws lie below the truth, which takes a random place among those equal to it."""
    below, equal = (draws < truth[:, None]).sum(axis=1), (draws == truth[:, None]).sum(axis=1)
    ranks = below + (chance * (equal + 1)).astype(np.int64)
    return np.where(np.isnan(draws).any(axis=1), NO_RANK, ranks).astype(np.int16)
