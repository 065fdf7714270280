"""Smith and Brown's EM for two choices: P(correct) = logistic(logit(chance) + x), x a random walk.

`scores` is 1 for a correct trial, 0 for an error and UNKNOWN for a miss. `filtered` and `smoothed`
are (trials + 1, 2) of means and variances, the initial state first.
"""

import math

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.buffers import (
    LOWER,
    MEAN,
    SD,
    UNKNOWN,
    UPPER,
    Options,
    Outputs,
    Sequences,
    sequence_at,
)
from fastvb.kernels.observations.normal_tail import normal_cdf
from fastvb.kernels.paths import draw_whole_path, keep_draws, learning_trial
from fastvb.kernels.prior_families import Priors
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Codes, Floats, LaneArray
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import logistic
from fastvb.kernels.simd.lanes import WIDTH, spread
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import INITIAL, PRECISION, RETENTION, intercept_of, slope_of
from fastvb.status import Status

FIRST_VARIANCE = 0.25
TOLERANCE = 1e-8  # of the change in the step variance
MAX_ITERATIONS = 250_000  # a variance that tends to 0 does so slowly
_DIVERGED = 30.0  # a start beyond these log odds is running off to infinity
_NEWTON_STEPS = 200  # of at most one logit each
_NEWTON_TOLERANCE = 1e-7  # in logits; convergence is quadratic, so the error left is its square


@equation
def observe(
    mean: float, variance: float, score: int, chance_logit: float, mode: float
) -> tuple[float, float]:
    """The posterior's mode and its variance there, by Newton's method from `mode`."""
    narrowed = variance
    for _ in range(_NEWTON_STEPS):
        p = logistic(chance_logit + mode)
        curvature = p * (1 - p)
        target, narrowed = kalman.update(mean, variance, score - p + curvature * mode, curvature)
        step = target - mode
        mode += min(max(step, -1.0), 1.0)  # full steps can cycle when the variance is large
        if abs(step) < _NEWTON_TOLERANCE:
            break
    return mode, narrowed


@kernel
def expect(
    scores: Codes, chance_logit: float, noise: float, filtered: Floats, smoothed: Floats
) -> float:
    """Filter from filtered[0], smooth, and return Σ E(x_k - x_{k-1})² from the second trial on.

    The means already in `filtered` are Newton's first guesses.
    """
    trials = len(scores)
    mean, variance = filtered[0, 0], filtered[0, 1]
    for k in range(trials):
        mean, variance = kalman.predict(mean, variance, 1.0, 0.0, noise)
        if scores[k] != UNKNOWN:
            mean, variance = observe(mean, variance, scores[k], chance_logit, filtered[k + 1, 0])
        filtered[k + 1, 0], filtered[k + 1, 1] = mean, variance
    smoothed[trials, 0], smoothed[trials, 1] = mean, variance
    squares = 0.0
    for k in range(trials - 1, 0, -1):
        offset, gain, rest = kalman.look_back(filtered[k, 0], filtered[k, 1], 1.0, 0.0, noise)
        step = mean - (offset + gain * mean)
        squares += step * step + (1 - gain) * (1 - gain) * variance + rest
        mean, variance = mean - step, gain * gain * variance + rest
        smoothed[k, 0], smoothed[k, 1] = mean, variance
    return squares


@kernel
def maximise(
    scores: Codes, chance_logit: float, free: bool, filtered: Floats, smoothed: Floats
) -> tuple[float, int]:
    """The step variance and the iterations taken, leaving the start in filtered[0]."""
    trials = len(scores)
    noise = FIRST_VARIANCE
    for k in range(len(filtered)):
        filtered[k, 0], filtered[k, 1] = 0.0, noise
    iterations = 0
    while iterations < MAX_ITERATIONS:
        iterations += 1
        before = noise
        squares = expect(scores, chance_logit, noise, filtered, smoothed)
        first = smoothed[1, 0]
        variance = smoothed[1, 1]
        if free:
            noise = (squares + variance) / trials
            filtered[0, 0], filtered[0, 1] = first, variance
        else:
            filtered[0, 1] = noise = (squares + first * first + variance) / (trials + 1)
        if not abs(noise - before) >= TOLERANCE or abs(first) > _DIVERGED:
            break
    return noise, iterations


@kernel
def _score(choices: Codes, correct: int, scores: Codes) -> tuple[int, bool]:
    """Fill `scores`. Returns the trials up to the last observed one, and if both scores occur."""
    end = 0
    any_right = any_wrong = False
    for k in range(len(choices)):
        scores[k] = UNKNOWN
        if choices[k] != UNKNOWN:
            scores[k] = 1 if choices[k] == correct else 0
            any_right |= choices[k] == correct
            any_wrong |= choices[k] != correct
            end = k + 1
    return end, any_right and any_wrong


