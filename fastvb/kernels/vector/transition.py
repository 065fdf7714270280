"""The transition of `dynamics` as dense matrices, gathered once for a whole run of the filter.

A trial's step has the covariance G G' / precision, so only that scale varies along a sequence.
"""

import math
from typing import NamedTuple

from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.dynamics import STEP_ROW, ZERO, entry_of, unit_step_sd
from fastvb.kernels.lanes import Array, Lanes, spread
from fastvb.kernels.layout import PRECISION
from fastvb.kernels.scratch import new_matrices
from fastvb.kernels.vector.matrices import Pair, multiply, pair, store, tile


class Transition(NamedTuple):
    coupled: int  # beyond this many states, A and G are diagonal
    forward: Array  # Lanes (states, states): A
    backward: Array  # A'
    mixing: Array  # G
    noise: Array  # G G'


@routine
def new_transition(wiring: Array) -> Transition:
    size, coupled = len(wiring), 0
    for i in range(size):
        for j in range(size):
            if i != j and (wiring[i, j] != ZERO or wiring[i, size + j] != ZERO):
                coupled = max(coupled, i + 1, j + 1)
    matrices = new_matrices(4, size, size)
    return Transition(coupled, matrices[0], matrices[1], matrices[2], matrices[3])


@kernel
def gather(wiring: Array, theta: Array, out: Transition) -> None:
    size = len(wiring)
    for i in range(size):
        sd = unit_step_sd(wiring, theta, i)
        for j in range(size):
            out.forward[i, j] = out.backward[j, i] = entry_of(theta, wiring[i, j])
            out.mixing[i, j] = sd * entry_of(theta, wiring[i, size + j])
    multiply(out.mixing, out.mixing, out.noise)


@kernel
def scatter(
    wiring: Array, theta: Array, mixing: Array, on_forward: Array, on_mixing: Array, gradient: Array
) -> None:
    """`gather` in reverse: add the derivatives by A and G to those by the parameters."""
    size = len(wiring)
    for i in range(size):
        sd, on_log_sd = unit_step_sd(wiring, theta, i), spread(0)
        for j in range(size):
            on_log_sd += on_mixing[i, j] * mixing[i, j]
            if wiring[i, j] >= 0:
                gradient[wiring[i, j]] += on_forward[i, j]
            if wiring[i, size + j] >= 0:
                gradient[wiring[i, size + j]] += on_mixing[i, j] * sd
        if wiring[i, STEP_ROW] >= 0:
            gradient[wiring[i, STEP_ROW]] += on_log_sd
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
def transform(matrix: Array, coupled: int, terms: Array, half: Array, out: Array) -> None:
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
def add_noise(noise: Array, coupled: int, precision: Lanes, out: Array) -> None:
    """Add a step's covariance to a lower triangle."""
    variance = 1 / precision
    for i in range(len(noise)):
        for j in range(first_linked(coupled, i), i + 1):
            out[i, j] += variance * noise[i, j]


@kernel
def step_root(mixing: Array, precision: Lanes, out: Array) -> None:
    """out = a root of a step's covariance."""
    sd = 1 / math.sqrt(precision)
    for i in range(len(mixing)):
        for j in range(len(mixing)):
            out[i, j] = sd * mixing[i, j]
