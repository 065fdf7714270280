"""The Kalman filter for a vector state, for a parameter set in each lane.

A choice sees the state only through the logits. Their normal prediction is averaged over by
cubature, which gives the choice's probability Z, and g and W, the gradient and minus the Hessian of
log Z in their mean. With H the loadings, the mean then moves by P H' g and P loses P H' W H P.
"""

from typing import NamedTuple

import numpy as np

from fastvb.kernels import dynamics
from fastvb.kernels.choices import rival
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.dynamics import (
    INITIAL_MEAN,
    INITIAL_SD,
    ZERO,
    entry_of,
    step_sd,
)
from fastvb.kernels.elementary import add_exactly, log
from fastvb.kernels.lanes import WIDTH, Array, Lanes, as_lanes, spread
from fastvb.kernels.layout import (
    UNKNOWN,
    Sequences,
    as_index,
    choice_count,
    intercept_of,
    new_lanes,
)
from fastvb.kernels.terms import (
    SOURCE,
    Track,
    at_trial,
    begin,
    load_state,
    loaded_choice,
    term_value,
)
from fastvb.kernels.vector.matrices import factorise, multiply
from fastvb.kernels.vector.tilting import BELIEF, CURVATURE, FACTOR, ROWS, tilt

# Rows of `VectorFilter.square`. A belief is a covariance with the mean as one more row.
MIXED, AHEAD, NOW, SPARE, ON_NOW, ON_AHEAD = range(6)


class VectorFilter(NamedTuple):
    data: Sequences
    filtered: Array  # Lanes (trials + 1, states + 1, states): beliefs
    futures: Array  # likewise, for `paths`
    square: Array  # Lanes (6, states + 1, states)
    logits: Array  # Lanes (ROWS, rivals + 1, rivals): see `tilting`
    cross: Array  # Lanes (4, states, rivals)
    loadings: Array  # float32 (rivals, states)
    locals: Array  # Lanes (2, core parameters)


@routine
def _lanes(first: int, second: int, third: int) -> Array:
    return as_lanes(np.empty((first, second, third * WIDTH), np.float32))


@routine
def new_filter(data: Sequences, prior: Array, longest: int) -> VectorFilter:
    size, core = len(data.wiring), len(prior) - data.extras
    rivals = choice_count(prior[:core]) - 1
    return VectorFilter(
        data,
        _lanes(longest + 1, size + 1, size),
        _lanes(longest + 1, size + 1, size),
        _lanes(6, size + 1, size),
        _lanes(ROWS, rivals + 1, rivals),
        _lanes(4, size, rivals),
        np.empty((rivals, size), np.float32),
        new_lanes(2, core),
    )


@kernel
def retain(track: Track, matrix: Array, transposed: bool, out: Array) -> None:
    """out = (A matrix)', or (A' matrix)' if `transposed`, skipping the zeros of A."""
    wiring, size = track.data.wiring, len(track.data.wiring)
    for i in range(size):
        for j in range(size):
            out[j, i] = spread(0)
        for k in range(size):
            row = wiring[k, i] if transposed else wiring[i, k]
            if row != ZERO:
                factor = entry_of(track.theta, row)
                for j in range(size):
                    out[j, i] += factor * matrix[k, j]


@kernel
def carry_back(track: Track, terms: Array, spare: Array) -> None:
    """Overwrite a matrix M and its extra row v with A' M A and A' v."""
    wiring, size = track.data.wiring, len(track.data.wiring)
    for i in range(size):
        spare[size, i] = spread(0)
        for j in range(size):
            if wiring[j, i] != ZERO:
                spare[size, i] += entry_of(track.theta, wiring[j, i]) * terms[size, j]
    for i in range(size):
        terms[size, i] = spare[size, i]
    retain(track, terms, True, spare)
    retain(track, spare, True, terms)


@kernel
def mix(track: Track, out: Array) -> None:
    """After `at_trial`, out = G."""
    wiring, size = track.data.wiring, len(track.data.wiring)
    for i in range(size):
        sd = step_sd(track, i)
        for j in range(size):
            out[i, j] = sd * entry_of(track.theta, wiring[i, size + j])


