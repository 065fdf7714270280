"""One step of the scalar Kalman filter and smoother, for a float or for Lanes.

The state moves as x' = retention x + drift + N(0, noise). A site is a Gaussian factor
exp(pull x - curvature x² / 2), which stands for a trial's likelihood.
"""

from fastvb.kernels.simd.aliases import Lanes
from fastvb.kernels.simd.compiling import equation

# The numerators of the mean and of variance / noise, then their common denominator.
Fractions = tuple[float, float, float]


@equation
def predict(
    mean: Lanes, variance: Lanes, retention: Lanes, drift: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes]:
    return retention * mean + drift, retention * retention * variance + noise


@equation
def update(mean: Lanes, variance: Lanes, pull: Lanes, curvature: Lanes) -> tuple[Lanes, Lanes]:
    """Multiply by a site. The information form is safe at curvature 0 and at variance 0."""
    variance = variance / (1 + variance * curvature)
    return mean * (1 - variance * curvature) + variance * pull, variance


@equation
def look_back(
    mean: Lanes, variance: Lanes, retention: Lanes, drift: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """(offset, gain, spread) of x | x' = N(offset + gain x', spread), from x's filtered moments.

    Smoothing takes the moments of this, and the lag-one covariance is gain var(x').
    """
    share = variance / (retention * retention * variance + noise)
    gain = retention * share
    return mean - gain * (retention * mean + drift), gain, noise * share


@equation
def step_in_fractions(
    prediction: Fractions, pull: float, curvature: float, retention: float, drift: float
) -> tuple[Fractions, Fractions]:
    """`update`, then `predict`, for a site multiplied by the noise. Returns both results.

    A lone float recursion would wait for a division on every trial. In this form each part is one
    multiply-add behind its last value. The parts grow, so the caller rescales them now and then.
    """
    mean, variance, denominator = prediction
    updated = denominator + curvature * variance
    next_mean = retention * mean + (retention * pull * variance + drift * updated)
    next_variance = (retention * retention + curvature) * variance + denominator
    return (mean + pull * variance, variance, updated), (next_mean, next_variance, updated)
