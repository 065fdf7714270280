"""The kernels' form of the settings."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from fastvb.kernels.buffers import TAIL, Options
from fastvb.settings import CERTAINTY, Settings

EFFECTIVE_DRAWS = 128.0  # at effort 1
# Shares of the excluded probability that go below the interval; an HPD is the narrowest.
_SPLITS = {"equal": [0.5], "hpd": [0.5, 0.001, 0.1, 0.2, 0.35, 0.65, 0.8, 0.9, 0.999]}


def interval_shares(settings: Settings) -> NDArray[np.float64]:
    """(candidates, 2): the probability below each end of the intervals to take the narrowest of."""
    below = (1 - settings.level) * np.array(_SPLITS[settings.interval])
    return np.column_stack([below, below + settings.level])


@lru_cache(maxsize=16)
def interval_scores(settings: Settings) -> NDArray[np.float64]:
    """The normal's quantiles at `interval_shares`."""
    return np.vectorize(NormalDist().inv_cdf)(interval_shares(settings))


def _tails(settings: Settings) -> NDArray[np.void]:
    scores = interval_scores(settings)
    tails = np.empty(scores.shape, TAIL)
    tails["share"], tails["score"] = interval_shares(settings), scores
    tails["thinness"] = 1 / ((abs(scores) + 0.5) * (abs(scores) + 0.6))
    return tails


@lru_cache(maxsize=16)
def pack_options(settings: Settings, choices: int) -> Options:
    """Mean-field's draws are left empty."""
    chance = settings.chance_level(choices)
    no_noise = np.empty((0, 0, 0), np.float32)
    return Options(
        per_trial=settings.keep == "all",
        chance_logit=math.log(chance / (1 - chance)),
        certainty=CERTAINTY,
        effort=settings.effort,
        effective_draws=EFFECTIVE_DRAWS * settings.effort,
        noise=no_noise,
        summary_noise=no_noise,
        tails=_tails(settings),
    )
