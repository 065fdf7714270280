"""The transition of `dynamics` as dense matrices, gathered once for a whole run of the filter.

A trial's step has the covariance G G' / precision, so only that scale varies along a sequence.
"""

from typing import NamedTuple

from fastvb.kernels.buffers import Sequences
from fastvb.kernels.dynamics import entry_of, unit_step_sd
from fastvb.kernels.filters.vector.matrices import Pair, multiply, pair, store, tile
from fastvb.kernels.simd.algebra import cholesky_of_lanes
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_matrices
from fastvb.kernels.vector_layout import PRECISION, ZERO


class Transition(NamedTuple):
    coupled: int  # beyond this many states, A and G are diagonal
    forward: LaneArray  # Lanes (states, states): A
    backward: LaneArray  # A'
    mixing: LaneArray  # G
    noise: LaneArray  # G G'
    noise_root: LaneArray  # its Cholesky factor


@routine
def new_transition(wiring: Records) -> Transition:
    size = len(wiring)
    coupled = 0
    for i in range(size):
        for j in range(size):
            if i != j and (wiring[i, j].retention != ZERO or wiring[i, j].mixing != ZERO):
                coupled = max(coupled, i + 1, j + 1)
    matrices = new_matrices(5, size, size)
    return Transition(coupled, matrices[0], matrices[1], matrices[2], matrices[3], matrices[4])


@kernel
def gather(data: Sequences, theta: LaneArray, out: Transition) -> None:
    wiring = data.wiring
    size = len(wiring)
    for i in range(size):
        sd = unit_step_sd(data.states, theta, i)
        for j in range(size):
            out.forward[i, j] = out.backward[j, i] = entry_of(theta, wiring[i, j].retention)
            out.mixing[i, j] = sd * entry_of(theta, wiring[i, j].mixing)
    multiply(out.mixing, out.mixing, out.noise)
    cholesky_of_lanes(out.noise, out.noise_root)


@kernel
def scatter(
    data: Sequences,
    theta: LaneArray,
    mixing: LaneArray,
    on_forward: LaneArray,
    on_mixing: LaneArray,
    gradient: LaneArray,
) -> None:
    """`gather` in reverse: add the derivatives by A and G to those by the parameters."""
    wiring = data.wiring
    size = len(wiring)
    for i in range(size):
        sd = unit_step_sd(data.states, theta, i)
        on_log_sd = spread(0)
        for j in range(size):
            on_log_sd += on_mixing[i, j] * mixing[i, j]
            if wiring[i, j].retention >= 0:
                gradient[wiring[i, j].retention] += on_forward[i, j]
            if wiring[i, j].mixing >= 0:
                gradient[wiring[i, j].mixing] += on_mixing[i, j] * sd
        if data.states[i].log_step >= 0:
            gradient[data.states[i].log_step] += on_log_sd
            gradient[PRECISION] += 0.5 * on_log_sd


@equation
def links_of(coupled: int, i: int) -> Pair:
    """The range of columns in which row i of A or G may not be zero; likewise of rows."""
    return (0, coupled) if i < coupled else (i, i + 1)


@equation
def links_of_two(coupled: int, i: int, size: int) -> Pair:
    """The range of such columns for row i and the next."""
    return links_of(coupled, i)[0], min(max(coupled, i + 2), size)


@equation
def _transform_diagonal(
    matrix: LaneArray, terms: LaneArray, half: LaneArray, out: LaneArray
) -> None:
    size = len(matrix)
    for i in range(size):
        for j in range(size):
            half[i, j] = terms[i, j] * matrix[j, j]
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = matrix[i, i] * half[i, j]


@kernel
def _transform_coupled(
    matrix: LaneArray, coupled: int, terms: LaneArray, half: LaneArray, out: LaneArray
) -> None:
    size = len(matrix)
    for j in range(0, size, 2):
        columns = pair(j, size)
        span = links_of_two(coupled, j, size)
        for i in range(0, size, 2):
            rows = pair(i, size)
            store(half, rows, columns, tile(terms, matrix, rows, columns, span))
    for i in range(0, size, 2):
        rows = pair(i, size)
        span = links_of_two(coupled, i, size)
        for j in range(0, i + 1, 2):
            columns = pair(j, size)
            store(out, rows, columns, tile(matrix, half.T, rows, columns, span))


@equation
def transform(
    matrix: LaneArray, coupled: int, terms: LaneArray, half: LaneArray, out: LaneArray
) -> None:
    """For A or A' as `matrix` and a symmetric M with v as the last row: out = A M A' and A v.

    `out` may be `terms`, and gets only its lower triangle and last row. Leaves M A' in `half`.
    """
    if coupled:
        _transform_coupled(matrix, coupled, terms, half, out)
    else:
        _transform_diagonal(matrix, terms, half, out)
    for i in range(len(matrix)):
        summed = spread(0)
        for j in range(*links_of(coupled, i)):
            summed += matrix[i, j] * terms[-1, j]
        half[-1, i] = summed
    for i in range(len(matrix)):
        out[-1, i] = half[-1, i]


@equation
def add_noise(noise: LaneArray, coupled: int, precision: Lanes, out: LaneArray) -> None:
    """Add a step's covariance to a lower triangle."""
    variance = 1 / precision
    for i in range(len(noise)):
        for j in range(links_of(coupled, i)[0], i + 1):
            out[i, j] += variance * noise[i, j]
