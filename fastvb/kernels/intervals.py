"""Means and intervals of equally weighted draws, held as a row of Lanes."""

import math

import numpy as np

from fastvb.kernels.buffers import LOWER, MEAN, SD, TAIL, UPPER, Options
from fastvb.kernels.simd.arrays import Floats, LaneArray, Record, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import rough_exp2
from fastvb.kernels.simd.lanes import WIDTH, spread, total, where
from fastvb.kernels.simd.statistics import mean_and_sd

_MAX_PASSES = 80
_VANISHING = 1e-33  # the softmax stops a little below this, so such a lower end is really 0


@equation
def _probability(rough_log_odds: float) -> float:
    return 1 / (1 + 1 / rough_exp2(rough_log_odds))


@equation
def _quantile(draws: LaneArray, mean: float, sd: float, end: Record, quick: bool) -> float:
    """One end of an interval, searched for from mean + its score × sd.

    Counting vectorises and sorting does not. This is Newton's method on the log count, kept inside
    a shrinking bracket. If `quick`, the last step is not checked, which suits only moderate skew.
    """
    count = len(draws) * WIDTH
    rank = min(max(end.share * count, 1.0), count - 1.0)
    tail, side = (rank, 0.5) if end.share < 0.5 else (count - rank, -0.5)
    value = mean + end.score * sd
    # A tail that reaches further than the normal's is also thinner.
    gain = sd * (abs(end.score) + 0.5) * end.thinness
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
def summarise(draws: LaneArray, tails: Records, of_odds: bool, quick: bool, out: Floats) -> None:
    """Overwrite out[MEAN], [SD], [LOWER] and [UPPER], taking the narrowest interval in `tails`.

    With `of_odds` the draws are the `rough_log2` of odds, and the ends are probabilities. The
    scores in `tails` are updated, as the start for the next trial's search.
    """
    mean, sd = mean_and_sd(draws)
    out[MEAN], out[SD], out[LOWER], out[UPPER] = mean, sd, -math.inf, math.inf
    for split in range(len(tails)):
        lower = upper = mean
        if sd > 0:
            lower = _quantile(draws, mean, sd, tails[split, 0], quick)
            upper = _quantile(draws, mean, sd, tails[split, 1], quick)
            tails[split, 0].score = (lower - mean) / sd
            tails[split, 1].score = (upper - mean) / sd
        if of_odds:
            lower, upper = _probability(lower), _probability(upper)
            lower *= lower > _VANISHING
        if not upper - lower >= out[UPPER] - out[LOWER]:
            out[LOWER], out[UPPER] = lower, upper


@kernel
def fill_tails(options: Options, independent: float, tails: Records) -> None:
    """Copy `options.tails`, widened so that estimated ends cover as often as exact ones.

    An end estimated from n independent draws leaves out 1 / (2 n) more than its share, on average.
    """
    for split in range(len(tails)):
        lower, upper = options.tails[split, 0], options.tails[split, 1]
        tails[split, 0], tails[split, 1] = lower, upper
        below, above = lower.share, 1 - upper.share
        tails[split, 0].share = below * math.exp(-0.5 / (independent * below))
        tails[split, 1].share = 1 - above * math.exp(-0.5 / (independent * above))


@routine
def report_quantity(draws: LaneArray, options: Options, independent: float, out: Floats) -> None:
    """`summarise` for a quantity that stands alone."""
    tails, summary = np.empty(options.tails.shape, TAIL), np.empty(4)
    fill_tails(options, independent, tails)
    summarise(draws, tails, False, False, summary)
    for statistic in range(4):
        out[statistic] = summary[statistic]
