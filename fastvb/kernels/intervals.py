"""Means and intervals of equally weighted draws, held as a row of Lanes."""

import math

import numpy as np

from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import rough_exp2
from fastvb.kernels.lanes import WIDTH, Array, largest, spread, total, where
from fastvb.kernels.layout import LOWER, MEAN, SD, UPPER, Options

_MAX_PASSES = 80
_VANISHING = 1e-33  # the softmax stops a little below this, so such a lower end is really 0


@equation
def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@equation
def _probability(rough_log_odds: float) -> float:
    return 1 / (1 + 1 / rough_exp2(rough_log_odds))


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


@equation
def _quantile(draws: Array, mean: float, sd: float, tails: Array, end: int, quick: bool) -> float:
    """The lower (0) or upper (1) `end` of an interval, searched for from mean + its score × sd.

    Counting vectorises and sorting does not. This is Newton's method on the log count, kept inside
    a shrinking bracket. If `quick`, the last step is not checked, which suits only moderate skew.
    """
    count, score, share = len(draws) * WIDTH, tails[end], tails[2 + end]
    rank = min(max(share * count, 1.0), count - 1.0)
    tail, side = (rank, 0.5) if share < 0.5 else (count - rank, -0.5)
    # A tail that reaches further than the normal's is also thinner.
    value, gain = mean + score * sd, sd * (abs(score) + 0.5) * tails[4 + end]
    low, high = -math.inf, math.inf
    for _ in range(_MAX_PASSES):
        tally = spread(0)
        for block in range(len(draws)):
            tally += where(draws[block] < value, 1, 0)
        excess = total(tally) - rank
        guess = value - gain * excess / (tail + side * excess)
        if quick and abs(excess) <= min(2 + 0.01 * tail, tail / 2) and high - low > 0.05 * sd:
            return min(max(guess, low), high)
        low, high = (low, value) if excess > 0 else (value, high)
        if abs(excess) <= 0.5 or not high - low > (1e-3 * sd if quick else 2e-7 * abs(value)):
            break
        gain *= 1.5
        value = guess if math.isinf(high - low) else (low + high) / 2
    return value


@kernel
def summarise(draws: Array, tails: Array, of_odds: bool, quick: bool, out: Array) -> None:
    """Overwrite out[MEAN], [SD], [LOWER] and [UPPER], taking the narrowest interval in `tails`.

    With `of_odds` the draws are the `rough_log2` of odds, and the ends are probabilities. The
    scores in `tails` are updated, as the start for the next trial's search.
    """
    mean, sd = mean_and_sd(draws)
    out[MEAN], out[SD], out[LOWER], out[UPPER] = mean, sd, -math.inf, math.inf
    for split in range(len(tails)):
        lower = upper = mean
        if sd > 0:
            lower = _quantile(draws, mean, sd, tails[split], 0, quick)
            upper = _quantile(draws, mean, sd, tails[split], 1, quick)
            tails[split, 0], tails[split, 1] = (lower - mean) / sd, (upper - mean) / sd
        if of_odds:
            lower, upper = _probability(lower), _probability(upper)
            lower *= lower > _VANISHING
        if not upper - lower >= out[UPPER] - out[LOWER]:
            out[LOWER], out[UPPER] = lower, upper


@kernel
def fill_tails(options: Options, independent: float, tails: Array) -> None:
    """Copy `options.tails`, widened so that estimated ends cover as often as exact ones.

    An end estimated from n independent draws leaves out 1 / (2 n) more than its share, on average.
    """
    for split in range(len(tails)):
        below, above = options.tails[split, 2], 1 - options.tails[split, 3]
        for column in range(tails.shape[1]):
            tails[split, column] = options.tails[split, column]
        tails[split, 2] = below * math.exp(-0.5 / (independent * below))
        tails[split, 3] = 1 - above * math.exp(-0.5 / (independent * above))


@routine
def report_quantity(draws: Array, options: Options, independent: float, out: Array) -> None:
    """`summarise` for a quantity that stands alone."""
    tails, summary = np.empty(options.tails.shape), np.empty(4)
    fill_tails(options, independent, tails)
    summarise(draws, tails, False, False, summary)
    for statistic in range(4):
        out[statistic] = summary[statistic]
