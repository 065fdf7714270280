"""Small matrices with a different one in each lane."""

import numpy as np

from fastvb.kernels.simd.aliases import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread

Pair = tuple[int, int]
Tile = tuple[Lanes, Lanes, Lanes, Lanes]


@equation
def clear(matrix: LaneArray) -> None:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            matrix[i, j] = spread(0)


@equation
def mirror(matrix: LaneArray) -> None:
    """Copy the lower triangle to the upper."""
    for i in range(matrix.shape[1]):
        for j in range(i):
            matrix[j, i] = matrix[i, j]


@equation
def pair(i: int, count: int) -> Pair:
    """Index i and the next, or the last one twice. Unsigned, to spare the checks for negatives."""
    return np.uint64(i), np.uint64(min(i + 1, count - 1))  # type: ignore[return-value]


@equation
def tile(left: LaneArray, right: LaneArray, rows: Pair, columns: Pair, terms: Pair) -> Tile:
    """2 × 2 entries of left right', summed over a range of terms. Each load serves two of them."""
    a = b = c = d = spread(0)
    for k in range(np.uint64(terms[0]), np.uint64(terms[1])):
        a += left[rows[0], k] * right[columns[0], k]
        b += left[rows[0], k] * right[columns[1], k]
        c += left[rows[1], k] * right[columns[0], k]
        d += left[rows[1], k] * right[columns[1], k]
    return a, b, c, d


@equation
def store(out: LaneArray, rows: Pair, columns: Pair, values: Tile) -> None:
    i, m = rows
    j, n = columns
    out[i, j], out[i, n], out[m, j], out[m, n] = values


@kernel
def multiply(left: LaneArray, right: LaneArray, out: LaneArray) -> None:
    """out = left right', over the leading parts that out's shape and `left`'s columns imply."""
    for i in range(0, out.shape[0], 2):
        for j in range(0, out.shape[1], 2):
            rows, columns = pair(i, out.shape[0]), pair(j, out.shape[1])
            store(out, rows, columns, tile(left, right, rows, columns, (0, left.shape[1])))
