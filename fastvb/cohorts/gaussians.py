"""Stacks of small Gaussians, and weighted points that stand for them."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtri

Floats = NDArray[np.float64]
_FREEDOM, _WIDENING = 8, 1.15


class Gaussians(NamedTuple):
    mean: Floats  # (count, D)
    covariance: Floats  # (count, D, D)

    def at(self, index: Any) -> "Gaussians":
        return Gaussians(self.mean[index], self.covariance[index])


def joined(parts: list[Gaussians]) -> Gaussians:
    return Gaussians(*map(np.concatenate, zip(*parts, strict=True)))


def log_density(gaussians: Gaussians, points: Floats) -> Floats:
    """(count, M), at points (count, D, M)."""
    factor = np.linalg.cholesky(gaussians.covariance)
    scores = np.linalg.inv(factor) @ (points - gaussians.mean[..., None])
    log_volume = np.log(factor.diagonal(0, 1, 2) * math.sqrt(2 * math.pi)).sum(1, keepdims=True)
    return -(scores**2).sum(axis=1) / 2 - log_volume


@lru_cache(maxsize=32)
def even_points(count: int, size: int) -> Floats:
    """(count, size) points that fill the unit cube evenly: a Sobol sequence, scrambled once."""
    from scipy.stats import qmc  # slow to import

    return qmc.Sobol(size, seed=0).random(count)


def weights_of(logs: Floats, fewest: float = 0.0) -> Floats:
    """Normalised along the last axis, and tempered where fewer than `fewest` would be effective."""
    logs = logs - logs.max(axis=-1, keepdims=True)
    for _ in range(40):
        weights = np.exp(logs)
        weights /= weights.sum(axis=-1, keepdims=True)
        if not (few := (weights**2).sum(axis=-1, keepdims=True) * fewest > 1).any():
            break
        logs = logs * np.where(few, 0.6, 1.0)
    return weights


def log_mean_exp(logs: Floats) -> Floats:
    top = logs.max(axis=-1, keepdims=True)
    return np.log(np.exp(logs - top).mean(axis=-1)) + top[..., 0]


def moments(points: Floats, weights: Floats) -> Gaussians:
    """Of points (count, D, M) with normalised weights (count, M)."""
    mean = (points * weights[:, None]).sum(axis=-1)
    offsets = points - mean[..., None]
    return Gaussians(mean, (offsets * weights[:, None]) @ offsets.mT)


@lru_cache(maxsize=32)
def student_points(count: int, size: int) -> tuple[Floats, Floats]:
    """(count, size) even points of a slightly wide Student t, and their log densities."""
    cube = even_points(count, size + 1)
    steps = ndtri(cube[:, 1:]) * np.sqrt(_FREEDOM / 2 / gammaincinv(_FREEDOM / 2, cube[:, :1]))
    constant = math.lgamma((_FREEDOM + size) / 2) - math.lgamma(_FREEDOM / 2)
    constant -= size / 2 * math.log(_FREEDOM * math.pi * _WIDENING)
    tails = (_FREEDOM + size) / 2 * np.log1p((steps**2).sum(axis=1) / _FREEDOM)
    return steps * math.sqrt(_WIDENING), constant - tails


def proposed(proposal: Gaussians, count: int) -> tuple[Floats, Floats]:
    """`student_points` about a single Gaussian."""
    factor = np.linalg.cholesky(proposal.covariance[0])
    steps, logs = student_points(count, len(factor))
    return proposal.mean + steps @ factor.T, logs - np.log(factor.diagonal()).sum()


def refitted(proposal: Gaussians, points: Floats, logs: Floats) -> Gaussians:
    """The next proposal, from the last one's points (count, size) and their log weights."""
    mean, covariance = moments(points.T[None], weights_of(logs, 4 * points.shape[1])[None])
    return Gaussians(mean, 0.8 * covariance + 0.2 * proposal.covariance)


def effective_size(weights: Floats) -> Any:
    """Of weights that sum to 1 along the last axis."""
    return 1 / (weights**2).sum(axis=-1)
