"""The moments of equally weighted draws, held as a row of Lanes."""

import math

from fastvb.kernels.simd.aliases import LaneArray
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import WIDTH, largest, spread, total


@kernel
def mean_and_sd(draws: LaneArray) -> tuple[float, float]:
    # Measuring from one draw keeps float32 accurate far from 0, and exact for a fixed value.
    origin = largest(draws[0])
    first = second = spread(0)
    for block in range(len(draws)):
        offset = draws[block] - origin
        first += offset
        second += offset * offset
    count = len(draws) * WIDTH
    shift = total(first) / count
    return origin + shift, math.sqrt(max(total(second) / count - shift * shift, 0.0))
