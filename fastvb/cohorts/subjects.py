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
from fastvb.inference.kernel_options import EFFECTIVE_DRAWS
from fastvb.inference.packed_groups import PackedGroups, draws_a_group
from fastvb.inference.sampling import Sample
from fastvb.settings import Settings

_MOST_ROUNDS, _FEWEST = 12, 24


class PooledPriors(NamedTuple):
    """Each group's prior in standard units, and a guess at its posterior."""

    space: Coordinates
    prior: Gaussians
    guess: Gaussians

    def of(self, groups: Any) -> "PooledPriors":
        return PooledPriors(self.space, self.prior.at(groups), self.guess.at(groups))


def draw_subjects(
    groups: PackedGroups, pooled: PooledPriors, settings: Settings, threads: int | None
) -> Sample:
    """A group's proposal is refitted until its own draws suffice, whatever the others do."""
    space, prior = pooled.space, pooled.prior
    count, size = prior.mean.shape
    wanted = draws_a_group(space.model, settings)
    steps, log_proposal = student_points(1 << math.ceil(math.log2(wanted)), size)
    data = groups.sequences
    streams = [np.random.default_rng([data.seed, data.first + group]) for group in range(count)]
    signs = np.array([np.sign(stream.random(size) - 0.5) for stream in streams])
    mean, covariance = (each.copy() for each in pooled.guess)
    runs, effective = np.zeros((2, count))
    logs = np.empty((count, len(steps)))
    points, active = np.empty((count, size, len(steps))), np.arange(count)
    for _ in range(_MOST_ROUNDS):
        factor = np.linalg.cholesky(covariance[active])
        points[active] = tried = mean[active, :, None] + (factor * signs[active, None]) @ steps.T
        found = groups.log_likelihoods(space.thetas(tried), threads, active)
        found += log_density(prior.at(active), tried) - log_proposal
        logs[active] = found = found + np.log(factor.diagonal(0, 1, 2)).sum(axis=1, keepdims=True)
        runs[active] += len(steps)
        effective[active] = effective_size(weights_of(found))
        few = effective[active] < EFFECTIVE_DRAWS * settings.effort
        if not len(active := active[few]):
            break
        mean[active], spread = moments(tried[few], weights_of(found[few], _FEWEST))
        covariance[active] = 0.9 * spread + 0.1 * covariance[active]
    excess = 1 / effective - 1 / len(steps)
    picks = np.array(
        [_picks(*each, wanted) for each in zip(weights_of(logs), streams, strict=True)]
    )
    thetas = space.thetas(np.take_along_axis(points, picks[:, None], 2))
    return Sample(
        thetas, log_mean_exp(logs), np.sqrt(excess.clip(0)), effective, runs, np.zeros(count)
    )


def _picks(weights: Floats, stream: np.random.Generator, count: int) -> Any:
    """Systematic resampling, shuffled."""
    goals = (np.arange(count) + stream.random()) / count
    return stream.permutation(np.searchsorted(weights.cumsum()[:-1], goals))
