"""Small dense symmetric systems, solved in place. LAPACK's call would cost more than the work."""

import math

from fastvb.kernels.simd.aliases import Floats, LaneArray
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread

_LEAST_PIVOT = 1e-5  # of its diagonal entry: above float32's rounding, so a null one is harmless


@kernel
def cholesky(matrix: Floats, size: int) -> bool:
    """Overwrite the leading lower triangle with its factor; False if not positive definite."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif rest > 0:
                matrix[i, i] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def cholesky_of_lanes(matrix: LaneArray, out: LaneArray) -> None:
    """out = the factor of a semi-definite matrix in each lane. `out` may be `matrix` itself.

    Unlike `cholesky` it cannot stop for one lane. So any other matrix gets the factor of a
    semi-definite one near it, with the same positive diagonal.
    """
    for i in range(len(out)):
        unexplained = diagonal = max(matrix[i, i], 0)
        for j in range(i):
            rest = matrix[i, j]
            for k in range(j):
                rest -= out[i, k] * out[j, k]
            most = math.sqrt(unexplained)
            out[i, j] = value = min(max(rest / out[j, j], -most), most)
            out[j, i] = spread(0)
            unexplained = max(unexplained - value * value, 0)
        out[i, i] = math.sqrt(max(unexplained, _LEAST_PIVOT * diagonal + 1e-20))


@kernel
def divide(factor: LaneArray, vector: LaneArray) -> None:
    """Overwrite `vector` with factor⁻¹ vector. Either may hold floats or Lanes."""
    for i in range(len(factor)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel
def divide_transposed(factor: LaneArray, vector: LaneArray) -> None:
    """Overwrite `vector` with factor'⁻¹ vector."""
    for i in range(len(factor) - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, len(factor)):
            rest -= factor[k, i] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel
def solve(factor: Floats | LaneArray, vector: Floats | LaneArray, size: int) -> None:
    """Overwrite `vector` with (factor factor')⁻¹ vector."""
    divide(factor[:size], vector)
    divide_transposed(factor[:size], vector)


@kernel
def invert(factor: Floats, out: Floats) -> None:
    """out = (factor factor')⁻¹."""
    for i in range(len(factor)):
        for j in range(len(factor)):
            out[i, j] = 1 if i == j else 0
        solve(factor, out[i], len(factor))


@equation
def lower(i: int, j: int) -> tuple[int, int]:
    """Where a symmetric matrix's lower triangle holds entry (i, j)."""
    return max(i, j), min(i, j)


@kernel
def copy_lower(matrix: Floats, out: Floats) -> None:
    for i in range(len(matrix)):
        for j in range(i + 1):
            out[i, j] = matrix[i, j]
