"""Intervals of equally weighted draws, held as a row of Lanes, and of normal log-odds."""

import math

import numpy as np

from fastvb.kernels.buffers import LOWER, MEAN, SD, TAIL, UPPER, Options
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Record, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, rough_exp2
from fastvb.kernels.simd.lanes import WIDTH, spread, total, where
from fastvb.kernels.simd.statistics import mean_and_sd

_MAX_PASSES = 80  # enough to widen the search over float32's range, and then bisect
_GROWTH = 1.5  # of each step, until the end is bracketed
# In sd. Within the first, the draws crowd too closely for Newton's step to go unchecked; the
# second is far below the ends' Monte Carlo error.
_CROWDED, _QUICK_TOLERANCE = 0.05, 1e-3
_ROUNDING = 2e-7  # float32's, relative
_VANISHING = 1e-33  # the softmax stops a little below this, so such a lower end is really 0


@equation
def _probability(rough_log_odds: float) -> float:
    return 1 / (1 + 1 / rough_exp2(rough_log_odds))


@equation
def _count_below(draws: LaneArray, value: float) -> float:
    tally = spread(0)
    for block in range(len(draws)):
        tally += where(draws[block] < value, 1, 0)
    return total(tally)


@equation
def _is_near(excess: float, tail: float) -> bool:
    """Whether a count is so near its goal that one more of Newton's steps is sure to do."""
    return abs(excess) <= min(2 + 0.01 * tail, tail / 2)


@equation
def _quantile(draws: LaneArray, mean: float, sd: float, end: Record, quick: bool) -> float:
    """One end of an interval, searched for from mean + its score × sd.

    Counting vectorises and sorting does not. This is Newton's method on the log count, kept inside
    a shrinking bracket. If `quick`, the last step is not checked, which suits only moderate skew.
    """
    count = len(draws) * WIDTH
    rank = min(max(end.share * count, 1.0), count - 1.0)
    is_lower = end.share < 0.5
    tail = rank if is_lower else count - rank
    value = mean + end.score * sd
    # A tail that reaches further than the normal's is also thinner.
    gain = sd * (abs(end.score) + 0.5) * end.thinness
    low, high = -math.inf, math.inf
    for _ in range(_MAX_PASSES):
        excess = _count_below(draws, value) - rank
        midway = tail + (0.5 if is_lower else -0.5) * excess
        guess = value - gain * excess / midway
        if quick and _is_near(excess, tail) and high - low > _CROWDED * sd:
            return min(max(guess, low), high)
        if excess > 0:
            high = value
        else:
            low = value
        tolerance = _QUICK_TOLERANCE * sd if quick else _ROUNDING * abs(value)
        if abs(excess) <= 0.5 or not high - low > tolerance:
            break
        gain *= _GROWTH
        value = guess if math.isinf(high - low) else (low + high) / 2
    return value


@kernel
def summarise(draws: LaneArray, tails: Records, of_odds: bool, quick: bool, out: Floats) -> None:
    """Overwrite out[MEAN], [SD], [LOWER] and [UPPER], taking the narrowest interval in `tails`.

    With `of_odds` the draws are the `rough_log2` of odds, and the ends are probabilities. The
    scores in `tails` are updated, as the start for the next trial's search.
    """
    mean, sd = mean_and_sd(draws)
    out[MEAN], out[SD] = mean, sd
    out[LOWER], out[UPPER] = -math.inf, math.inf
    for split in range(len(tails)):
        lower = upper = mean
        if sd > 0:
            lower = _quantile(draws, mean, sd, tails[split, 0], quick)
            upper = _quantile(draws, mean, sd, tails[split, 1], quick)
            tails[split, 0].score = (lower - mean) / sd
            tails[split, 1].score = (upper - mean) / sd
        if of_odds:
            lower, upper = _probability(lower), _probability(upper)
            if lower <= _VANISHING:
                lower = 0.0
        if not upper - lower >= out[UPPER] - out[LOWER]:
            out[LOWER], out[UPPER] = lower, upper


@equation
def _signed_tail(log_odds: Lanes) -> Lanes:
    """The smaller of p and 1 - p, negated if it is 1 - p: float32 cannot hold p near 1."""
    odds = exp_negative(-abs(log_odds))
    return where(log_odds > 0, -odds, odds) / (1 + odds)


@equation
def from_signed_tail(tail: float) -> float:
    return np.float64(tail) - np.floor(tail)


@equation
def logit_normal_interval(mean: Lanes, sd: Lanes, tails: Records) -> tuple[Lanes, Lanes]:
    """The narrowest interval of a probability with normal log-odds, for `from_signed_tail`.

    It chooses as `summarise` does, but needs no search, and so takes a trial in each lane.
    """
    lower = upper = spread(0)
    narrowest = spread(2)
    for split in range(len(tails)):
        low = _signed_tail(mean + tails[split, 0].score * sd)
        high = _signed_tail(mean + tails[split, 1].score * sd)
        spans_a_half = high * 1e20 * low < 0  # the factor keeps the product from underflowing
        width = high - low + where(spans_a_half, 1, 0)
        is_narrower = width < narrowest
        lower, upper = where(is_narrower, low, lower), where(is_narrower, high, upper)
        narrowest = min(width, narrowest)
    return lower, upper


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
    tails = np.empty(options.tails.shape, TAIL)
    summary = np.empty(SD + 1)
    fill_tails(options, independent, tails)
    summarise(draws, tails, False, False, summary)
    for statistic in range(len(summary)):
        out[statistic] = summary[statistic]
