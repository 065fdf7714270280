"""A band that holds the whole cumulative count of uniform ranks with a set probability.

The band is pointwise binomial, at the level that makes it simultaneous (Säilynoja, Bürkner and
Vehtari, 2022).
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

Counts = NDArray[np.int64]
_BISECTIONS = 10  # finds the level to within 1%


@lru_cache(maxsize=64)
def simultaneous_band(total: int, bins: int, alarm: float) -> tuple[Counts, Counts]:
    """The fewest and most of `total` ranks in the first 1, 2, ... `bins` bins.

    Uniform ranks leave the band somewhere with probability at most `alarm`.
    """
    shares = np.arange(1, bins + 1)[:, None] / bins
    reach = 4 * math.isqrt(total) + 16  # at least eight binomial sds
    counts = np.clip((total * shares).astype(np.int64) + np.arange(-reach, reach + 1), 0, total)
    cumulative = special.bdtr(counts, total, shares)

    def band(level: float) -> tuple[Counts, Counts]:
        lower, upper = (
            counts[np.arange(bins), (cumulative >= tail).argmax(axis=1)]
            for tail in (level / 2, 1 - level / 2)
        )
        return lower, upper

    safe = alarm / bins  # Bonferroni's level
    risky = alarm  # the pointwise one
    for _ in range(_BISECTIONS):
        level = math.sqrt(safe * risky)
        if 1 - chance_inside(*band(level)) <= alarm:
            safe = level
        else:
            risky = level
    return band(safe)


def chance_inside(lower: Counts, upper: Counts) -> float:
    """The exact probability that uniform ranks stay in a band, which ends at their number.

    Multinomial counts are independent Poisson ones given their total, so a bin is a convolution.
    """
    total = int(upper[-1])

    def poisson(counts: Counts, mean: float) -> NDArray[np.float64]:
        return np.exp(counts * math.log(mean) - mean - special.gammaln(counts + 1.0))

    mass = np.ones(1)
    low, high = 0, 0
    for next_low, next_high in zip(lower.tolist(), upper.tolist(), strict=True):
        steps = poisson(np.arange(next_low - high, next_high - low + 1), total / len(lower))
        size = 1 << len(steps).bit_length()
        full = np.fft.irfft(np.fft.rfft(mass, size) * np.fft.rfft(steps, size), size)
        mass = full[len(mass) - 1 : len(steps)]
        low, high = next_low, next_high
    return float(mass[-1] / poisson(np.array(total), total))
