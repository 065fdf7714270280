"""One sequence's scratch space."""

import numpy as np

from fastvb.kernels.simd.aliases import LaneArray, Singles
from fastvb.kernels.simd.compiling import equation, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes

_LINE = 16  # float32 values in a cache line


@equation
def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@routine
def new_floats(rows: int, columns: int) -> Singles:
    """Uninitialised float32, from the start of a cache line: a vector across two loads twice."""
    space = np.empty(rows * columns + _LINE, np.float32)
    start = -np.int64(space.ctypes.data) // 4 % _LINE
    return space[start : start + rows * columns].reshape(rows, columns)


@routine
def new_zeros(rows: int, columns: int) -> Singles:
    zeros = new_floats(rows, columns)
    zeros.fill(0)
    return zeros


@routine
def new_lanes(rows: int, columns: int) -> LaneArray:
    """Uninitialised Lanes (rows, columns)."""
    return as_lanes(new_floats(rows, columns * WIDTH))


@routine
def new_matrices(count: int, rows: int, columns: int) -> LaneArray:
    """Uninitialised Lanes (count, rows, columns)."""
    return as_lanes(new_floats(count * rows, columns * WIDTH).reshape(count, rows, columns * WIDTH))
