"""Drawing vector paths, held flat as Lanes ((trials + 1) × states).

They are first drawn backwards from the filtered means and covariances, as if those were normal.
Metropolis moves under the true likelihood then give them their skew; see `metropolis`.
"""

import math

from fastvb.kernels.dynamics import centre
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.beliefs import VectorFilter, predict
from fastvb.kernels.filters.vector.matrices import clear
from fastvb.kernels.filters.vector.metropolis import refine_pair
from fastvb.kernels.filters.vector.transition import links_of
from fastvb.kernels.simd.algebra import cholesky_of_lanes
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Records, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.streams import normal_lanes
from fastvb.kernels.terms import Track, at_trial
from fastvb.kernels.vector_layout import PRECISION


@interface.care_needed.register(VectorFilter)
@kernel
def _care_needed(work: VectorFilter, track: Track) -> int:
    """None: `refine_pair` suits its own sweeps to the steps."""
    return 0


@equation
def _draw_normal(root: LaneArray, scale: Lanes, stream: Stream, out: LaneArray) -> None:
    """Add scale root z to `out`, for a lower triangular root."""
    for j in range(len(out)):
        z = scale * normal_lanes(stream)
        for i in range(j, len(out)):
            out[i] += root[i, j] * z


@equation
def _draw_last(work: VectorFilter, last: int, stream: Stream, paths: LaneArray) -> None:
    belief = work.filtered[last]
    size = belief.shape[1]
    root = work.drawing.roots[0]
    deviation = work.drawing.vectors[0]
    cholesky_of_lanes(belief, root)
    for first in range(0, len(paths), 2):
        clear(work.drawing.vectors[:1])
        _draw_normal(root, spread(1), stream, deviation)
        for i in range(size):
            paths[first, last * size + i] = belief[size, i] + deviation[i]
            paths[first + 1, last * size + i] = belief[size, i] - deviation[i]


@equation
def _solve_two(root: LaneArray, reciprocals: LaneArray, u: LaneArray, v: LaneArray) -> None:
    """`algebra.solve` for a pair, which shares its loads and needs no division."""
    size = len(u)
    for i in range(size):
        first, second = u[i], v[i]
        for j in range(i):
            first -= root[i, j] * u[j]
            second -= root[i, j] * v[j]
        u[i], v[i] = first * reciprocals[i], second * reciprocals[i]
    for i in range(size - 1, -1, -1):
        first, second = u[i], v[i]
        for j in range(i + 1, size):
            first -= root[j, i] * u[j]
            second -= root[j, i] * v[j]
        u[i], v[i] = first * reciprocals[i], second * reciprocals[i]


@equation
def _draw_earlier(
    work: VectorFilter, track: Track, k: int, stream: Stream, paths: LaneArray
) -> None:
    """Draw state k given the next: draw the two afresh, and regress out the later one's miss."""
    belief = work.filtered[k]
    step = work.transition
    room = work.drawing
    size = belief.shape[1]
    root = room.roots[0]
    root_ahead = room.roots[1]
    deviation = room.vectors[0]
    deviation_ahead = room.vectors[1]
    miss = room.vectors[2]
    other_miss = room.vectors[3]
    reciprocals = room.vectors[4]
    at_trial(track, k)
    predict(work, track, belief)
    cholesky_of_lanes(belief, root)
    cholesky_of_lanes(work.ahead, root_ahead)
    for i in range(size):
        reciprocals[i] = 1 / root_ahead[i, i]
    step_sd = 1 / math.sqrt(track.local[PRECISION])
    for first in range(0, len(paths), 2):
        clear(room.vectors[:2])
        _draw_normal(root, spread(1), stream, deviation)
        _draw_normal(step.noise_root, step_sd, stream, deviation_ahead)
        for i in range(size):
            ahead = deviation_ahead[i]
            for j in range(*links_of(step.coupled, i)):
                ahead += step.forward[i, j] * deviation[j]
            miss[i] = paths[first, (k + 1) * size + i] - work.ahead[size, i] - ahead
            other_miss[i] = paths[first + 1, (k + 1) * size + i] - work.ahead[size, i] + ahead
        _solve_two(root_ahead, reciprocals, miss, other_miss)
        for i in range(size):
            value = deviation[i]
            other_value = -deviation[i]
            for j in range(size):
                value += work.lagged[i, j] * miss[j]
                other_value += work.lagged[i, j] * other_miss[j]
            paths[first, k * size + i] = belief[size, i] + value
            paths[first + 1, k * size + i] = belief[size, i] + other_value


@equation
def _is_centred(wiring: Records) -> bool:
    """Whether any state is reported otherwise than as it is."""
    for i in range(len(wiring)):  # noqa: SIM110, since Numba has no generator expressions
        if wiring[i, i].centring != 1:
            return True
    return False


@interface.smooth.register(VectorFilter)
@kernel
def _smooth(
    work: VectorFilter, track: Track, care: int, even: bool, stream: Stream, paths: LaneArray
) -> None:
    """After `run_filter`, overwrite `paths` with antithetic pairs, centred as they are reported."""
    size = len(track.data.states)
    last = track.stop - track.start
    _draw_last(work, last, stream, paths)
    for k in range(last - 1, -1, -1):
        _draw_earlier(work, track, k, stream, paths)
    for first in range(0, len(paths), 2):
        refine_pair(work, track, care, stream, paths[first : first + 2])
    if _is_centred(track.data.wiring):
        for path in range(len(paths)):
            for k in range(last + 1):
                centre(track.data.wiring, paths[path][k * size :], work.drawing.vectors[0])
