"""The posterior of a normal population, when each subject's likelihood is Gaussian.

In standard units, subject j has u_j ~ N(mean, diag(sd²)) and a site N(y_j; u_j, V_j), with
mean ~ N(0, I) and each sd ~ HalfNormal(SD_SCALE). The subjects and the mean integrate out exactly,
which leaves the few sds to importance sampling. Small matrices are stacked on their *last* axes,
so that NumPy's loops run over the long ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fastvb.cohorts.gaussians import (
    Floats,
    Gaussians,
    effective_size,
    joined,
    log_mean_exp,
    moments,
    proposed,
    refitted,
    weights_of,
)

SD_SCALE = 0.5
_ADAPTING_DRAWS, _MOST_ADAPTATIONS = 64, 30
_BLOCK = 4096  # matrices at a time, which stay in the cache


class Posterior(NamedTuple):
    """Weighted draws of the sds, each with the mean's normal posterior given it."""

    sd: Floats  # (H, D)
    weight: Floats  # (H), summing to 1
    form: Floats  # (D + 1, D + 1, H): see `_forms`
    log_evidence: float  # of the sites
    proposal: Gaussians  # to start the next search from


def posterior(sites: Gaussians, draws: int, start: Gaussians | None = None) -> Posterior:
    """Adapt the proposal until a small sample is efficient, then take `draws`."""
    size = sites.mean.shape[1]
    proposal = start or Gaussians(np.zeros((1, size)), np.eye(size)[None])
    for _ in range(_MOST_ADAPTATIONS):
        found = _sample(sites, _ADAPTING_DRAWS, proposal)
        proposal = found.proposal
        if effective_size(found.weight) > 0.4 * _ADAPTING_DRAWS:
            break
    return found if draws <= _ADAPTING_DRAWS else _sample(sites, draws, proposal)


def cavities(sites: Gaussians, found: Posterior) -> Gaussians:
    """The moments of each subject's parameters given every other subject."""
    sd, weight, form = found.sd, found.weight, found.form
    log_base = np.log(weight.clip(1e-300)) - _log_integral(form.copy())
    parts, size = [], sd.shape[1]
    for block in _blocks(sites, len(sd)):
        others = form[:, :, None] - _forms(block, sd)
        weights = weights_of(log_base + _log_integral(others))
        mean, spread = moments(others[:-1, -1].swapaxes(0, 1), weights)
        spread -= np.einsum("abjh,jh->jab", others[:-1, :-1], weights)
        spread += np.eye(size) * np.einsum("jh,ha->ja", weights, sd**2)[:, None]
        parts.append(Gaussians(mean, spread))
    return joined(parts)


def left_out(
    sites: Gaussians, mean: Floats, sd: Floats, weight: Floats, residuals: Floats
) -> Gaussians:
    """As `cavities`, from weighted draws (H, D) of the population under the real likelihoods.

    `residuals` (subjects, H) are the logs of those over the sites'. Along a curved ridge a site
    alone would give its subject an influence that it does not have.
    """
    parts, ends, most = [], np.vstack([mean.T, -np.ones(len(mean))]), effective_size(weight) ** 0.5
    log_weight, start = np.log(weight, out=np.full(len(weight), -np.inf), where=weight > 0), 0
    for block in _blocks(sites, len(sd)):
        logs = np.einsum("ah,abjh,bh->jh", ends, _forms(block, sd), ends) / 2
        logs -= residuals[start : (start := start + len(logs))]
        weights = np.minimum(weights_of(log_weight + logs), most * weight)  # no draw takes over
        weights /= weights.sum(axis=1, keepdims=True)
        centre, spread = moments(mean.T[None], weights)
        parts.append(Gaussians(centre, spread + np.eye(sd.shape[1]) * (weights @ sd**2)[:, None]))
    return joined(parts)


def sd_of(scores: Floats) -> Floats:
    """The sds that have these normal scores under their prior."""
    return -SD_SCALE * ndtri_exp(log_ndtr(-scores) - math.log(2))


def scores_of(sd: Floats) -> Floats:
    """The inverse of `sd_of`."""
    return -ndtri_exp(np.minimum(log_ndtr(-sd / SD_SCALE) + math.log(2), -1e-12))


def evaluate(sites: Gaussians, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The sds, the mean's forms and the log joint density, at the sds' normal scores (H, D)."""
    draws, size = scores.shape
    sd = sd_of(scores)
    form = np.repeat(np.diag([1.0] * size + [0.0])[..., None], draws, axis=2)
    for block in _blocks(sites, draws):
        form += _forms(block, sd).sum(axis=2)
    constant = (1 + len(sites.mean)) * size * math.log(2 * math.pi) / 2
    return sd, form, _log_integral(form.copy()) - (scores**2).sum(axis=1) / 2 - constant


def mean_given(form: Floats) -> Gaussians:
    """The mean's posterior for each draw of the sds."""
    swept = _swept(form.copy())[0]
    return Gaussians(swept[:-1, -1].T, -swept[:-1, :-1].T)


def _sample(sites: Gaussians, draws: int, proposal: Gaussians) -> Posterior:
    scores, log_proposal = proposed(proposal, draws)
    sd, form, logs = evaluate(sites, scores)
    logs -= log_proposal
    return Posterior(
        sd, weights_of(logs), form, float(log_mean_exp(logs)), refitted(proposal, scores, logs)
    )


def _blocks(sites: Gaussians, draws: int) -> list[Gaussians]:
    step = max(1, _BLOCK // draws)
    starts = range(0, len(sites.mean), step)
    return [sites.at(slice(start, start + step)) for start in starts]


def _forms(sites: Gaussians, sd: Floats) -> Floats:
    """[[W, b], [b', c]] for each site and sd, (D + 1, D + 1, sites, H), such that

    -2 log N(y; mean, V + diag(sd²)) = mean' W mean - 2 b' mean + c + D log 2π.
    """
    count, size = sites.mean.shape
    matrix = np.zeros((size + 1, size + 1, count, len(sd)))
    matrix[:-1, :-1] = sites.covariance.T[..., None]
    matrix[:-1, -1] = matrix[-1, :-1] = -sites.mean.T[..., None]
    for row in range(size):
        matrix[row, row] += sd[:, row] ** 2
    log_determinant = _swept(matrix)[1]
    matrix[-1, -1] -= log_determinant
    return np.negative(matrix, out=matrix)


def _log_integral(form: Floats) -> Floats:
    """Of exp(-form / 2) over the mean, less D log 2π / 2. Leaves `form` swept."""
    log_determinant = _swept(form)[1]
    return -(form[-1, -1] + log_determinant) / 2


def _swept(matrix: Floats) -> tuple[Floats, Floats]:
    """Overwrite [[A, b], [b', c]] with [[-A⁻¹, A⁻¹b], [b'A⁻¹, c - b'A⁻¹b]]. Also gives log |A|."""
    determinant = np.ones(matrix.shape[2:])
    for k in range(len(matrix) - 1):
        determinant *= matrix[k, k]
        inverse = 1 / matrix[k, k]
        column = matrix[k] * inverse
        for row in (*range(k), *range(k + 1, len(matrix))):
            matrix[row] -= column[row] * matrix[k]
        matrix[k] = matrix[:, k] = column
        matrix[k, k] = -inverse
    return matrix, np.log(determinant)
