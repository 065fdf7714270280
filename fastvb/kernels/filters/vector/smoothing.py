"""Drawing vector paths, held flat as Lanes ((trials + 1) × states).

In a run of one choice the filter shaves the same tail over and over, so its beliefs are too narrow.
A backward sweep of expectation propagation therefore weighs each choice afresh, knowing the later
ones. It leaves each state's `future`: its likelihood exp(j' x - x' J x / 2) from its own trial on,
held as J with j as one more row. Paths are then drawn forwards.
"""

import numpy as np

from fastvb.kernels import dynamics
from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.beliefs import (
    AHEAD,
    MIXED,
    NOW,
    ON_AHEAD,
    ON_NOW,
    SPARE,
    VectorFilter,
    observe,
    predict,
    weigh,
)
from fastvb.kernels.filters.vector.matrices import clear, mirror, multiply
from fastvb.kernels.filters.vector.tilting import CURVATURE, as_site
from fastvb.kernels.filters.vector.transition import Transition, step_root, transform
from fastvb.kernels.parameters import PRECISION
from fastvb.kernels.paths import add_moments
from fastvb.kernels.simd.algebra import cholesky_of_lanes, divide
from fastvb.kernels.simd.arrays import LaneArray, Stream
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.streams import normal_lanes
from fastvb.kernels.terms import Track, at_trial

_MARGIN = 1 + 1e-6  # on J's diagonal, so that rounding cannot make a null direction negative


@interface.care_needed.register(VectorFilter)
@kernel
def _care_needed(work: VectorFilter, track: Track) -> int:
    return 0


@kernel
def _narrow(future: LaneArray, root: LaneArray, square: LaneArray) -> None:
    """Overwrite a root of a covariance C with a root of (C⁻¹ + J)⁻¹."""
    size = root.shape[1]
    product, inner = square[SPARE][:size], square[ON_AHEAD][:size]
    multiply(root.T, future, product)
    multiply(product, root.T, inner)
    for i in range(size):
        inner[i, i] += 1
    cholesky_of_lanes(inner, inner)
    for i in range(size):
        divide(inner, root[i])


@kernel
def _pull(future: LaneArray, state: LaneArray, out: LaneArray) -> None:
    """out = j - J state."""
    for i in range(len(out)):
        rest = future[-1, i]
        for j in range(len(out)):
            rest -= future[i, j] * state[j]
        out[i] = rest


@kernel
def _settle(
    future: LaneArray, root: LaneArray, noise: LaneArray, state: LaneArray, square: LaneArray
) -> None:
    """After `_narrow`, move a prior mean to the mean given `future`, plus root × `noise` if any."""
    pull, steps = square[SPARE, 0], square[SPARE, 1]
    _pull(future, state, pull)
    for j in range(len(pull)):
        summed = noise[j] if len(noise) else spread(0)
        for i in range(len(pull)):
            summed += root[i, j] * pull[i]
        steps[j] = summed
    for i in range(len(pull)):
        for j in range(len(pull)):
            state[i] += root[i, j] * steps[j]


@kernel
def _add_choice(work: VectorFilter, track: Track, k: int, chosen: int, future: LaneArray) -> None:
    """After `predict`, add trial k's own choice to the future of its state."""
    square, matrix, update = work.square, work.loadings, work.updates[-1]
    (rivals, size), ahead = matrix.shape, square[AHEAD]
    root, mean = square[NOW][:size], ahead[size]
    cholesky_of_lanes(ahead, root)
    _narrow(future, root, square)
    _settle(future, root, mean[:0], mean, square)
    multiply(root, root, ahead[:size])
    observe(work, track, k, chosen, ahead)
    as_site(work.logits)
    weigh(work.logits[CURVATURE], matrix, work.cross, update)
    for r in range(rivals):
        for i in range(size):
            if matrix[r, i]:
                future[size, i] += matrix[r, i] * update[r, 2 * size]
                for j in range(size):
                    added = matrix[r, i] * update[r, size + j]
                    future[i, j] += added
                    future[size, i] += added * mean[j]


@kernel
def _step_back(
    step: Transition, track: Track, future: LaneArray, square: LaneArray, out: LaneArray
) -> None:
    """After `at_trial`, out = `future` as the state before sees it."""
    size = future.shape[1]
    root, mean, product = square[MIXED][:size], square[NOW, 0], square[AHEAD][:size]
    step_root(step.mixing, track.local[PRECISION], root)
    _narrow(future, root, square)
    for i in range(size):
        mean[i] = dynamics.drift_of(track, i)
    _settle(future, root, mean[:0], mean, square)
    _pull(future, mean, out[size])
    multiply(future, root.T, product)
    multiply(product, product, out[:size])
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = out[j, i] = future[i, j] - out[i, j]
        out[i, i] *= _MARGIN
    transform(step.backward, step.coupled, out, square[SPARE], out)
    mirror(out)


@kernel
def _look_back(work: VectorFilter, track: Track) -> None:
    futures, last = work.futures, track.stop - track.start
    clear(futures[last])
    for k in range(last - 1, -1, -1):
        at_trial(track, k)
        chosen = np.int64(track.data.choices[track.start + k])
        if chosen != UNKNOWN:
            predict(work, track, work.filtered[k], work.square[AHEAD])
            _add_choice(work, track, k, chosen, futures[k + 1])
        _step_back(work.transition, track, futures[k + 1], work.square, futures[k])


@interface.smooth.register(VectorFilter)
@kernel
def _smooth(
    work: VectorFilter,
    track: Track,
    care: int,
    even: bool,
    stream: Stream,
    paths: LaneArray,
) -> None:
    """After `run_filter`, overwrite `paths` with antithetic pairs, centred as they are reported."""
    size, square, last = len(track.data.states), work.square, track.stop - track.start
    root, z = square[MIXED][:size], square[ON_NOW, 0]
    _look_back(work, track)
    for k in range(last + 1):
        if k:
            at_trial(track, k - 1)
            step_root(work.transition.mixing, track.local[PRECISION], root)
        else:
            cholesky_of_lanes(work.filtered[0], root)
        _narrow(work.futures[k], root, square)
        for p in range(len(paths)):
            state = paths[p][k * size :]
            for i in range(size):
                z[i], state[i] = -z[i] if p % 2 else normal_lanes(stream), work.filtered[0, size, i]
            if k:
                dynamics.advance(track, paths[p][(k - 1) * size :], z[:0], state)
            _settle(work.futures[k], root, z, state, square)
    for p in range(len(paths)):
        for k in range(last + 1):
            dynamics.centre(track.data.wiring, paths[p][k * size :], z)


@interface.add_filtered.register(VectorFilter)
@kernel
def _add_filtered(work: VectorFilter, track: Track, sums: LaneArray) -> None:
    size, wiring = len(work.data.states), work.data.wiring
    for k in range(track.stop - track.start):
        belief = work.filtered[k + 1]
        for i in range(size):
            mean, variance = spread(0), spread(0)
            for j in range(size):
                if wiring[i, j].centring:
                    mean += wiring[i, j].centring * belief[size, j]
                    for m in range(size):
                        variance += wiring[i, j].centring * wiring[i, m].centring * belief[j, m]
            add_moments(mean, variance, sums, k * size + i)
