"""Where each parameter sits in a parameter vector.

A vector is [precision, initial, retention, drift, slope 0, intercept 0, slope 1, ...]: pairs, the
second of which may be correlated with the first. That is its core; a richer model's parameters
follow.
"""

from collections.abc import Sized

from fastvb.kernels.simd.compiling import equation

PRECISION, INITIAL, RETENTION, DRIFT, SLOPES = range(5)
ZERO, ONE = -1, -2  # constants, in place of a row


@equation
def slope_of(choice: int) -> int:
    return SLOPES + 2 * choice


@equation
def intercept_of(choice: int) -> int:
    return SLOPES + 2 * choice + 1


@equation
def choice_count(core: Sized) -> int:
    return (len(core) - SLOPES) >> 1
