"""The Kalman filter for a vector state, for a parameter set in each lane.

A choice sees the state only through the logits. Their normal prediction is averaged over by
cubature, which gives the choice's probability Z, and g and W, the gradient and minus the Hessian of
log Z in their mean. With H the loadings, the mean then moves by P H' g and P loses P H' W H P.
"""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, Sequences
from fastvb.kernels.dynamics import drift_of
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.matrices import clear, lower, mirror
from fastvb.kernels.filters.vector.tilting import BELIEF, CURVATURE, FACTOR, ROWS, tilt
from fastvb.kernels.filters.vector.transition import (
    Transition,
    add_noise,
    gather,
    new_transition,
    transform,
)
from fastvb.kernels.observations.choices import rival
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.parameters import PRECISION, SLOPES, intercept_of
from fastvb.kernels.simd.algebra import cholesky_of_lanes
from fastvb.kernels.simd.arrays import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_lanes, new_matrices
from fastvb.kernels.terms import Track, loaded_choice, term_value

# Rows of `VectorFilter.square`. A belief is a covariance with the mean as one more row.
MIXED, AHEAD, NOW, SPARE, ON_NOW, ON_AHEAD = range(6)


class VectorSequences(Sequences):
    """Data for this filter."""


class VectorFilter(NamedTuple):
    data: Sequences
    transition: Transition  # of the last run
    filtered: LaneArray  # Lanes (trials + 1, states + 1, states): beliefs
    futures: LaneArray  # likewise, for `paths`
    updates: LaneArray  # Lanes (trials + 1, rivals, 2 states + 1): W H P, W H and g, side by side
    square: LaneArray  # Lanes (6, states + 1, states)
    logits: LaneArray  # Lanes (ROWS, rivals + 1, rivals): see `tilting`
    cross: LaneArray  # Lanes (rivals, states): H P
    loadings: LaneArray  # float32 (rivals, states): H
    locals: LaneArray  # Lanes (2, core parameters)


@interface.new_filter.register(VectorSequences)
@routine
def _new_filter(data: Sequences, longest: int) -> VectorFilter:
    size, core = len(data.states), data.core
    rivals = (core - SLOPES) // 2 - 1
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
def predict(work: VectorFilter, track: Track, belief: LaneArray, ahead: LaneArray) -> None:
    """After `at_trial`, ahead = the next state's mean, and its covariance's lower triangle."""
    step, size = work.transition, len(belief) - 1
    transform(step.forward, step.coupled, belief, work.square[SPARE], ahead)
    add_noise(step.noise, step.coupled, track.local[PRECISION], ahead)
    for i in range(size):
        ahead[size, i] += drift_of(track, i)


@equation
def load(track: Track, k: int, chosen: int, out: LaneArray) -> None:
    """out = H on trial k: how the states move each rival's logit, less the chosen one's."""
    loadings, (rivals, size) = track.data.loadings, out.shape
    for r in range(rivals):
        for i in range(size):
            out[r, i] = 0
    for t in range(len(loadings)):
        choice, value = loaded_choice(track, loadings[t]), term_value(track, loadings[t], k)
        for r in range(rivals):
            out[r, loadings[t].source] += value * (
                (rival(chosen, r) == choice) - (chosen == choice)
            )


@kernel
def _project(
    loadings: LaneArray,
    ahead: LaneArray,
    local: LaneArray,
    chosen: int,
    cross: LaneArray,
    out: LaneArray,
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
def observe(work: VectorFilter, track: Track, k: int, chosen: int, ahead: LaneArray) -> Lanes:
    """Z for a choice on trial k, after `predict`. Leaves W and -g in logits[CURVATURE]."""
    logits = work.logits
    load(track, k, chosen, work.loadings)
    _project(work.loadings, ahead, track.local, chosen, work.cross, logits[BELIEF])
    cholesky_of_lanes(logits[BELIEF], logits[FACTOR][:-1])
    return tilt(track.data.points, k, logits)


@kernel
def weigh(curvature: LaneArray, loadings: LaneArray, cross: LaneArray, update: LaneArray) -> None:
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
def _condition(update: LaneArray, cross: LaneArray, belief: LaneArray) -> None:
    """Turn a prediction into the belief after a choice, with both triangles filled."""
    rivals, size = cross.shape
    for r in range(rivals):
        for i in range(size):
            belief[size, i] += cross[r, i] * update[r, 2 * size]
            gain = update[r, i]
            for j in range(i + 1):
                belief[i, j] -= gain * cross[r, j]
    mirror(belief)


@interface.start.register(VectorFilter)
@kernel
def _start(work: VectorFilter, track: Track) -> int:
    """A belief is known by its row of `filtered`."""
    states, belief = track.data.states, work.filtered[0]
    gather(track.data, track.theta, work.transition)
    clear(belief)
    for i in range(len(states)):
        belief[len(states), i] = spread(states[i].initial_mean)
        belief[i, i] = spread(states[i].initial_sd * states[i].initial_sd)
    return 0


@interface.step.register(VectorFilter)
@equation
def _step(
    work: VectorFilter, track: Track, k: int, before: int, keep: bool
) -> tuple[int, Lanes, Lanes]:
    row = k + 1 if keep else 0
    belief, update = work.filtered[row], work.updates[k if keep else 0]
    predict(work, track, work.filtered[before], belief)
    chosen = chosen_on(track, k)
    mass = spread(1)
    if chosen == UNKNOWN:
        mirror(belief)
    else:
        mass = observe(work, track, k, chosen, belief)
        weigh(work.logits[CURVATURE], work.loadings, work.cross, update)
        _condition(update, work.cross, belief)
    overflow = belief[-1, 0] - belief[-1, 0]  # NaN, or else 0
    return row, mass + overflow, spread(0)


@interface.predict_choices.register(VectorFilter)
@kernel
def _predict_choices(work: VectorFilter, track: Track, k: int, before: int, out: LaneArray) -> None:
    predict(work, track, work.filtered[before], work.square[AHEAD])
    for choice in range(len(out)):
        out[choice] = observe(work, track, k, choice, work.square[AHEAD])
