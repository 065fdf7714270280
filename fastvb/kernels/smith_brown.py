"""Smith and Brown's EM for two choices: P(correct) = logistic(logit(chance) + x), x a random walk.

`scores` is 1 for a correct trial, 0 for an error and UNKNOWN for a miss. `filtered` and `smoothed`
are (trials + 1, 2) of means and variances, the initial state first.
"""

import math

import numpy as np

from fastvb.kernels import kalman, layout, status, streams
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.intervals import logistic
from fastvb.kernels.lanes import WIDTH, Array, spread
from fastvb.kernels.layout import (
    INITIAL,
    MEAN,
    PRECISION,
    UNKNOWN,
    Options,
    Outputs,
    Priors,
    Sequences,
    as_index,
)
from fastvb.kernels.paths import draw_path, keep_draws, learning_trial
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.terms import Track

FIRST_VARIANCE = 0.25
TOLERANCE = 1e-8  # of the change in the step variance
MAX_ITERATIONS = 250_000  # a variance that tends to 0 does so slowly
_DIVERGED = 30.0  # a start beyond these log odds is running off to infinity
_NEWTON_STEPS = 200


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
        if abs(step) < 1e-7:
            break
    return mode, narrowed


@kernel
def expect(
    scores: Array, chance_logit: float, noise: float, filtered: Array, smoothed: Array
) -> float:
    """Filter from filtered[0], smooth, and return Σ E(x_k - x_{k-1})² from the second trial on.

    The means already in `filtered` are Newton's first guesses.
    """
    mean, variance, trials = filtered[0, 0], filtered[0, 1], len(scores)
    for k in range(trials):
        mean, variance = kalman.predict(mean, variance, 1.0, 0.0, noise)
        if scores[k] != UNKNOWN:
            mean, variance = observe(mean, variance, scores[k], chance_logit, filtered[k + 1, 0])
        filtered[k + 1, 0], filtered[k + 1, 1] = mean, variance
    smoothed[trials, 0], smoothed[trials, 1], squares = mean, variance, 0.0
    for k in range(trials - 1, 0, -1):
        offset, gain, rest = kalman.look_back(filtered[k, 0], filtered[k, 1], 1.0, 0.0, noise)
        step = mean - (offset + gain * mean)
        squares += step * step + (1 - gain) * (1 - gain) * variance + rest
        mean, variance = mean - step, gain * gain * variance + rest
        smoothed[k, 0], smoothed[k, 1] = mean, variance
    return squares


@kernel
def maximise(
    scores: Array, chance_logit: float, free: bool, filtered: Array, smoothed: Array
) -> tuple[float, int]:
    """The step variance and the iterations taken, leaving the start in filtered[0]."""
    noise, trials, iterations = FIRST_VARIANCE, len(scores), 0
    for k in range(len(filtered)):
        filtered[k, 0], filtered[k, 1] = 0.0, noise
    while iterations < MAX_ITERATIONS:
        iterations += 1
        before, squares = noise, expect(scores, chance_logit, noise, filtered, smoothed)
        first, variance = smoothed[1, 0], smoothed[1, 1]
        if free:
            noise = (squares + variance) / trials
            filtered[0, 0], filtered[0, 1] = first, variance
        else:
            filtered[0, 1] = noise = (squares + first * first + variance) / (trials + 1)
        if not abs(noise - before) >= TOLERANCE or abs(first) > _DIVERGED:
            break
    return noise, iterations


@routine
def fit_smith_brown(
    index: int, data: Sequences, priors: Priors, options: Options, out: Outputs
) -> None:
    """The start is free unless the priors fix the initial state. Choice 1 is correct by default."""
    start, stop = data.offsets[index], data.offsets[index + 1]
    choices, trials, prior = data.choices[start:stop], stop - start, priors.table[0]
    correct = 1 if data.correct[index] == UNKNOWN else as_index(data.correct[index])
    scores, end, right, wrong = np.empty(trials, np.int8), 0, 0, 0
    for k in range(trials):
        scores[k] = UNKNOWN if choices[k] == UNKNOWN else int(choices[k] == correct)
        end = end if choices[k] == UNKNOWN else k + 1
        right, wrong = right + (scores[k] == 1), wrong + (scores[k] == 0)
    filtered, smoothed = np.empty((trials + 1, 2)), np.empty((trials + 1, 2))
    logit, asked_free = options.chance_logit, prior[INITIAL, layout.PRIOR_SD] > 0

    # Trailing misses say nothing, so they are left out: a forecast then changes no estimate.
    noise, iterations = math.exp(-prior[PRECISION, layout.PRIOR_MEAN]), 0
    free, code = asked_free and right > 0 and wrong > 0, status.NO_DATA
    filtered[0, 0], filtered[0, 1] = 0.0, noise
    while end:
        noise, iterations = maximise(scores[:end], logit, free, filtered, smoothed)
        settled = iterations < MAX_ITERATIONS and abs(smoothed[1, 0]) <= _DIVERGED
        if settled or not free:
            fell_back = status.STARTED_AT_CHANCE if free != asked_free else status.OK
            code = fell_back if settled else status.NOT_CONVERGED
            break
        free = False
    expect(scores, logit, noise, filtered, smoothed)

    state = out.state[:, start:stop]
    for k in range(trials):
        mean, sd = smoothed[k + 1, 0], math.sqrt(smoothed[k + 1, 1])
        state[MEAN, k], state[layout.SD, k] = mean, sd
        state[layout.LOWER, k] = mean + options.tails[0, 0] * sd
        state[layout.UPPER, k] = mean + options.tails[0, 1] * sd
        state[layout.FILTERED_MEAN, k] = filtered[k + 1, 0]
        state[layout.FILTERED_SD, k] = math.sqrt(filtered[k + 1, 1])
        state[layout.ABOVE_CHANCE, k] = math.erfc(-mean / (sd * math.sqrt(2.0))) / 2
    out.quantities[MEAN, index, PRECISION] = 1 / noise
    out.quantities[MEAN, index, INITIAL] = filtered[0, 0]
    out.scores[layout.ITERATIONS, index] = iterations
    out.scores[layout.LEARNING_TRIAL, index] = learning_trial(choices, state[layout.ABOVE_CHANCE])
    out.status[index] = code if math.isfinite(noise) else status.FAILED

    if out.drawn.shape[1]:  # paths, given the estimated variance
        stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
        theta = new_lanes(1, len(prior))[0]
        moments, paths = new_lanes(trials + 1, 2), new_lanes(2, trials + 1)
        for row in range(len(theta)):
            is_one = row == layout.RETENTION or row == layout.slope_of(correct)
            theta[row] = spread(1.0 if is_one else 0.0)
        theta[PRECISION], theta[layout.intercept_of(correct)] = spread(1 / noise), spread(logit)
        for k in range(trials + 1):
            moments[k, 0], moments[k, 1] = spread(filtered[k, 0]), spread(filtered[k, 1])
        track = Track(data, start, stop, correct, theta, theta)
        for first in range(0, out.drawn.shape[1], WIDTH):
            draw_path(track, moments, stream, False, paths[0], paths[1])
            for k in range(trials + 1):
                paths[0, k] += paths[1, k]
            keep_draws(track, paths[0], first, index, out)
