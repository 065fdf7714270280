"""Small dense symmetric systems, solved in place. LAPACK's call would cost more than the work."""

import math

from fastvb.kernels.compiling import kernel
from fastvb.kernels.lanes import Array


@kernel
def cholesky(matrix: Array, size: int) -> bool:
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
def solve(factor: Array, vector: Array, size: int) -> None:
    """Overwrite `vector` with (factor factor')⁻¹ vector."""
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]
