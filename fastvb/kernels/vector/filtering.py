"""The Kalman filter for a vector state, for a parameter set in each lane.

A choice sees the state only through the logits. Their normal prediction is averaged over by
cubature, which gives the choice's probability Z, and g and W, the gradient and minus the Hessian of
log Z in their mean. With H the loadings, the mean then moves by P H' g and P loses P H' W H P.
"""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.choices import rival
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.dynamics import INITIAL_MEAN, INITIAL_SD, drift_of
from fastvb.kernels.elementary import add_exactly, log
from fastvb.kernels.lanes import Array, Lanes, spread
from fastvb.kernels.layout import (
    PRECISION,
    UNKNOWN,
    Sequences,
    as_index,
    choice_count,
    intercept_of,
)
from fastvb.kernels.scratch import new_lanes, new_matrices
from fastvb.kernels.terms import SOURCE, Track, at_trial, begin, loaded_choice, term_value
from fastvb.kernels.vector.matrices import clear, factorise, lower, mirror
from fastvb.kernels.vector.tilting import BELIEF, CURVATURE, FACTOR, ROWS, tilt
from fastvb.kernels.vector.transition import (
    Transition,
    add_noise,
    gather,
    new_transition,
    transform,
)

# Rows of `VectorFilter.square`. A belief is a covariance with the mean as one more row.
MIXED, AHEAD, NOW, SPARE, ON_NOW, ON_AHEAD = range(6)


class VectorFilter(NamedTuple):
    data: Sequences
    transition: Transition  # of the last run
    filtered: Array  # Lanes (trials + 1, states + 1, states): beliefs
    futures: Array  # likewise, for `paths`
    updates: Array  # Lanes (trials + 1, rivals, 2 states + 1): W H P, W H and g, side by side
    square: Array  # Lanes (6, states + 1, states)
    logits: Array  # Lanes (ROWS, rivals + 1, rivals): see `tilting`
    cross: Array  # Lanes (rivals, states): H P
    loadings: Array  # float32 (rivals, states): H
    locals: Array  # Lanes (2, core parameters)


@routine
def new_filter(data: Sequences, prior: Array, longest: int) -> VectorFilter:
    size, core = len(data.wiring), len(prior) - data.extras
    rivals = choice_count(prior[:core]) - 1
    return VectorFilter(
        data,
        new_transition(data.wiring),
        new_matrices(longest + 1, size + 1, size),
        new_matrices(longest + 1, size + 1, size),
        new_matrices(longest + 1, rivals, 2 * size + 1),
        new_matrices(6, size + 1, size),
        new_matrices(ROWS, rivals + 1, rivals),
        new_matrices(1, rivals, size)[0],
        np.empty((rivals, size), np.float32),
        new_lanes(2, core),
    )


@equation
def predict(work: VectorFilter, track: Track, belief: Array, ahead: Array) -> None:
    """After `at_trial`, ahead = the next state's mean, and its covariance's lower triangle."""
    step, size = work.transition, len(belief) - 1
    transform(step.forward, step.coupled, belief, work.square[SPARE], ahead)
    add_noise(step.noise, step.coupled, track.local[PRECISION], ahead)
    for i in range(size):
        ahead[size, i] += drift_of(track, i)


@equation
def load(track: Track, k: int, chosen: int, out: Array) -> None:
    """out = H on trial k: how the states move each rival's logit, less the chosen one's."""
    loadings, (rivals, size) = track.data.loadings, out.shape
    for r in range(rivals):
        for i in range(size):
            out[r, i] = 0
    for t in range(len(loadings)):
        choice, value = loaded_choice(track, loadings[t]), term_value(track, loadings[t], k)
        for r in range(rivals):
            out[r, loadings[t, SOURCE]] += value * (
                (rival(chosen, r) == choice) - (chosen == choice)
            )


