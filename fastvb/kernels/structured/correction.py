"""From Gaussian paths to exact ones.

In a long run of one choice the state's posterior is skewed, which the filter's Gaussian cannot be.
Two paths are therefore spliced: at each trial take one or the other, by an exact Gibbs draw under
the true likelihood. Switching is likely only where they are close, so the choice is a two-state
Markov chain, and its cost does not grow with the length of the sequence.
"""

import math

from fastvb.kernels import kalman, signals
from fastvb.kernels.choices import odds_against, slope_range
from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.elementary import exp_unchecked
from fastvb.kernels.lanes import WIDTH, Array, Lanes, spread, total, where
from fastvb.kernels.layout import UNKNOWN
from fastvb.kernels.paths import add_moments, draw_path, transition
from fastvb.kernels.signals import has_signals
from fastvb.kernels.streams import uniform_lanes
from fastvb.kernels.structured.filtering import Filter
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
    filtered: Array,
    stream: Array,
    centre: Array,
    offset: Array,
    mirrored: bool,
    scratch: Array,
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
        x, d, chosen = centre[k], offset[k], track.data.choices[track.start + k - 1]
        signalled = has_signals(track, k - 1)
        if chosen != UNKNOWN or signalled:
            # The true likelihood over the Gaussian site that stood in for it.
            mean, variance = kalman.predict(before[0], before[1], retention, drift, noise)
            log_ratio = 2 * d * ((x - filtered[k, 0]) / filtered[k, 1] - (x - mean) / variance)
            if signalled:
                log_ratio += signals.log_likelihood(track, k - 1, x + d, d, centre[:0])[0]
                log_ratio -= signals.log_likelihood(track, k - 1, x - d, d, centre[:0])[0]
            if chosen != UNKNOWN:
                message *= (1 + odds_against(theta, chosen, x - d)) / (
                    1 + odds_against(theta, chosen, x + d)
                )
            message = min(max(message * _bounded_exp(log_ratio), 1 / _ODDS_LIMIT), _ODDS_LIMIT)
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


@kernel
def sweeps_needed(work: Filter, track: Track) -> int:
    """How many independent paths to splice in, from the typical skew of the logits."""
    filtered, skew = work.filtered, spread(0)
    for k in range(1, len(filtered)):
        skew += math.sqrt(abs(filtered[k, 2]) / math.sqrt(filtered[k, 1]))
    logits = total(skew * slope_range(track.local)) / (WIDTH * len(filtered))
    return (logits > (_SKEWED if len(filtered) > _SHORT else _SKEWED / 2)) + (logits > 3 * _SKEWED)


@kernel
def draw_paths(
    work: Filter, track: Track, sweeps: int, even: bool, stream: Array, paths: Array, scratch: Array
) -> None:
    """After `run_filter`, overwrite `paths` with antithetic pairs of posterior paths."""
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


@kernel
def add_filtered(work: Filter, trials: int, sums: Array) -> None:
    for k in range(trials):
        add_moments(work.filtered[k + 1, 0], work.filtered[k + 1, 1], sums, k)
