"""The rank of the truth among posterior draws, which is uniform if the fit is calibrated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.fields import Arrays, quantities_of
from fastvb.inference.logits import logits_at
from fastvb.model.specification import Model
from fastvb.results.learning import log_odds
from fastvb.results.predictive_checks import favourite_choices

NO_RANK = -1
_LOG_LIKELIHOOD_DECIMALS = 3  # the draws' are float32 sums, which lose anything finer near 0


class Probes(NamedTuple):
    """One trial and one choice a replicate, so that the ranks are independent of each other.

    trial: a random one, as a row of the flat arrays. choice: the correct or the most frequent.
    tie_breakers: uniform numbers (replicates, rankable quantities).
    """

    trial: NDArray[np.int64]
    choice: NDArray[np.int64]
    tie_breakers: NDArray[np.float64]


def rankable(model: Model) -> tuple[str, ...]:
    return "probability", "state", *quantities_of(model), "log_likelihood"


def choose_probes(data: Dataset, model: Model, seed: int, first: int) -> Probes:
    width = 1 + len(rankable(model))
    stream = np.random.PCG64(seed).advance(first * width)  # the same numbers in any piece
    uniform = np.random.Generator(stream).random((len(data), width))
    trial = data.offsets[:-1] + (uniform[:, 0] * data.lengths).astype(np.int64)
    choice = favourite_choices(data) if data.correct is None else data.correct.astype(np.int64)
    return Probes(trial, choice, uniform[:, 1:])


def ranks_of(
    data: Dataset, model: Model, fit: Arrays, probes: Probes, entries: Mapping[str, Any]
) -> Arrays:
    """Each replicate's rank, from 0 to the number of draws, for these entries of each quantity."""
    # The truth goes first among the draws, so that one computation serves both.
    values = {}
    for name in rankable(model)[1:]:
        at = probes.trial if name == "state" else slice(None)
        values[name] = np.hstack([data.truth[name][at, None], fit[f"draws/{name}"][at]])
    ranks = {}
    with np.errstate(all="ignore"):  # a failed fit gets NO_RANK
        logits = logits_at(data, model, values, values["state"], probes.trial)
        values["probability"] = log_odds(logits, probes.choice)
        values["log_likelihood"] = values["log_likelihood"].round(_LOG_LIKELIHOOD_DECIMALS)
        for name, entry in entries.items():
            each = values[name]
            if each.ndim > 2:
                each = each.reshape(*each.shape[:2], -1)[np.arange(len(data)), :, entry]
            each = each.astype(np.float32)  # a fixed value must tie with its float32 draws
            tie_breaker = probes.tie_breakers[:, rankable(model).index(name)]
            ranks[name] = rank(each[:, 0], each[:, 1:], tie_breaker)
    return ranks


def rank(truth: NDArray[Any], draws: NDArray[Any], uniform: NDArray[Any]) -> NDArray[np.int16]:
    """How many draws lie below the truth, which takes a random place among those equal to it."""
    below = np.count_nonzero(draws < truth[:, None], axis=1)
    equal = np.count_nonzero(draws == truth[:, None], axis=1)
    ranks = below + (uniform * (equal + 1)).astype(np.int64)
    return np.where(np.isnan(draws).any(axis=1), NO_RANK, ranks).astype(np.int16)
