"""One sequence's scratch space."""

import numpy as np

from fastvb.kernels.compiling import routine
from fastvb.kernels.lanes import Array

_LINE = 16  # float32 values in a cache line


@routine
def new_floats(rows: int, columns: int) -> Array:
    """float32 zeros that start on a cache line: a vector across two costs twice the accesses."""
    size = rows * columns
    space = np.zeros(size + _LINE, np.float32)
    start = -np.int64(space.ctypes.data) // 4 % _LINE
    return space[start : start + size].reshape(rows, columns)
