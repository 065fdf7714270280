"""The fixed normal draws that mean-field averages over, made once in NumPy."""

import math
from functools import lru_cache, reduce
from statistics import NormalDist

import numpy as np

from fastvb.kernels.parameters import INITIAL, SLOPES
from fastvb.kernels.simd.arrays import Singles
from fastvb.kernels.simd.lanes import WIDTH


def fixed_noise(seed: int, draws: int, parameters: int) -> Singles:
    """Normal draws (draws / 2, parameters, WIDTH), fixed across sweeps so that these converge.

    The kernels add their mirror images. Each lane has its own Latin hypercube, made to have exactly
    unit variance and no correlation between the state and any parameter. Neighbouring trials'
    errors then cancel.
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
    return noise.astype(np.float32)


@lru_cache(maxsize=16)
def sweep_noise(seed: int, draws: int, parameters: int) -> Singles:
    """`fixed_noise`, after a row of ±1 for the rough sweeps.

    Its signs are a Hadamard matrix's, so the errors of neighbouring trials cancel.
    """
    signs = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (WIDTH.bit_length() - 1))
    rough = np.ones((1, parameters, WIDTH))
    rough[0, SLOPES:] = np.resize(signs[1:], (parameters - SLOPES, WIDTH))
    return np.concatenate([rough, fixed_noise(seed, draws, parameters)], dtype=np.float32)


@lru_cache(maxsize=16)
def summary_noise(seed: int, draws: int, parameters: int) -> Singles:
    """Half of at least `draws` antithetic draws with exactly the standard normal's covariance.

    Every lane has the same ones, so that the probabilities' bands are smooth over the trials.
    """
    used = [INITIAL, *range(SLOPES, parameters)]
    half = max(draws // 2, len(used) + 1)
    noise = np.zeros((half, parameters, WIDTH))
    columns = np.linalg.qr(np.random.default_rng(seed).normal(size=(half, len(used))))[0]
    noise[:, used] = math.sqrt(half) * columns[..., None]
    return noise.astype(np.float32)
