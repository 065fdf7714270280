"""The fixed normal draws that mean-field averages over, made once in NumPy.

Each array is (draws / 2, variables, WIDTH), and the kernels add the draws' mirror images.
"""

import math
from functools import lru_cache, reduce
from statistics import NormalDist

import numpy as np

from fastvb.kernels.simd.aliases import Floats, Singles
from fastvb.kernels.simd.lanes import WIDTH
from fastvb.kernels.vector_layout import INITIAL, SLOPES

STATE_NOISE, PAIR_NOISE = range(2)  # the variables: the state, then each slope and intercept


def _variable_count(parameters: int) -> int:
    return PAIR_NOISE + parameters - SLOPES


def _latin_hypercube(random: np.random.Generator, count: int, dimensions: int) -> Floats:
    """Normals (count, dimensions, WIDTH) whose sizes are stratified within and across the lanes."""
    shape = count, dimensions, WIDTH
    strata = random.random(shape).argsort(axis=0)
    within = (random.random(shape).argsort(axis=2) + 0.5) / WIDTH
    levels = (np.arange(count * WIDTH) + 0.5) / (count * WIDTH)
    sizes = np.array([NormalDist().inv_cdf(0.5 + level / 2) for level in levels])
    return sizes[((strata + within) * WIDTH).astype(int)] * random.choice([-1, 1], shape)


def fixed_noise(seed: int, draws: int, parameters: int) -> Singles:
    """Normal draws, fixed across sweeps so that these converge.

    Each lane has its own Latin hypercube, made to have exactly unit variance and no correlation
    between the state and any parameter. Neighbouring trials' errors then cancel.
    """
    cube = _latin_hypercube(np.random.default_rng([seed, draws]), draws // 2, parameters)
    # A seed's results rest on which of the dimensions are taken.
    state = cube[:, [INITIAL]]
    pairs = cube[:, SLOPES:]
    if len(cube) > 1:
        pairs -= state * (state * pairs).sum(axis=0) / (state**2).sum(axis=0)
    noise = np.concatenate([state, pairs], axis=1)
    noise /= np.sqrt(np.mean(noise**2, axis=0)) + 1e-30
    return np.ascontiguousarray(noise, np.float32)


@lru_cache(maxsize=16)
def sweep_noise(seed: int, draws: int, parameters: int) -> Singles:
    """`fixed_noise`, after a row of ±1 for the rough sweeps.

    Its signs are a Hadamard matrix's, so the errors of neighbouring trials cancel.
    """
    signs = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (WIDTH.bit_length() - 1))
    rough = np.ones((1, _variable_count(parameters), WIDTH))
    rough[0, PAIR_NOISE:] = np.resize(signs[1:], (parameters - SLOPES, WIDTH))
    return np.concatenate([rough, fixed_noise(seed, draws, parameters)], dtype=np.float32)


@lru_cache(maxsize=16)
def summary_noise(seed: int, draws: int, parameters: int) -> Singles:
    """Half of at least `draws` antithetic draws with exactly the standard normal's covariance.

    Every lane has the same ones, so that the probabilities' bands are smooth over the trials.
    """
    variables = _variable_count(parameters)
    half = max(draws // 2, variables + 1)
    columns = np.linalg.qr(np.random.default_rng(seed).normal(size=(half, variables)))[0]
    return np.repeat(math.sqrt(half) * columns[..., None], WIDTH, axis=2).astype(np.float32)
