"""From the population's posterior under Gaussian sites to that under the real likelihoods.

Many weakly informative subjects add up to a curved ridge, which their sites would cut short. So
each draw of the population is reweighted by every subject's mean of likelihood / site under it.
That mean is taken over one bank of points a subject, and is exact wherever the site is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtr

from fastvb.cohorts.gaussians import (
    Floats,
    Gaussians,
    effective_size,
    log_mean_exp,
    moments,
    proposed,
    refitted,
    weights_of,
)
from fastvb.cohorts.population import evaluate, mean_given

_REACH = 1.2  # of the proposal for the means, over their posterior under the sites
# In the same units. The banks thin out there, and their noise, which adds up over the subjects,
# would raise false modes; with few subjects it is safe to go a little further.
_EDGE, _FEW_SUBJECTS = 4.0, 15
_SMOOTHING = 0.25  # the least sd that a bank resolves, as a share of the mean's uncertainty
_FEWEST, _ENOUGH, _MOST_ROUNDS = 30, 0.15, 3  # effective draws: a number, and a share
_MOST_CHANGE = 1.4  # the sd of the log correction; beyond it, the posterior outruns the banks
# A tail goes on past the edge if the outermost shell has this many times a normal's mass there.
_RIM, _MOST_AT_RIM, _NEGLIGIBLE = 0.75, 3.0, 0.004
_WIDER = 1.45  # multiplies the edge and the most change, for wide banks
# Draws × bank points in one matrix product. OpenBLAS splits a larger one between threads, and its
# rounding then depends on how many it has.
_PRODUCT_SIZE = 64 * 256


class Bank(NamedTuple):
    points: Floats  # (subjects, D, M)
    log_site: Floats  # (subjects, M): the site over the density that the points come from
    log_residual: Floats  # likewise: the likelihood over the site


class Population(NamedTuple):
    """Weighted draws (H, D) of the mean and the sds, in standard units."""

    mean: Floats
    sd: Floats
    weight: Floats
    log_evidence: float
    effective_draws: float
    sound: bool
    residuals: NDArray[Any]  # (subjects, H): the log of each one's likelihood over its site's

    def predictive(self) -> Gaussians:
        """Of one new subject's parameters."""
        centre, spread = moments(self.mean.T[None], self.weight[None])
        return Gaussians(centre, spread + np.diag(self.weight @ self.sd**2))


def corrected(
    sites: Gaussians, search: Gaussians, bank: Bank, draws: int, wide: bool
) -> Population:
    """Adaptive importance sampling of the sds' normal scores, then the means' given them."""
    count, size = sites.mean.shape
    reach = _WIDER if wide else 1.0
    edge = reach * _EDGE + min(1, _FEW_SUBJECTS / count)
    covariance = np.eye(2 * size)[None] * _REACH**2
    covariance[:, :size, :size] = search.covariance
    proposal = Gaussians(np.hstack([search.mean, np.zeros((1, size))]), covariance)
    for _ in range(_MOST_ROUNDS):
        points, log_proposal = proposed(proposal, draws)
        sd, form, logs = evaluate(sites, points[:, :size])
        (centre, spread), steps = mean_given(form), points[:, size:]
        mean = centre + (np.linalg.cholesky(spread) @ steps[..., None])[..., 0]
        logs -= log_proposal + ((steps**2).sum(axis=1) + size * math.log(2 * math.pi)) / 2
        least = _SMOOTHING**2 * spread.diagonal(0, 1, 2)
        residuals = _log_residuals(bank, mean, np.maximum(sd**2, least))
        logs += residuals.sum(axis=0)
        logs[(radius := np.linalg.norm(steps, axis=1)) > edge] = -1e30
        if (effective := effective_size(weights_of(logs))) > _ENOUGH * draws:
            break
        proposal = refitted(proposal, points, logs)
    weight = weights_of(logs, _FEWEST)
    usual = chdtr(size, edge**2) - chdtr(size, (edge - _RIM) ** 2)
    sound = bool(
        effective > _ENOUGH * draws
        and change_of(weight, residuals) < reach * _MOST_CHANGE
        and weight[radius > edge - _RIM].sum() < max(_MOST_AT_RIM * usual, _NEGLIGIBLE)
    )
    evidence = float(log_mean_exp(logs))
    return Population(mean, sd, weight, evidence, effective_size(weight), sound, residuals)


def change_of(weight: Floats, residuals: Floats) -> float:
    """The sd of the log correction."""
    logs = residuals.sum(axis=0, dtype=float)
    return math.sqrt(weight @ (logs - weight @ logs) ** 2)


def _log_residuals(bank: Bank, mean: Floats, variance: Floats) -> Floats:
    """(subjects, draws): log E[likelihood / site] under that draw × the site."""
    origin, logs = np.median(mean, axis=0), []  # near it, float32 is enough
    terms = np.hstack([(mean - origin) / variance, -0.5 / variance, np.ones((len(mean), 1))])
    rows = _PRODUCT_SIZE // bank.points.shape[-1]
    terms = terms.astype(np.float32).reshape(-1, rows, terms.shape[1])
    for points, log_site, log_residual in zip(*bank, strict=True):
        offsets, top = points - origin[:, None], log_residual.max()
        features = np.vstack([offsets, offsets**2, log_site - log_site.max()], dtype=np.float32)
        kernel = terms @ features
        kernel -= kernel.max(axis=-1, keepdims=True)
        np.exp(np.maximum(kernel, -40, out=kernel), out=kernel)  # subnormal numbers are slow
        ratios = np.exp([0 * log_residual, (log_residual - top).clip(-40)], dtype=np.float32)
        sums = (kernel @ ratios.T).reshape(-1, 2).astype(float)
        logs.append(top + np.log(sums[:, 1] / sums[:, 0]))
    return np.array(logs)