@kernel
def predict(track: Track, belief: Array, square: Array) -> None:
    """After `at_trial`: square[AHEAD] = the prediction, [SPARE] = P A' and [MIXED] = G."""
    wiring, size, ahead, mixed = track.data.wiring, len(belief) - 1, square[AHEAD], square[MIXED]
    dynamics.advance(track, belief[size], belief[size][:0], ahead[size])
    retain(track, belief, False, square[SPARE])
    retain(track, square[SPARE], False, ahead)
    mix(track, mixed)
    for i in range(size):
        for j in range(i + 1):
            summed = ahead[i, j]
            for k in range(size):
                if wiring[i, size + k] != ZERO:
                    summed += mixed[i, k] * mixed[j, k]
            ahead[i, j] = ahead[j, i] = summed


@kernel
def _project(work: VectorFilter, track: Track, k: int, chosen: int) -> None:
    """Fill H, cross[0] = P H' and the Cholesky factor of H P H', from the prediction."""
    loadings, matrix, ahead = track.data.loadings, work.loadings, work.square[AHEAD]
    rivals, size = matrix.shape
    for r in range(rivals):
        for i in range(size):
            matrix[r, i] = 0
    for t in range(len(loadings)):
        choice, value = loaded_choice(track, loadings[t]), term_value(track, loadings[t], k)
        for r in range(rivals):
            matrix[r, loadings[t, SOURCE]] += value * (
                (rival(chosen, r) == choice) - (chosen == choice)
            )
    cross, covariance = work.cross[0], work.logits[BELIEF]
    for r in range(rivals):
        for i in range(size):
            summed = spread(0)
            for j in range(size):
                if matrix[r, j]:
                    summed += matrix[r, j] * ahead[i, j]
            cross[i, r] = summed
        for s in range(r + 1):
            summed = spread(0)
            for j in range(size):
                summed += matrix[s, j] * cross[j, r]
            covariance[r, s] = covariance[s, r] = summed
    factorise(covariance, work.logits[FACTOR][:rivals])


@kernel
def observe(work: VectorFilter, track: Track, k: int, chosen: int) -> Lanes:
    """Z for a choice on trial k, after `predict`. Leaves W and -g in logits[CURVATURE]."""
    _project(work, track, k, chosen)
    load_state(track, k, work.square[AHEAD, -1])
    means, local = work.logits[BELIEF, -1], track.local
    for r in range(len(means)):
        means[r] = local[intercept_of(rival(chosen, r))] - local[intercept_of(chosen)]
    return tilt(track.data.points, k, work.logits)


@kernel
def run_filter(work: VectorFilter, theta: Array, index: int, trials: int, keep: bool) -> Lanes:
    """log P(a sequence's first `trials` choices | theta). If `keep`, this fills `work.filtered`."""
    data, size, ahead, cross = work.data, len(work.data.wiring), work.square[AHEAD], work.cross
    start = data.offsets[index]
    track = Track(data, start, start + trials, as_index(data.correct[index]), theta, work.locals[0])
    belief, curvature, summed, lost = work.filtered[0], work.logits[CURVATURE], spread(0), spread(0)
    begin(theta, track.local)
    for i in range(size):
        belief[size, i] = spread(data.reporting[i, INITIAL_MEAN])
        for j in range(size):
            belief[i, j] = spread(
                (i == j) * data.reporting[i, INITIAL_SD] * data.reporting[i, INITIAL_SD]
            )
    for k in range(trials):
        at_trial(track, k)
        predict(track, belief, work.square)
        belief, chosen = (
            work.filtered[k + 1] if keep else work.square[NOW],
            as_index(data.choices[start + k]),
        )
        rivals = 0
        if chosen != UNKNOWN:
            summed, lost = add_exactly(summed, lost, log(observe(work, track, k, chosen)))
            multiply(cross[0], curvature, cross[1])
            rivals = len(work.loadings)
        for i in range(size):
            mean = ahead[size, i]
            for r in range(rivals):
                mean -= cross[0, i, r] * curvature[rivals, r]
            belief[size, i] = mean
            for j in range(i + 1):
                value = ahead[i, j]
                for r in range(rivals):
                    value -= cross[1, i, r] * cross[0, j, r]
                belief[i, j] = belief[j, i] = value
    return summed + (belief[size, 0] - belief[size, 0])  # NaN, if the state overflowed


@kernel
def predict_choices(work: VectorFilter, track: Track, k: int, out: Array) -> None:
    """After `run_filter`, overwrite `out` with trial k's probabilities, given earlier trials."""
    at_trial(track, k)
    predict(track, work.filtered[k], work.square)
    for choice in range(len(out)):
        out[choice] = observe(work, track, k, choice)
