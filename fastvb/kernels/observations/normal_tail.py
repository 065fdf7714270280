"""The normal distribution's tails."""

import math

from fastvb.kernels.simd.aliases import Lanes
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.elementary import LOG_2PI, exp_negative, log
from fastvb.kernels.simd.lanes import where


@equation
def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2.0)) / 2


@equation
def log_tail(z: Lanes) -> tuple[Lanes, Lanes]:
    """log P(Z > z), and minus its derivative, through Abramowitz and Stegun's 26.2.17."""
    t = 1 / (1 + 0.2316419 * abs(z))
    high = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
    mills = t * (0.319381530 + t * (-0.356563782 + t * high))
    log_density = -0.5 * z * z - LOG_2PI / 2
    density = exp_negative(log_density)
    inner = where(z > 0, mills, 1 - density * mills)
    return log(inner) + where(z > 0, log_density, 0), where(z > 0, 1, density) / inner
