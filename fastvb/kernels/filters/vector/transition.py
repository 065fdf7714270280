"""The transition of `dynamics` as dense matrices, gathered once for a whole run of the filter.

A trial's step has the covariance G G' / precision, so only that scale varies along a sequence.
"""

import math
from typing import NamedTuple

from fastvb.kernels.buffers import Sequences
from fastvb.kernels.dynamics import entry_of, unit_step_sd
from fastvb.kernels.filters.vector.matrices import Pair, multiply, pair, store, tile
from fastvb.kernels.parameters import PRECISION, ZERO
from fastvb.kernels.simd.arrays import LaneArray, Lanes, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_matrices


class Transition(NamedTuple):
    coupled: int  # beyond this many states, A and G are diagonal
    forward: LaneArray  # Lanes (states, states): A
    backward: LaneArray  # A'
    mixing: LaneArray  # G
    noise: LaneArray  # G G'


@routine
def new_transition(wiring: Records) -> Transition:
    size, coupled = len(wiring), 0
    for i in range(size):
        for j in range(size):
            if i != j and (wiring[i, j].retention != ZERO or wiring[i, j].mixing != ZERO):
                coupled = max(coupled, i + 1, j + 1)
    matrices = new_matrices(4, size, size)
    return Transition(coupled, matrices[0], matrices[1], matrices[2], matrices[3])


@kernel
def gather(data: Sequences, theta: LaneArray, out: Transition) -> None:
    size, wiring = len(data.states), data.wiring
    for i in range(size):
        sd = unit_step_sd(data.states, theta, i)
        for j in range(size):
            out.forward[i, j] = out.backward[j, i] = entry_of(theta, wiring[i, j].retention)
            out.mixing[i, j] = sd * entry_of(theta, wiring[i, j].mixing)
    multiply(out.mixing, out.mixing, out.noise)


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
    size, wiring = len(data.states), data.wiring
    for i in range(size):
        sd, on_log_sd = unit_step_sd(data.states, theta, i), spread(0)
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
def first_linked(coupled: int, i: int) -> int:
    """The first column in which row i of A or G may not be zero."""
    return 0 if i < coupled else i


@equation
def linked(coupled: int, i: int, size: int) -> Pair:
    """The range of such columns for row i and the next."""
    return first_linked(coupled, i), min(max(coupled, i + 2), size)


@kernel
def transform(
    matrix: LaneArray, coupled: int, terms: LaneArray, half: LaneArray, out: LaneArray
) -> None:
    """For A or A' as `matrix` and a symmetric M with an extra row v: out = A M A' and A v.

    `out` may be `terms`, and gets only its lower triangle and extra row. Leaves M A' in `half`.
    """
    size = len(matrix)
    for j in range(0, size, 2):
        columns, span = pair(j, size), linked(coupled, j, size)
        for i in range(0, size + 1, 2):
            rows = pair(i, size + 1)
            store(half, rows, columns, tile(terms, matrix, rows, columns, span))
    for i in range(0, size, 2):
        rows, span = pair(i, size), linked(coupled, i, size)
        for j in range(0, i + 1, 2):
            columns = pair(j, size)
            store(out, rows, columns, tile(matrix, half.T, rows, columns, span))
    for i in range(size):
        out[size, i] = half[size, i]


@kernel
def add_noise(noise: LaneArray, coupled: int, precision: Lanes, out: LaneArray) -> None:
    """Add a step's covariance to a lower triangle."""
    variance = 1 / precision
    for i in range(len(noise)):
        for j in range(first_linked(coupled, i), i + 1):
            out[i, j] += variance * noise[i, j]


@kernel
def step_root(mixing: LaneArray, precision: Lanes, out: LaneArray) -> None:
    """out = a root of a step's covariance."""
    sd = 1 / math.sqrt(precision)
    for i in range(len(mixing)):
        for j in range(len(mixing)):
            out[i, j] = sd * mixing[i, j]
