"""A count with mean exp(level). It has no spread, and no deadline."""

import math

from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Lanes, Stream
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.lanes import spread

_LARGEST_RATE = 1e7  # float32 holds every count near this exactly


@equation
def terms(
    value: float, deadline: float, level: Lanes, log_spread: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    # Measured from the count's own log, the large terms cancel in float64.
    origin = max(value, 1.0)
    gap = level - math.log(origin)
    ratio = math.exp(gap)
    peak = value * math.log(origin) - origin - math.lgamma(value + 1)
    return value * gap - origin * (ratio - 1) + peak, value - origin * ratio, spread(0)


@equation
def sharpness(value: float, log_spread: Lanes) -> Lanes:
    return spread(math.sqrt(value + 1))


@equation
def draw(level: float, log_spread: float, stream: Stream) -> float:
    """Counts arrivals in a unit of time, many at once while many remain (Knuth's method)."""
    left = min(math.exp(level), _LARGEST_RATE)
    count = 0.0
    while True:
        batch = float(max(int(left / 2 - 20), 1))  # overshooting is at least 12 sd away
        left -= streams.gamma(stream, batch)
        if left < 0:
            return count
        count += batch
