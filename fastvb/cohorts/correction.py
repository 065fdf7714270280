"""From the population's posterior under Gaussian sites to that under the real likelihoods.

Many weakly informative subjects add up to a curved ridge, which their sites would cut short. So
each draw of the population is reweighted by every subject's mean of likelihood / site under it.
That mean is taken over one bank of points a subject, and is exact wherever the site is.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.cohorts.gaussians import (
    Floats,
    Gaussians,
    log_mean_exp,
    moments,
    student_points,
    weights_of,
)
from fastvb.cohorts.population import Posterior

_REACH = 1.2  # of the proposal for the means, over their posterior under the sites
_SMOOTHING = 0.25  # the least sd that a bank resolves, as a share of the mean's uncertainty
_FEWEST = 25
_ROWS = 64  # draws in a matrix product: few enough that BLAS stays on this thread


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
    sound: bool  # if not, too few draws were effective, and the weights are tempered

    @property
    def effective_draws(self) -> float:
        return float(1 / np.sum(self.weight**2))

    def predictive(self) -> Gaussians:
        """Of one new subject's parameters."""
        centre, spread = moments(self.mean.T[None], self.weight[None])
        return Gaussians(centre, spread + np.diag(self.weight @ self.sd**2))


def corrected(found: Posterior, bank: Bank) -> Population:
    (draws, size), (centre, covariance) = found.sd.shape, found.mean
    order = np.random.default_rng(0).permutation(draws)  # unrelated to the sds' own even points
    steps, log_proposal = (each[order] for each in student_points(draws, size))
    mean = centre + (np.linalg.cholesky(covariance) @ (_REACH * steps[..., None]))[..., 0]
    logs = np.log(found.weight.clip(1e-300) * draws) - log_proposal
    logs += size * math.log(_REACH / math.sqrt(2 * math.pi)) - ((_REACH * steps) ** 2).sum(1) / 2
    origin, least = found.weight @ centre, _SMOOTHING**2 * covariance.diagonal(0, 1, 2)
    precision = 1 / np.maximum(found.sd**2, least)
    terms = np.hstack([(mean - origin) * precision, -precision / 2, np.ones((draws, 1))])
    terms = terms.astype(np.float32).reshape(-1, _ROWS, terms.shape[1])
    for points, log_site, log_residual in zip(*bank, strict=True):
        offsets, top = points - origin[:, None], log_residual.max()
        kernel = terms @ np.vstack(
            [offsets, offsets**2, log_site - log_site.max()], dtype=np.float32
        )
        kernel -= kernel.max(axis=-1, keepdims=True)
        np.exp(np.maximum(kernel, -40, out=kernel), out=kernel)  # subnormal numbers are slow
        ratios = np.exp([0 * log_residual, (log_residual - top).clip(-40)], dtype=np.float32)
        sums = (kernel @ ratios.T).reshape(draws, 2).astype(float)
        logs += top + np.log(sums[:, 1] / sums[:, 0])
    sound = bool(np.sum(weights_of(logs) ** 2) * _FEWEST < 1)
    log_evidence = found.log_evidence + float(log_mean_exp(logs))
    return Population(mean, found.sd, weights_of(logs, _FEWEST), log_evidence, sound)
