"""The terms of the evidence bound that have closed forms."""

import math

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.meanfield.posterior import MeanField, pair_divergence
from fastvb.kernels.meanfield.states import (
    FILTERED_VARIANCE,
    StateRecursion,
    StepSums,
    mean_transition,
    residual_variances,
    trials_of,
)
from fastvb.kernels.simd.aliases import Records
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.vector_layout import INITIAL, PRECISION, RETENTION

_FACTORS_A_LOG = 8  # variance ratios multiplied before a log is taken; too few to underflow


@equation
def _state_terms(q: MeanField, prior: Records, recursion: StateRecursion, sums: StepSums) -> float:
    """The states' expected log prior plus their entropy, short of E[log precision]."""
    trials = trials_of(recursion)
    retention, drift, noise = mean_transition(q)
    squares = sums.mean_squares + residual_variances(q, sums, trials)
    bound = trials / 2 - squares / noise / 2
    product = 1.0  # of each state's variance given the next, over its prior's
    for k in range(trials + 1):
        variance = np.float64(recursion.rows[FILTERED_VARIANCE, k])
        if k < trials:
            variance = kalman.look_back(0.0, variance, retention, drift, noise)[2]
        if k > 0:
            product *= variance / noise
        elif prior[INITIAL].sd > 0:
            prior_variance = prior[INITIAL].sd * prior[INITIAL].sd
            gap = q.state_mean[0] - prior[INITIAL].mean
            product *= variance / prior_variance
            bound += (1 - (gap * gap + q.state_sd[0] * q.state_sd[0]) / prior_variance) / 2
        if (k + 1) % _FACTORS_A_LOG == 0 or k == trials:
            bound += math.log(product) / 2
            product = 1.0
    return bound


@equation
def _precision_terms(q: MeanField, prior: Records, trials: int) -> float:
    """E[log precision] cancels, because the posterior's shape is the prior's plus trials / 2."""
    old = prior[PRECISION].shape
    new = old + trials / 2
    log_ratio = q.mean[PRECISION] - prior[PRECISION].mean
    normalisers = math.lgamma(new) - math.lgamma(old) - new * math.log(new) + old * math.log(old)
    return normalisers + new + old * (log_ratio - math.exp(log_ratio))


@kernel
def bound_without_choices(
    q: MeanField, prior: Records, recursion: StateRecursion, sums: StepSums
) -> float:
    """The evidence bound, less the choices' expected log-likelihood."""
    bound = _state_terms(q, prior, recursion, sums)
    if prior[PRECISION].sd > 0:
        bound += _precision_terms(q, prior, trials_of(recursion))
    for row in range(RETENTION, len(prior), 2):
        bound -= pair_divergence(q, prior, row)
    return bound
