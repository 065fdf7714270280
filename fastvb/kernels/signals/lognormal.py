"""log(value) ~ N(level, spread²), censored at a deadline."""

import math

from fastvb.kernels import streams
from fastvb.kernels.compiling import equation
from fastvb.kernels.elementary import LOG_2PI
from fastvb.kernels.lanes import Array, Lanes
from fastvb.kernels.signals.normal_tail import log_tail


@equation
def terms(
    value: float, deadline: float, level: Lanes, log_spread: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    log_value, scale = math.log(min(value, deadline)), math.exp(-log_spread)
    z = (log_value - level) * scale
    if value >= deadline:
        survival, hazard = log_tail(z)
        return survival, hazard * scale, hazard * z
    return -0.5 * z * z - log_spread - (log_value + LOG_2PI / 2), z * scale, z * z - 1


@equation
def sharpness(value: float, log_spread: Lanes) -> Lanes:
    return math.exp(-log_spread)


@equation
def draw(level: float, log_spread: float, stream: Array) -> float:
    return math.exp(level + math.exp(log_spread) * streams.normal(stream))
