"""The gradient of the vector filter's log-likelihood, from a backward smoothing pass.

The pass carries r, the derivative by a belief's mean, and T, twice that by its covariance. In
Bryson and Frazier's terms T is r r' - N. They are held as a belief is, with r as one more row.
"""

from fastvb.kernels.buffers import UNKNOWN, as_index
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.beliefs import (
    AHEAD,
    MIXED,
    NOW,
    ON_AHEAD,
    ON_NOW,
    SPARE,
    VectorFilter,
    load,
)
from fastvb.kernels.filters.vector.matrices import clear, mirror, multiply, pair, store, tile
from fastvb.kernels.filters.vector.transition import first_linked, linked, scatter, transform
from fastvb.kernels.observations.choices import rival
from fastvb.kernels.parameters import PRECISION, intercept_of
from fastvb.kernels.simd.arrays import LaneArray, Lanes
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track, at_trial, pass_back


@kernel
def _pass_update(
    update: LaneArray, loadings: LaneArray, on: LaneArray, half: LaneArray, pulls: LaneArray
) -> None:
    """Carry r and T back through an update. `pulls` gets the logits' derivatives.

    With the gain K = P H' W, those are p = g - K' r. Then r gains H' p, and T gains Z H + H' Z',
    where Z = V + H' (g p' - K' V - W) / 2 and V = r g' - T K. `half` is scratch for Z'.
    """
    rivals, size = loadings.shape
    for r in range(rivals):
        pull = slope = update[r, 2 * size]
        for i in range(size):
            pull -= update[r, i] * on[size, i]
            value = on[size, i] * slope
            for j in range(size):
                value -= on[i, j] * update[r, j]
            half[r, i] = value
        pulls[0, r] = pull
        for s in range(rivals):
            value = update[s, 2 * size] * pull
            for i in range(size):
                value -= update[s, i] * half[r, i]
            pulls[1, s] = value
        for i in range(size):
            value = -update[r, size + i]
            for s in range(rivals):
                value += loadings[s, i] * pulls[1, s]
            half[r, i] += 0.5 * value
    for r in range(rivals):
        for i in range(size):
            if loadings[r, i]:
                on[size, i] += loadings[r, i] * pulls[0, r]
                for j in range(size):
                    on[i, j] += loadings[r, i] * half[r, j]
                    on[j, i] += loadings[r, i] * half[r, j]


@kernel
def _pass_noise(
    noise: LaneArray, coupled: int, precision: Lanes, on: LaneArray, on_noise: LaneArray
) -> Lanes:
    """Add T / precision to a lower triangle. Returns the derivative by the log precision."""
    variance, trace = 1 / precision, spread(0)
    for i in range(len(noise)):
        for j in range(first_linked(coupled, i), i + 1):
            on_noise[i, j] += variance * on[i, j]
            trace += on[i, j] * noise[i, j]
        trace -= 0.5 * on[i, i] * noise[i, i]
    return -variance * trace


@kernel
def _pass_retention(
    coupled: int, on_mean: LaneArray, half: LaneArray, belief: LaneArray, out: LaneArray
) -> None:
    """out += r mean' + (T A) P, in the entries of A that may not be zero."""
    size = len(on_mean)
    for first in range(0, size, 2):
        start, stop = linked(coupled, first, size)
        for second in range(start, stop, 2):
            (i, m), (j, n) = pair(first, size), pair(second, size)
            a, b, c, d = tile(half, belief, (i, m), (j, n), (0, size))
            a += out[i, j] + on_mean[i] * belief[size, j]
            b += out[i, n] + on_mean[i] * belief[size, n]
            c += out[m, j] + on_mean[m] * belief[size, j]
            d += out[m, n] + on_mean[m] * belief[size, n]
            store(out, (i, m), (j, n), (a, b, c, d))


@interface.add_gradient.register(VectorFilter)
@kernel
def _add_gradient(work: VectorFilter, track: Track, gradient: LaneArray) -> None:
    """After `run_filter`, add the smoother's score to `gradient`."""
    data, square, step, wiring = work.data, work.square, work.transition, work.data.wiring
    start, stop, size = track.start, track.stop, len(wiring)
    on, on_forward, on_noise = square[ON_NOW], square[ON_AHEAD], square[MIXED]
    on_local, on_mean, pulls = work.locals[1], square[NOW, 0], work.logits[0]
    clear(work.locals[1:])
    clear(on)
    clear(on_forward)
    clear(on_noise)
    for k in range(stop - start - 1, -1, -1):
        chosen = as_index(data.choices[start + k])
        at_trial(track, k)
        if chosen != UNKNOWN:
            load(track, k, chosen, work.loadings)
            _pass_update(work.updates[k], work.loadings, on, work.cross, pulls)
            for r in range(len(work.loadings)):
                on_local[intercept_of(rival(chosen, r))] += pulls[0, r]
                on_local[intercept_of(chosen)] -= pulls[0, r]
        precision = track.local[PRECISION]
        on_local[PRECISION] += _pass_noise(step.noise, step.coupled, precision, on, on_noise)
        for i in range(size):
            on_mean[i] = on[size, i]
            if data.states[i].drift >= 0:
                on_local[data.states[i].drift] += on_mean[i]
        pass_back(track, k, on_local, gradient)
        transform(step.backward, step.coupled, on, square[SPARE], on)
        mirror(on)
        _pass_retention(step.coupled, on_mean, square[SPARE], work.filtered[k], on_forward)
    mirror(on_noise)
    multiply(on_noise, step.mixing.T, square[AHEAD][:size])
    scatter(data, track.theta, step.mixing, on_forward, square[AHEAD], gradient)
