"""Each subject's parameter draws under its pooled prior.

That prior is correlated in ways that a prior table cannot hold, because the population's means are
uncertain together. It is also nearly Gaussian and narrow, so plain importance sampling is enough.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastvb.cohorts.coordinates import Coordinates
from fastvb.cohorts.gaussians import (
    Floats,
    Gaussians,
    effective_size,
    log_density,
    log_mean_exp,
    moments,
    student_points,
    weights_of,
)
from fastvb.cohorts.likelihood import as_thetas, log_likelihoods
from fastvb.inference.structured import draw_blocks
from fastvb.kernels import layout
from fastvb.kernels.lanes import WIDTH
from fastvb.kernels.structured.pool import Sample

_MOST_ROUNDS, _FEWEST = 12, 24


class PooledPriors(NamedTuple):
    """Each group's prior in standard units, and a guess at its posterior."""

    space: Coordinates
    prior: Gaussians
    guess: Gaussians

    def of(self, groups: Any) -> "PooledPriors":
        return PooledPriors(self.space, self.prior.at(groups), self.guess.at(groups))


def draw_subjects(
    data: layout.Sequences,
    priors: layout.Priors,
    pooled: PooledPriors,
    options: layout.Options,
    threads: int | None,
) -> Sample:
    """A group's proposal is refitted until its own draws suffice, whatever the others do."""
    space, prior = pooled.space, pooled.prior
    count, size = prior.mean.shape
    wanted = draw_blocks(len(space.table), options) * WIDTH
    steps, log_proposal = student_points(1 << math.ceil(math.log2(wanted)), size)
    streams = [np.random.default_rng([data.seed, data.first + group]) for group in range(count)]
    signs = np.array([np.sign(stream.random(size) - 0.5) for stream in streams])
    mean, covariance = (each.copy() for each in pooled.guess)
    scores, logs = np.zeros((layout.ITERATIONS + 1, count)), np.empty((count, len(steps)))
    points, active = np.empty((count, size, len(steps))), np.arange(count)
    for _ in range(_MOST_ROUNDS):
        factor = np.linalg.cholesky(covariance[active])
        points[active] = tried = mean[active, :, None] + (factor * signs[active, None]) @ steps.T
        found = log_likelihoods(data, priors, as_thetas(space.vectors(tried)), threads, active)
        found += log_density(prior.at(active), tried) - log_proposal
        logs[active] = found = found + np.log(factor.diagonal(0, 1, 2)).sum(axis=1, keepdims=True)
        scores[layout.ITERATIONS, active] += len(steps)
        scores[layout.EFFECTIVE_DRAWS, active] = effective_size(weights_of(found))
        few = scores[layout.EFFECTIVE_DRAWS, active] < options.effective_draws
        if not len(active := active[few]):
            break
        mean[active], spread = moments(tried[few], weights_of(found[few], _FEWEST))
        covariance[active] = 0.9 * spread + 0.1 * covariance[active]
    scores[layout.LOG_EVIDENCE] = log_mean_exp(logs)
    excess = 1 / scores[layout.EFFECTIVE_DRAWS] - 1 / len(steps)
    scores[layout.LOG_EVIDENCE_ERROR] = np.sqrt(excess.clip(0))
    picks = np.array(
        [_picks(*each, wanted) for each in zip(weights_of(logs), streams, strict=True)]
    )
    return Sample(as_thetas(space.vectors(np.take_along_axis(points, picks[:, None], 2))), scores)


def _picks(weights: Floats, stream: np.random.Generator, count: int) -> Any:
    """Systematic resampling, shuffled."""
    goals = (np.arange(count) + stream.random()) / count
    return stream.permutation(np.searchsorted(weights.cumsum()[:-1], goals))
