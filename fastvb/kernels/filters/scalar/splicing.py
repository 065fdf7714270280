"""From Gaussian paths to exact ones.

In a long run of one choice the state's posterior is skewed, which the filter's Gaussian cannot be.
Two paths are therefore spliced: at each trial take one or the other, by an exact Gibbs draw under
the true likelihood. Switching is likely only where they are close, so the choice is a two-state
Markov chain, and its cost does not grow with the length of the sequence.
"""

import math

from fastvb.kernels import kalman
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.scalar.three_moments import ScalarFilter
from fastvb.kernels.observations.softmax import slope_range
from fastvb.kernels.observations.trial import is_observed, likelihood_ratio
from fastvb.kernels.paths import draw_path, transition
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import exp_unchecked
from fastvb.kernels.simd.lanes import WIDTH, spread, total, where
from fastvb.kernels.simd.streams import uniform_lanes
from fastvb.kernels.terms import Track, at_trial

# Products of three such odds stay within float32.
_LOG_ODDS_LIMIT, _ODDS_LIMIT = 25.0, 7e10
_SHORT = 100  # trials; a sequence this cheap gets the extra paths sooner
_SKEWED = 3.2  # sd × sqrt(skewness), in logits; below it the mirrored splice is enough


@equation
def _bounded_exp(log_odds: Lanes) -> Lanes:
    return exp_unchecked(min(max(log_odds, -_LOG_ODDS_LIMIT), _LOG_ODDS_LIMIT))


@kernel
def splice(
    track: Track,
    filtered: LaneArray,
    stream: Stream,
    centre: LaneArray,
    offset: LaneArray,
    mirrored: bool,
    scratch: LaneArray,
) -> None:
    """Choose between centre ± offset at each trial. Overwrites `centre` with the chosen path.

    If `mirrored`, the two are one Gaussian path and its reflection in the smoothed mean, and
    `offset` is overwritten with a second, antithetic choice. Otherwise they are independent paths.
    """
    theta, last = track.local, track.stop - track.start
    odds_of_plus, odds_of_switch = scratch[0], scratch[1]
    message, strength = spread(1), -2.0 if mirrored else -4.0
    for k in range(last, 0, -1):
        before = filtered[k - 1, 0], filtered[k - 1, 1]
        at_trial(track, k - 1)
        retention, drift, noise = transition(theta, before[0], before[1])
        x, d = centre[k], offset[k]
        if is_observed(track, k - 1):
            # The true likelihood over the Gaussian site that stood in for it.
            mean, variance = kalman.predict(before[0], before[1], retention, drift, noise)
            ratio, log_ratio = likelihood_ratio(track, k - 1, x + d, x - d)
            log_ratio += 2 * d * ((x - filtered[k, 0]) / filtered[k, 1] - (x - mean) / variance)
            message *= ratio * _bounded_exp(log_ratio)
            message = min(max(message, 1 / _ODDS_LIMIT), _ODDS_LIMIT)
        switch = _bounded_exp(strength * retention / noise * d * offset[k - 1])
        odds_of_plus[k], odds_of_switch[k] = message, switch
        message = (message + switch) / (1 + switch * message)
    odds_of_plus[0], odds_of_switch[0] = message, spread(1)
    first, second = spread(1), spread(1)
    for k in range(last + 1):
        u, odds, switch = uniform_lanes(stream), odds_of_plus[k], odds_of_switch[k]
        first = _next_side(first, odds, switch, u)
        second = _next_side(second, odds, switch, 1 - u)
        centre[k], offset[k] = centre[k] + first * offset[k], centre[k] + second * offset[k]


@equation
def _next_side(side: Lanes, odds: Lanes, switch: Lanes, u: Lanes) -> Lanes:
    plus, minus = odds * where(side > 0, 1, switch), where(side > 0, switch, 1)
    return where(u * (plus + minus) < plus, 1, -1)


@interface.care_needed.register(ScalarFilter)
@kernel
def _sweeps_needed(work: ScalarFilter, track: Track) -> int:
    """How many independent paths to splice in, from the typical skew of the logits."""
    filtered, skew = work.filtered, spread(0)
    for k in range(1, len(filtered)):
        skew += math.sqrt(abs(filtered[k, 2]) / math.sqrt(filtered[k, 1]))
    logits = total(skew * slope_range(track.local)) / (WIDTH * len(filtered))
    return (logits > (_SKEWED if len(filtered) > _SHORT else _SKEWED / 2)) + (logits > 3 * _SKEWED)


@interface.smooth.register(ScalarFilter)
@kernel
def _smooth(
    work: ScalarFilter, track: Track, sweeps: int, even: bool, stream: Stream, paths: LaneArray
) -> None:
    scratch = work.splices
    for first in range(0, len(paths), 2):
        for sweep in range(1 + 2 * sweeps):
            path, centre, offset = paths[first + sweep % 2], scratch[2], scratch[3]
            if sweep == 0:
                centre, offset = path, paths[first + 1]
            draw_path(track, work.filtered, stream, even, centre, offset)
            for k in range(len(path) if sweep else 0):
                offset[k] = (centre[k] + offset[k] - path[k]) * 0.5
                path[k] += offset[k]
            splice(track, work.filtered, stream, path, offset, sweep == 0, scratch)
