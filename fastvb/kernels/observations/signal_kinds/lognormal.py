"""log(value) ~ N(level, spread²), censored at a deadline."""

import math

from fastvb.kernels.observations.normal_tail import log_tail
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Lanes, Stream
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.elementary import LOG_2PI


@equation
def terms(
    value: float, deadline: float, level: Lanes, log_spread: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    log_value = math.log(min(value, deadline))
    scale = math.exp(-log_spread)
    z = (log_value - level) * scale
    if value >= deadline:
        survival, hazard = log_tail(z)
        return survival, hazard * scale, hazard * z
    return -0.5 * z * z - log_spread - (log_value + LOG_2PI / 2), z * scale, z * z - 1


@equation
def sharpness(value: float, log_spread: Lanes) -> Lanes:
    return math.exp(-log_spread)


@equation
def draw(level: float, log_spread: float, stream: Stream) -> float:
    return math.exp(level + math.exp(log_spread) * streams.normal(stream))
