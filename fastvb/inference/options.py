"""The kernels' form of the settings."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from fastvb.kernels.lanes import WIDTH
from fastvb.kernels.layout import INITIAL, SLOPES, Options
from fastvb.settings import Settings

EFFECTIVE_DRAWS = 180.0  # at effort 1
# Shares of the excluded probability that go below the interval; an HPD is the narrowest.
_SPLITS = {"equal": [0.5], "hpd": [0.5, 0.001, 0.1, 0.2, 0.35, 0.65, 0.8, 0.9, 0.999]}


def fixed_noise(seed: int, draws: int, parameters: int) -> NDArray[np.float32]:
    """Normal draws (draws, parameters, WIDTH) that stay fixed across sweeps, so that they converge.

    Each lane has its own antithetic Latin hypercube, made to have exactly unit variance and no
    correlation between the state and any parameter. Neighbouring trials' errors then cancel.
    """
    random, half = np.random.default_rng([seed, draws]), draws // 2
    strata = random.random((half, parameters, WIDTH)).argsort(axis=0)
    within = (random.random((half, parameters, WIDTH)).argsort(axis=2) + 0.5) / WIDTH
    levels = (np.arange(half * WIDTH) + 0.5) / (half * WIDTH)
    sizes = np.array([NormalDist().inv_cdf(0.5 + level / 2) for level in levels])
    noise = sizes[((strata + within) * WIDTH).astype(int)] * random.choice([-1, 1], strata.shape)
    if half > 1:
        state = noise[:, INITIAL, None]
        noise[:, INITIAL + 1 :] -= (state * (state * noise).sum(0) / (state**2).sum(0))[
            :, INITIAL + 1 :
        ]
    noise /= np.sqrt(np.mean(noise**2, axis=0)) + 1e-30
    return _with_mirror_images(noise)


def summary_noise(seed: int, draws: int, parameters: int) -> NDArray[np.float32]:
    """At least `draws` antithetic draws with exactly the standard normal's covariance.

    Every lane has the same ones, so that the probabilities' bands are smooth over the trials.
    """
    used = [INITIAL, *range(SLOPES, parameters)]
    half = max(draws // 2, len(used) + 1)
    noise = np.zeros((half, parameters, WIDTH))
    columns = np.linalg.qr(np.random.default_rng(seed).normal(size=(half, len(used))))[0]
    noise[:, used] = math.sqrt(half) * columns[..., None]
    return _with_mirror_images(noise)


def _with_mirror_images(noise: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.stack([noise, -noise], axis=1, dtype=np.float32).reshape(-1, *noise.shape[1:])


@lru_cache(maxsize=16)
def pack_options(settings: Settings, choices: int) -> Options:
    below = (1 - settings.level) * np.array(_SPLITS[settings.interval])
    shares = np.column_stack([below, below + settings.level])
    scores = np.vectorize(NormalDist().inv_cdf)(shares)
    chance, parameters = settings.chance_level(choices), SLOPES + 2 * choices
    sweeping, summarising = (
        make(settings.seed, settings.moment_draws, parameters)
        if settings.method == "meanfield"
        else np.empty((0, 0, 0), np.float32)
        for make in (fixed_noise, summary_noise)
    )
    return Options(
        settings.keep == "all",
        math.log(chance / (1 - chance)),
        settings.effort,
        EFFECTIVE_DRAWS * settings.effort,
        sweeping,
        summarising,
        np.hstack([scores, shares, 1 / ((abs(scores) + 0.5) * (abs(scores) + 0.6))]),
    )
