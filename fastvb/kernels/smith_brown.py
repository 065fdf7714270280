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
    as_index,
)
from fastvb.kernels.parameters import INITIAL, PRECISION, RETENTION, intercept_of, slope_of
from fastvb.kernels.paths import draw_path, keep_draws, learning_trial
from fastvb.kernels.priors import Priors
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.arrays import Codes, Floats
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import logistic
from fastvb.kernels.simd.lanes import WIDTH, spread
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track
from fastvb.status import Status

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
    scores: Codes, chance_logit: float, noise: float, filtered: Floats, smoothed: Floats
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
    scores: Codes, chance_logit: float, free: bool, filtered: Floats, smoothed: Floats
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
    choices, trials, prior = data.choices[start:stop], stop - start, priors.table
    correct = 1 if data.correct[index] == UNKNOWN else as_index(data.correct[index])
    scores, end, right, wrong = np.empty(trials, np.int8), 0, 0, 0
    for k in range(trials):
        scores[k] = UNKNOWN if choices[k] == UNKNOWN else int(choices[k] == correct)
        end = end if choices[k] == UNKNOWN else k + 1
        right, wrong = right + (scores[k] == 1), wrong + (scores[k] == 0)
    filtered, smoothed = np.empty((trials + 1, 2)), np.empty((trials + 1, 2))
    logit, asked_free = options.chance_logit, prior[INITIAL].sd > 0

    # Trailing misses say nothing, so they are left out: a forecast then changes no estimate.
    noise, iterations = math.exp(-prior[PRECISION].mean), 0
    free, code = asked_free and right > 0 and wrong > 0, Status.NO_DATA
    filtered[0, 0], filtered[0, 1] = 0.0, noise
    while end:
        noise, iterations = maximise(scores[:end], logit, free, filtered, smoothed)
        settled = iterations < MAX_ITERATIONS and abs(smoothed[1, 0]) <= _DIVERGED
        if settled or not free:
            fell_back = Status.STARTED_AT_CHANCE if free != asked_free else Status.OK
            code = fell_back if settled else Status.NOT_CONVERGED
            break
        free = False
    expect(scores, logit, noise, filtered, smoothed)

    state = out.state[:, start:stop]
    for k in range(trials):
        mean, sd = smoothed[k + 1, 0], math.sqrt(smoothed[k + 1, 1])
        state[MEAN, k], state[SD, k] = mean, sd
        state[LOWER, k] = mean + options.tails[0, 0].score * sd
        state[UPPER, k] = mean + options.tails[0, 1].score * sd
        out.filtered_mean[start + k] = filtered[k + 1, 0]
        out.filtered_sd[start + k] = math.sqrt(filtered[k + 1, 1])
        out.above_chance[start + k] = math.erfc(-mean / (sd * math.sqrt(2.0))) / 2
    out.parameters[MEAN, index, PRECISION] = 1 / noise
    out.parameters[MEAN, index, INITIAL] = filtered[0, 0]
    out.iterations[index] = iterations
    out.learning_trial[index] = learning_trial(
        choices, out.above_chance[start:stop], options.certainty
    )
    out.status[index] = code if math.isfinite(noise) else Status.FAILED

    if out.drawn_parameters.shape[1]:  # paths, given the estimated variance
        stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
        theta = new_lanes(1, len(prior))[0]
        moments, paths = new_lanes(trials + 1, 2), new_lanes(2, trials + 1)
        for row in range(len(theta)):
            is_one = row == RETENTION or row == slope_of(correct)
            theta[row] = spread(1.0 if is_one else 0.0)
        theta[PRECISION], theta[intercept_of(correct)] = spread(1 / noise), spread(logit)
        for k in range(trials + 1):
            moments[k, 0], moments[k, 1] = spread(filtered[k, 0]), spread(filtered[k, 1])
        track = Track(data, start, stop, correct, theta, theta)
        for first in range(0, out.drawn_parameters.shape[1], WIDTH):
            draw_path(track, moments, stream, False, paths[0], paths[1])
            for k in range(trials + 1):
                paths[0, k] += paths[1, k]
            keep_draws(track, paths[0], first, index, out)
