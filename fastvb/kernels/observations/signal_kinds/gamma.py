"""A gamma with mean exp(level) and coefficient of variation `spread`, censored at a deadline."""

import math

from fastvb.kernels.observations.normal_tail import log_tail
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Lanes, Stream
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.elementary import LOG_2PI, log


@equation
def terms(
    value: float, deadline: float, level: Lanes, log_spread: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    log_value = math.log(min(value, deadline))
    log_ratio = log_value - level
    spread = math.exp(log_spread)
    shape = 1 / (spread * spread)
    if value >= deadline:  # Wilson and Hilferty: the cube root is nearly normal
        root = math.exp(log_ratio * (1 / 3))
        z = 3 * (root - 1) / spread + spread * (1 / 3)
        survival, hazard = log_tail(z)
        return survival, hazard * root / spread, hazard * (z - spread * (2 / 3))
    excess = math.exp(log_ratio) - 1
    # shape log(shape) - shape - log Γ(shape), by Stirling's series at shape + 1.
    r = 1 / (shape + 1)
    shrink = log(shape * r)
    constant = (shape + 0.5) * shrink + 1 - log_spread - r * (1 / 12 - r * r * (1 / 360))
    on_shape = shrink + 1 / shape + r * (0.5 + r * (1 / 12 - r * r * (1 / 120)))
    log_likelihood = shape * (log_ratio - excess) + constant - (log_value + LOG_2PI / 2)
    return log_likelihood, shape * excess, -2 * shape * (log_ratio - excess + on_shape)


@equation
def sharpness(value: float, log_spread: Lanes) -> Lanes:
    return math.exp(-log_spread)


@equation
def draw(level: float, log_spread: float, stream: Stream) -> float:
    shape = math.exp(-2 * log_spread)
    return math.exp(level) * streams.gamma(stream, shape) / shape
