"""The gradient of the vector filter's log-likelihood, from a backward smoothing pass.

The pass carries r, the derivative by a belief's mean, and T, twice that by its covariance. In
Bryson and Frazier's terms T is r r' - N. They are held as `pass_choice_back` takes them.

It treats each update as a normal one with the same gradient and curvature. So it leaves out the
skew, which for wide logits costs Hamiltonian chains some acceptance, but does not bias them.
"""

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.beliefs import VectorFilter
from fastvb.kernels.filters.vector.matrices import clear, mirror, multiply, pair, store, tile
from fastvb.kernels.filters.vector.transition import links_of, links_of_two, scatter, transform
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.observations.vector_choice import pass_choice_back
from fastvb.kernels.simd.aliases import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track, at_trial, fill_loadings, pass_back
from fastvb.kernels.vector_layout import PRECISION


@equation
def _pass_noise(
    noise: LaneArray, coupled: int, precision: Lanes, on: LaneArray, on_noise: LaneArray
) -> Lanes:
    """Add T / precision to a lower triangle. Returns the derivative by the log precision."""
    variance = 1 / precision
    trace = spread(0)
    for i in range(len(noise)):
        for j in range(links_of(coupled, i)[0], i + 1):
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
        start, stop = links_of_two(coupled, first, size)
        for second in range(start, stop, 2):
            i, m = pair(first, size)
            j, n = pair(second, size)
            a, b, c, d = tile(half, belief, (i, m), (j, n), (0, size))
            a += out[i, j] + on_mean[i] * belief[size, j]
            b += out[i, n] + on_mean[i] * belief[size, n]
            c += out[m, j] + on_mean[m] * belief[size, j]
            d += out[m, n] + on_mean[m] * belief[size, n]
            store(out, (i, m), (j, n), (a, b, c, d))


@equation
def _pass_prediction(work: VectorFilter, track: Track, k: int) -> None:
    room = work.backward
    step = work.transition
    on = room.on_belief
    on_local = work.locals[1]
    precision = track.local[PRECISION]
    on_local[PRECISION] += _pass_noise(step.noise, step.coupled, precision, on, room.on_noise)
    for i in range(len(step.forward)):
        room.on_prediction[i] = on[-1, i]
        if work.data.states[i].drift >= 0:
            on_local[work.data.states[i].drift] += on[-1, i]
    transform(step.backward, step.coupled, on, room.product, on)
    mirror(on)
    before = work.filtered[k]
    _pass_retention(step.coupled, room.on_prediction, room.product, before, room.on_forward)


@interface.add_gradient.register(VectorFilter)
@kernel
def _add_gradient(work: VectorFilter, track: Track, gradient: LaneArray) -> None:
    """After `run_filter`, add the smoother's score to `gradient`."""
    room = work.backward
    mixing = work.transition.mixing
    clear(work.locals[1:])
    clear(room.on_belief)
    clear(room.on_forward)
    clear(room.on_noise)
    for k in range(track.stop - track.start - 1, -1, -1):
        at_trial(track, k)
        chosen = chosen_on(track, k)
        if chosen != UNKNOWN:
            fill_loadings(track, k, work.choice.loadings)
            pass_choice_back(
                work.sites[k], chosen, work.choice, room.on_belief, work.locals[1], room.scratch
            )
        _pass_prediction(work, track, k)
        if len(track.data.effects) or k == 0:
            pass_back(track, k, work.locals[1], gradient)
    mirror(room.on_noise)
    multiply(room.on_noise, mixing.T, room.on_mixing)
    scatter(work.data, track.theta, mixing, room.on_forward, room.on_mixing, gradient)
