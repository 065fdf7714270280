"""The families of prior. Each has a transform that maps the whole real line to its values."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Floats, Lanes, Record, Records, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import LOG_2PI, exp, log_sum, logistic
from fastvb.kernels.simd.lanes import spread, where
from fastvb.kernels.vector_layout import DRIFT, slope_of

NORMAL, GAMMA, BETA = range(3)  # whose transforms are the identity, exp and the logistic
KEEPS_SIGN, CHANGES_SIGN, IS_SLOPE = range(3)  # what flipping a scalar state does to a parameter

# A row of a prior table.
PRIOR = np.dtype(
    [
        ("family", np.int64),
        ("symmetry", np.int64),
        ("mean", np.float64),  # unconstrained, so a gamma's is the log of its mean
        ("sd", np.float64),  # unconstrained, and rough unless normal; 0 fixes the parameter
        ("correlation", np.float64),  # with the row before
        ("shape", np.float64),  # a gamma's, or a beta's a
        ("other_shape", np.float64),  # a beta's b
        ("precision", np.float64),  # this row's diagonal entry of the inverse covariance
        ("cross_precision", np.float64),  # its entry with the row before
    ]
)

_LOG_LIMIT = 32.0  # a gamma's value and its square then stay within float32
_SMALLEST_DRAW = 1e-100  # of a gamma over its mean; a vague one can underflow to 0


class Priors(NamedTuple):
    table: Records  # PRIOR (parameters)
    correct_slope: Floats  # mean and sd of the correct choice's slope; empty if it has no own prior


@kernel
def _invert_covariance(prior: Records) -> None:
    for row in range(len(prior)):
        entry = prior[row]
        entry.precision = 1 / (entry.sd * entry.sd) if entry.sd else 0.0
        entry.cross_precision = 0.0
        if row < DRIFT or entry.sd == 0 or prior[row - 1].sd == 0:
            entry.correlation = 0.0
        elif entry.correlation:
            inflation = 1 / (1 - entry.correlation * entry.correlation)
            entry.precision *= inflation
            prior[row - 1].precision *= inflation
            entry.cross_precision = -entry.correlation * inflation / (entry.sd * prior[row - 1].sd)


@routine
def prior_for(priors: Priors, correct: int) -> Records:
    """The prior table with a correct choice singled out, and its precisions filled in."""
    prior = np.empty(len(priors.table), PRIOR)
    for row in range(len(prior)):
        prior[row] = priors.table[row]
    if correct != UNKNOWN and len(priors.correct_slope):
        prior[slope_of(correct)].mean = priors.correct_slope[0]
        prior[slope_of(correct)].sd = priors.correct_slope[1]
    _invert_covariance(prior)
    return prior


@equation
def constrain(entry: Record, unconstrained: Lanes) -> tuple[Lanes, Lanes]:
    """A parameter's value, and its derivative by the unconstrained one."""
    if entry.family == GAMMA:
        value = exp(min(max(unconstrained, -_LOG_LIMIT), _LOG_LIMIT))
        return value, value
    if entry.family == BETA:
        value = logistic(unconstrained)
        return value, value * (1 - value)
    return unconstrained, spread(1)


@equation
def unconstrain(entry: Record, value: float) -> float:
    if entry.family == GAMMA:
        return max(math.log(value), -_LOG_LIMIT)
    if entry.family == BETA:
        return min(math.log(value / (1 - value)), _LOG_LIMIT)
    return value


@equation
def _exp_less_one(t: Lanes) -> Lanes:
    return where(abs(t) < 0.1, t * (1 + t * (1 / 2 + t * (1 / 6 + t / 24))), exp(t) - 1)


@equation
def log_kernel(entry: Record, unconstrained: Lanes) -> tuple[Lanes, Lanes]:
    """The log density less `log_normaliser`, and its derivative. It leaves out any correlation."""
    offset = unconstrained - entry.mean
    if entry.family == GAMMA:
        growth = _exp_less_one(offset)
        return entry.shape * (offset - growth), -entry.shape * growth
    if entry.family == BETA:
        both = entry.shape + entry.other_shape
        density = entry.shape * unconstrained - both * log_sum(spread(0), unconstrained)
        return density, entry.shape - both * logistic(unconstrained)
    pull = offset * -entry.precision
    return 0.5 * pull * offset, pull


@kernel
def log_normaliser(entry: Record) -> float:
    a, b = entry.shape, entry.other_shape
    if entry.family == GAMMA:
        return a * (math.log(a) - 1) - math.lgamma(a)
    if entry.family == BETA:
        return math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return -math.log(entry.sd * math.sqrt(1 - entry.correlation * entry.correlation)) - LOG_2PI / 2


@kernel
def draw_from_prior(prior: Records, stream: Stream, parameters: Floats) -> None:
    """Overwrite `parameters` with one draw of their values."""
    z = 0.0
    for row in range(len(prior)):
        entry = prior[row]
        if entry.family == GAMMA:
            parameters[row] = math.exp(entry.mean)
            if entry.sd > 0:
                ratio = streams.gamma(stream, entry.shape) / entry.shape
                parameters[row] *= max(ratio, _SMALLEST_DRAW)
        elif entry.family == BETA:
            part = max(streams.gamma(stream, entry.shape), _SMALLEST_DRAW)
            rest = max(streams.gamma(stream, entry.other_shape), _SMALLEST_DRAW)
            parameters[row] = part / (part + rest)
        else:
            rho = entry.correlation
            z = rho * z + math.sqrt(1 - rho * rho) * streams.normal(stream)
            parameters[row] = entry.mean + entry.sd * z
