"""Means and intervals of equally weighted draws, held as a row of Lanes."""

import math

from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import WIDTH, Array, largest, spread, total, where
from fastvb.kernels.layout import LOWER, MEAN, SD, UPPER, Options

_MAX_PASSES = 24


@equation
def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@kernel
def mean_and_sd(draws: Array) -> tuple[float, float]:
    # Measuring from one draw keeps float32 accurate far from 0, and exact for a fixed value.
    origin, first, second = largest(draws[0]), spread(0), spread(0)
    for block in range(len(draws)):
        offset = draws[block] - origin
        first += offset
        second += offset * offset
    count = len(draws) * WIDTH
    shift = total(first) / count
    return origin + shift, math.sqrt(max(total(second) / count - shift * shift, 0.0))


@kernel
def quantile(draws: Array, mean: float, sd: float, score: float, share: float) -> float:
    """The value with `share` of the draws below it; `score` is the normal's quantile for that.

    Counting vectorises and sorting does not. This is Newton's method on the count, kept inside a
    shrinking bracket, and it stops within one draw of the rank that gives exact coverage.
    """
    count = len(draws) * WIDTH
    rank = min(max(share * (count + 1) - 0.5, 0.5), count - 0.5)
    tail = min(rank, count - rank)
    low, high = mean - sd * math.sqrt(count / rank), mean + sd * math.sqrt(count / (count - rank))
    value, gain = mean + score * sd, sd / (abs(score) + 0.6)
    for _ in range(_MAX_PASSES):
        tally = spread(0)
        for block in range(len(draws)):
            tally += where(draws[block] < value, 1, 0)
        excess = total(tally) - rank
        step = gain * excess / (tail + 0.5 * (excess if 2 * rank < count else -excess))
        if abs(excess) <= 1 + 0.02 * tail:
            return min(max(value - step, low), high)
        low, high = (low, value) if excess > 0 else (value, high)
        value = value - step if low < value - step < high else (low + high) / 2
        if not high - low > 1e-4 * sd:
            break
    return value


@kernel
def interval(
    draws: Array, mean: float, sd: float, options: Options, of_log_odds: bool
) -> tuple[float, float]:
    """The narrowest of the intervals in `options.tails`, as probabilities if `of_log_odds`."""
    best = (-math.inf, math.inf)
    for split in range(len(options.tails)):
        tails = options.tails[split]
        lower = quantile(draws, mean, sd, tails[0], tails[2])
        upper = quantile(draws, mean, sd, tails[1], tails[3])
        if of_log_odds:
            lower, upper = logistic(lower), logistic(upper)
        if not upper - lower >= best[1] - best[0]:
            best = (lower, upper)
    return best


@kernel
def summarise(draws: Array, options: Options, out: Array) -> None:
    """Overwrite out[MEAN], out[SD], out[LOWER] and out[UPPER]."""
    mean, sd = mean_and_sd(draws)
    out[MEAN], out[SD] = mean, sd
    out[LOWER], out[UPPER] = interval(draws, mean, sd, options, False)
