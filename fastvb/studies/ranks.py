"""The rank of the truth among posterior draws, which is uniform if the fit is calibrated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.fields import Arrays, quantities_of
from fastvb.inference.logits import logits_at
from fastvb.model.specification import Model

NO_RANK = -1
_LOG_LIKELIHOOD_DECIMALS = 3  # the draws' are float32 sums, which lose anything finer near 0


class Probes(NamedTuple):
    """One trial and one choice a replicate, so that the ranks are independent of each other.

    trial: a random one, as a row of the flat arrays. choice: the correct or the most frequent.
    chance: uniform numbers (replicates, rankable quantities) that break ties.
    """

    trial: NDArray[np.int64]
    choice: NDArray[np.int64]
    chance: NDArray[np.float64]


def rankable(model: Model) -> tuple[str, ...]:
    return "probability", "state", *quantities_of(model), "log_likelihood"


def choose_probes(data: Dataset, model: Model, seed: int, first: int) -> Probes:
    width, count = 1 + len(rankable(model)), len(data.choice_labels) + 1
    stream = np.random.PCG64(seed).advance(first * width)  # the same numbers in any piece
    chance = np.random.Generator(stream).random((len(data), width))
    trial = data.offsets[:-1] + (chance[:, 0] * data.lengths).astype(np.int64)
    if data.correct is not None:
        return Probes(trial, data.correct.astype(np.int64), chance[:, 1:])
    bins = np.repeat(np.arange(len(data)) * count - MISSED, data.lengths) + data.choices
    tally = np.bincount(bins, minlength=len(data) * count).reshape(-1, count)
    return Probes(trial, tally[:, 1:].argmax(axis=1), chance[:, 1:])


def ranks_of(
    data: Dataset, model: Model, fit: Arrays, probes: Probes, entries: Mapping[str, Any]
) -> Arrays:
    """Each replicate's rank, from 0 to the number of draws, for these entries of each quantity."""
    # The truth goes first among the draws, so that one computation serves both.
    values = {}
    for name in rankable(model)[1:]:
        at = probes.trial if name == "state" else slice(None)
        values[name] = np.hstack([data.truth[name][at, None], fit[f"draws/{name}"][at]])
    rows, ranks = np.arange(len(data)), {}
    with np.errstate(all="ignore"):
        logits = logits_at(data, model, values, values["state"], probes.trial)
        own = logits[rows, :, probes.choice]
        logits[rows, :, probes.choice] = -np.inf
        # As log odds, which keep their order where a probability rounds to 0 or 1.
        values["probability"] = own - np.logaddexp.reduce(logits, axis=-1)
        values["log_likelihood"] = values["log_likelihood"].round(_LOG_LIKELIHOOD_DECIMALS)
        for name, entry in entries.items():
            each = values[name]
            each = each.reshape(*each.shape[:2], -1)[rows, :, entry] if each.ndim > 2 else each
            each = each.astype(np.float32)  # a fixed value must tie with its float32 draws
            chance = probes.chance[:, rankable(model).index(name)]
            ranks[name] = rank(each[:, 0], each[:, 1:], chance)
    return ranks


def rank(truth: NDArray[Any], draws: NDArray[Any], chance: NDArray[Any]) -> NDArray[np.int16]:
    """How many draws lie below the truth, which takes a random place among those equal to it."""
    below, equal = (draws < truth[:, None]).sum(axis=1), (draws == truth[:, None]).sum(axis=1)
    ranks = below + (chance * (equal + 1)).astype(np.int64)
    return np.where(np.isnan(draws).any(axis=1), NO_RANK, ranks).astype(np.int16)
