"""Small matrices with a different one in each lane."""

import math

from fastvb.kernels.compiling import kernel
from fastvb.kernels.lanes import Array, spread


@kernel
def multiply(left: Array, right: Array, out: Array) -> None:
    """out = left right', over the leading parts that out's shape and `left`'s columns imply."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            summed = spread(0)
            for k in range(left.shape[1]):
                summed += left[i, k] * right[j, k]
            out[i, j] = summed


@kernel
def factorise(matrix: Array, out: Array) -> None:
    """out = the Cholesky factor of a semi-definite matrix, which may be `out` itself.

    Any other matrix gets that of a semi-definite one near it, with the same positive diagonal.
    """
    for i in range(len(out)):
        left = diagonal = max(matrix[i, i], 0)
        for j in range(i):
            rest, most = matrix[i, j], math.sqrt(left)
            for k in range(j):
                rest -= out[i, k] * out[j, k]
            value = min(max(rest / out[j, j], -most), most)
            out[i, j], out[j, i], left = value, spread(0), max(left - value * value, 0)
        # The floor is above float32's rounding, so a null direction stays harmless.
        out[i, i] = math.sqrt(max(left, 1e-5 * diagonal + 1e-20))


@kernel
def divide(factor: Array, vector: Array) -> None:
    """Overwrite `vector` with factor⁻¹ vector."""
    for i in range(len(factor)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel
def divide_transposed(factor: Array, vector: Array) -> None:
    """Overwrite `vector` with factor'⁻¹ vector."""
    for i in range(len(factor) - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, len(factor)):
            rest -= factor[k, i] * vector[k]
        vector[i] = rest / factor[i, i]
