"""Drawing state paths from filtered moments, and what is read off whole paths.

`theta` is a parameter vector of Lanes, `filtered` is Lanes (trials + 1, 2) of means and variances,
and a path is Lanes ((trials + 1) × states).
"""

import math

from fastvb.kernels import kalman
from fastvb.kernels.buffers import UNKNOWN, Outputs
from fastvb.kernels.observations.softmax import odds_against
from fastvb.kernels.simd.aliases import Codes, Floats, LaneArray, Lanes, Singles, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import log
from fastvb.kernels.simd.lanes import WIDTH, lane, spread, total, where
from fastvb.kernels.simd.streams import normal_lanes
from fastvb.kernels.terms import Track, at_state, at_trial
from fastvb.kernels.vector_layout import DRIFT, INITIAL, PRECISION, RETENTION

# An explosive state stops growing at this square, far past saturation but within float32.
_FROZEN = 1e20


@equation
def transition(theta: LaneArray, mean: Lanes, variance: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(retention, drift, noise) for the step that leaves a state with these moments."""
    retention = theta[RETENTION]
    frozen = mean * mean + variance > _FROZEN
    retention = where(frozen, min(max(retention, -1), 1), retention)
    return retention, theta[DRIFT], 1 / theta[PRECISION]


@equation
def _evened(deviation: Lanes, variance: Lanes) -> Lanes:
    """The lanes' deviations, scaled to their known mean square."""
    square = total(deviation * deviation / (variance + 1e-30)) + 1e-30
    return deviation * math.sqrt((WIDTH + 0.5) / square)


@kernel
def draw_path(
    track: Track,
    filtered: LaneArray,
    stream: Stream,
    even: bool,
    centre: LaneArray,
    offset: LaneArray,
) -> None:
    """Overwrite `centre` with the smoothed mean, and `offset` with a draw less that mean.

    `even` paths give steadier intervals for each trial, but are a little too rough as whole draws.
    """
    last = len(filtered) - 1
    mean = filtered[last, 0]
    smoothed = filtered[last, 1]
    deviation = math.sqrt(smoothed) * normal_lanes(stream)
    centre[last] = mean
    offset[last] = _evened(deviation, smoothed) if even else deviation
    for k in range(last - 1, -1, -1):
        moments = filtered[k, 0], filtered[k, 1]
        at_trial(track, k)
        retention, drift, noise = transition(track.local, moments[0], moments[1])
        base, gain, variance = kalman.look_back(moments[0], moments[1], retention, drift, noise)
        mean = base + gain * mean
        smoothed = variance + gain * gain * smoothed
        deviation = gain * deviation + math.sqrt(variance) * normal_lanes(stream)
        centre[k] = mean
        offset[k] = _evened(deviation, smoothed) if even else deviation


@kernel
def draw_whole_path(
    track: Track, filtered: LaneArray, stream: Stream, path: LaneArray, scratch: LaneArray
) -> None:
    """Overwrite `path` with an independent draw in each lane."""
    draw_path(track, filtered, stream, False, path, scratch)
    for k in range(len(filtered)):
        path[k] += scratch[k]


@kernel
def crossing_trial(track: Track, path: LaneArray, chance_logit: float, above: Floats) -> Lanes:
    """The first trial from which P(correct) stays above chance. Adds such lanes up in `above`."""
    crossing = spread(1)
    odds_at_chance = math.exp(-chance_logit)
    for k in range(track.stop - track.start):
        is_above = (
            odds_against(track.local, track.correct, at_state(track, k, path)) < odds_at_chance
        )
        crossing = where(is_above, crossing, k + 2)
        if len(above):
            above[k] += total(where(is_above, 1, 0))
    return crossing


@equation
def add_moments(mean: Lanes, variance: Lanes, sums: Floats, column: int) -> None:
    """Add the first and second moments of the lanes' mixture to a column of `sums`."""
    centre = total(mean) / WIDTH
    sums[0, column] += centre
    sums[1, column] += centre * centre + total((mean - centre) * (mean - centre) + variance) / WIDTH


@kernel
def learning_trial(choices: Codes, above_chance: Singles, certainty: float) -> int:
    """The first trial, from 1, from which `above_chance` holds to the last observed one; or -1."""
    k = len(choices)
    while k > 0 and choices[k - 1] == UNKNOWN:
        k -= 1
    end = k
    while k > 0 and above_chance[k - 1] >= certainty:
        k -= 1
    return k + 1 if k < end else -1


@equation
def _choices_log_likelihood(track: Track, path: LaneArray) -> Lanes:
    summed = spread(0)
    for k in range(track.stop - track.start):
        chosen = track.data.choices[track.start + k]
        if chosen != UNKNOWN:
            summed -= log(1 + odds_against(track.local, chosen, at_state(track, k, path)))
    return summed


@kernel
def keep_draws(track: Track, path: LaneArray, first: int, index: int, out: Outputs) -> None:
    """Store a vector of joint draws, from number `first` on, with the choices' log-likelihoods."""
    log_likelihood = _choices_log_likelihood(track, path)
    count = min(WIDTH, out.drawn_parameters.shape[1] - first)
    for j in range(count):
        drawn = out.drawn_parameters[index, first + j]
        for row in range(len(track.theta)):
            drawn[row] = lane(track.theta[row], j)
        drawn[INITIAL] = lane(path[0], j)
        out.drawn_log_likelihood[index, first + j] = lane(log_likelihood, j)
    if len(out.drawn_state):
        size = len(track.data.states)
        for i in range(len(path) - size):
            for j in range(count):
                out.drawn_state[track.start * size + i, first + j] = lane(path[size + i], j)