@kernel
def _project(
    loadings: Array, ahead: Array, local: Array, chosen: int, cross: Array, out: Array
) -> None:
    """out = the logits' belief, and cross = H P."""
    rivals, size = loadings.shape
    for r in range(rivals):
        mean = local[intercept_of(rival(chosen, r))] - local[intercept_of(chosen)]
        for i in range(size):
            cross[r, i] = spread(0)
        for j in range(size):
            if loadings[r, j]:
                mean += loadings[r, j] * ahead[size, j]
                for i in range(size):
                    cross[r, i] += loadings[r, j] * ahead[lower(i, j)]
        out[rivals, r] = mean
        for s in range(r + 1):
            summed = spread(0)
            for j in range(size):
                summed += loadings[s, j] * cross[r, j]
            out[r, s] = summed


@equation
def observe(work: VectorFilter, track: Track, k: int, chosen: int, ahead: Array) -> Lanes:
    """Z for a choice on trial k, after `predict`. Leaves W and -g in logits[CURVATURE]."""
    logits = work.logits
    load(track, k, chosen, work.loadings)
    _project(work.loadings, ahead, track.local, chosen, work.cross, logits[BELIEF])
    factorise(logits[BELIEF], logits[FACTOR][:-1])
    return tilt(track.data.points, k, logits)


@kernel
def weigh(curvature: Array, loadings: Array, cross: Array, update: Array) -> None:
    """After `observe`, fill a trial's row of `VectorFilter.updates`."""
    rivals, size = loadings.shape
    for r in range(rivals):
        for i in range(size):
            gain, weighted = spread(0), spread(0)
            for s in range(rivals):
                gain += curvature[r, s] * cross[s, i]
                weighted += curvature[r, s] * loadings[s, i]
            update[r, i], update[r, size + i] = gain, weighted
        update[r, 2 * size] = -curvature[rivals, r]


@kernel
def _condition(update: Array, cross: Array, belief: Array) -> None:
    """Turn a prediction into the belief after a choice, with both triangles filled."""
    rivals, size = cross.shape
    for r in range(rivals):
        for i in range(size):
            belief[size, i] += cross[r, i] * update[r, 2 * size]
            gain = update[r, i]
            for j in range(i + 1):
                belief[i, j] -= gain * cross[r, j]
    mirror(belief)


@kernel
def run_filter(work: VectorFilter, theta: Array, index: int, trials: int, keep: bool) -> Lanes:
    """log P(a sequence's first `trials` choices | theta). If `keep`, each trial's work is kept."""
    data, size, start = work.data, len(work.data.wiring), work.data.offsets[index]
    track = Track(data, start, start + trials, as_index(data.correct[index]), theta, work.locals[0])
    belief, summed, lost = work.filtered[0], spread(0), spread(0)
    begin(theta, track.local)
    gather(data.wiring, theta, work.transition)
    clear(belief)
    for i in range(size):
        belief[size, i] = spread(data.reporting[i, INITIAL_MEAN])
        belief[i, i] = spread(data.reporting[i, INITIAL_SD] * data.reporting[i, INITIAL_SD])
    for k in range(trials):
        ahead, update = work.filtered[(k + 1) * keep], work.updates[k * keep]
        at_trial(track, k)
        predict(work, track, belief, ahead)
        belief, chosen = ahead, as_index(data.choices[start + k])
        if chosen == UNKNOWN:
            mirror(belief)
            continue
        summed, lost = add_exactly(summed, lost, log(observe(work, track, k, chosen, belief)))
        weigh(work.logits[CURVATURE], work.loadings, work.cross, update)
        _condition(update, work.cross, belief)
    return summed + (belief[size, 0] - belief[size, 0])  # NaN, if the state overflowed


@kernel
def predict_choices(work: VectorFilter, track: Track, k: int, out: Array) -> None:
    """After `run_filter`, overwrite `out` with trial k's probabilities, given earlier trials."""
    at_trial(track, k)
    predict(work, track, work.filtered[k], work.square[AHEAD])
    for choice in range(len(out)):
        out[choice] = observe(work, track, k, choice, work.square[AHEAD])
