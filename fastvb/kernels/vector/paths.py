"""Backward sampling of vector paths, held flat as Lanes ((trials + 1) × states)."""

from fastvb.kernels import dynamics
from fastvb.kernels.compiling import kernel
from fastvb.kernels.lanes import Array, spread
from fastvb.kernels.paths import add_moments
from fastvb.kernels.streams import normal_lanes
from fastvb.kernels.terms import Track, at_trial
from fastvb.kernels.vector.filtering import (
    AHEAD,
    NOW,
    ON_AHEAD,
    ON_NOW,
    SPARE,
    VectorFilter,
    predict,
)
from fastvb.kernels.vector.matrices import factorise, solve


@kernel
def sweeps_needed(work: VectorFilter, track: Track) -> int:
    return 0


@kernel
def draw_paths(
    work: VectorFilter, track: Track, sweeps: int, stream: Array, paths: Array, scratch: Array
) -> None:
    """After `run_filter`, overwrite `paths` with antithetic pairs, centred as they are reported.

    A draw from the filtered belief is stepped forward, then corrected by how far that misses the
    path's next state.
    """
    size, square, last = len(track.data.wiring), work.square, track.stop - track.start
    factor, z, step, miss = (
        square[NOW][:size],
        square[ON_NOW, 0],
        square[ON_NOW, 1],
        square[ON_AHEAD, 0],
    )
    for k in range(last, -1, -1):
        belief = work.filtered[k]
        factorise(belief, factor)
        if k < last:
            at_trial(track, k)
            predict(track, belief, square)
            factorise(square[AHEAD], square[AHEAD][:size])
        for p in range(len(paths)):
            state = paths[p][k * size :]
            for i in range(size):
                z[i], step[i] = (
                    (-z[i], -step[i]) if p % 2 else (normal_lanes(stream), normal_lanes(stream))
                )
                value = belief[size, i]
                for j in range(i + 1):
                    value += factor[i, j] * z[j]
                state[i] = value
            if k < last:
                dynamics.advance(track, state, step, miss)
                for i in range(size):
                    miss[i] = state[size + i] - miss[i]
                solve(square[AHEAD][:size], miss)
                for i in range(size):
                    for j in range(size):
                        state[i] += square[SPARE, i, j] * miss[j]
    for p in range(len(paths)):
        for k in range(last + 1):
            dynamics.centre(track.data.reporting, paths[p][k * size :], z)


@kernel
def add_filtered(work: VectorFilter, trials: int, sums: Array) -> None:
    size, reporting = len(work.data.wiring), work.data.reporting
    for k in range(trials):
        belief = work.filtered[k + 1]
        for i in range(size):
            mean, variance = spread(0), spread(0)
            for j in range(size):
                if reporting[i, j]:
                    mean += reporting[i, j] * belief[size, j]
                    for m in range(size):
                        variance += reporting[i, j] * reporting[i, m] * belief[j, m]
            add_moments(mean, variance, sums, k * size + i)