@kernel
def _estimate(
    scores: Codes, chance_logit: float, free: bool, filtered: Floats, smoothed: Floats
) -> tuple[float, int, int]:
    """`maximise`, again from chance if a free start fails. Adds the status to its results."""
    status = Status.OK
    while True:
        noise, iterations = maximise(scores, chance_logit, free, filtered, smoothed)
        if iterations < MAX_ITERATIONS and abs(smoothed[1, 0]) <= _DIVERGED:
            return noise, iterations, status
        if not free:
            return noise, iterations, Status.NOT_CONVERGED
        free = False
        status = Status.STARTED_AT_CHANCE


@kernel
def _report_trials(
    filtered: Floats, smoothed: Floats, options: Options, start: int, out: Outputs
) -> None:
    for k in range(len(smoothed) - 1):
        row = start + k
        mean, sd = smoothed[k + 1, 0], math.sqrt(smoothed[k + 1, 1])
        out.state[MEAN, row], out.state[SD, row] = mean, sd
        out.state[LOWER, row] = mean + options.tails[0, 0].score * sd
        out.state[UPPER, row] = mean + options.tails[0, 1].score * sd
        out.filtered_mean[row] = filtered[k + 1, 0]
        out.filtered_sd[row] = math.sqrt(filtered[k + 1, 1])
        out.above_chance[row] = normal_cdf(mean / sd)


@kernel
def _as_parameters(correct: int, chance_logit: float, noise: float, theta: LaneArray) -> None:
    """Overwrite `theta` with this model, as a case of the softmax one."""
    for row in range(len(theta)):
        theta[row] = spread(0)
    theta[PRECISION] = spread(1 / noise)
    theta[RETENTION] = spread(1)
    theta[slope_of(correct)] = spread(1)
    theta[intercept_of(correct)] = spread(chance_logit)


@routine
def _keep_paths(track: Track, filtered: Floats, index: int, out: Outputs) -> None:
    """Draws of the path, given the estimated variance."""
    stream = streams.open_stream(track.data.seed, track.data.first + index, streams.DRAWING)
    moments = new_lanes(len(filtered), 2)
    for k in range(len(filtered)):
        moments[k, 0], moments[k, 1] = spread(filtered[k, 0]), spread(filtered[k, 1])
    paths = new_lanes(2, len(filtered))
    for first in range(0, out.drawn_parameters.shape[1], WIDTH):
        draw_whole_path(track, moments, stream, paths[0], paths[1])
        keep_draws(track, paths[0], first, index, out)


@routine
def fit_smith_brown(
    index: int, data: Sequences, priors: Priors, options: Options, out: Outputs
) -> None:
    """The start is free unless the priors fix the initial state. Choice 1 is correct by default."""
    start, stop, correct = sequence_at(data, index)
    if correct == UNKNOWN:
        correct = 1
    choices = data.choices[start:stop]
    scores = np.empty(len(choices), np.int8)
    end, is_mixed = _score(choices, correct, scores)
    filtered = np.empty((len(choices) + 1, 2))
    smoothed = np.empty((len(choices) + 1, 2))

    if end:
        # Trailing misses say nothing, so they are left out: a forecast then changes no estimate.
        wants_free = priors.table[INITIAL].sd > 0
        noise, iterations, status = _estimate(
            scores[:end], options.chance_logit, wants_free and is_mixed, filtered, smoothed
        )
        if status == Status.OK and wants_free and not is_mixed:
            status = Status.STARTED_AT_CHANCE
    else:
        noise = math.exp(-priors.table[PRECISION].mean)
        iterations = 0
        status = Status.NO_DATA
        filtered[0, 0], filtered[0, 1] = 0.0, noise
    expect(scores, options.chance_logit, noise, filtered, smoothed)

    _report_trials(filtered, smoothed, options, start, out)
    out.parameters[MEAN, index, PRECISION] = 1 / noise
    out.parameters[MEAN, index, INITIAL] = filtered[0, 0]
    out.iterations[index] = iterations
    above = out.above_chance[start:stop]
    out.learning_trial[index] = learning_trial(choices, above, options.certainty)
    out.status[index] = status if math.isfinite(noise) else Status.FAILED
    if out.drawn_parameters.shape[1]:
        theta = new_lanes(1, len(priors.table))[0]
        _as_parameters(correct, options.chance_logit, noise, theta)
        _keep_paths(Track(data, start, stop, correct, theta, theta), filtered, index, out)
