"""exp and log on Lanes. Those of the C library stay scalar, and are ten times slower here."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastvb.kernels.simd.aliases import Lanes
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.lanes import FLOATS, INTEGERS, LANES, instruction

LOG_2 = 0.6931471805599453
LOG_2PI = 1.8378770664093453
EXP_LIMIT = 80.0  # exp of this, and its reciprocal, are normal float32 numbers
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits
_MANTISSA_BITS = 23
_ROOT_HALF_BITS = 0x3F3504F3  # of sqrt(1 / 2) in float32
_ONE_BITS = 0x3F800000


@instruction
def _times_power_of_two(_: Any, value: Any, rounded: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits, power = (builder.bitcast(each, INTEGERS) for each in values)
        exponent = builder.shl(power, INTEGERS(_MANTISSA_BITS))
        return builder.bitcast(builder.add(bits, exponent), FLOATS)

    return LANES(LANES, LANES), emit


@instruction
def split_power_of_two(_: Any, value: Any) -> Any:
    """(m, n) with value = m 2^n and m within a factor sqrt(2) of 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], INTEGERS)
        places = INTEGERS(_MANTISSA_BITS)
        power = builder.ashr(builder.sub(bits, INTEGERS(_ROOT_HALF_BITS)), places)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, places)), FLOATS)
        parts = (mantissa, builder.sitofp(power, FLOATS))
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(LANES, 2)(LANES), emit


@equation
def exp2_unchecked(x: Lanes) -> Lanes:
    """2^x for |x| <= 125, to a relative 3e-6 plus rounding (a minimax polynomial)."""
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    power = 1 + f * (0.693124185 + f * (0.240240988 + f * (0.0559065012 + f * 0.00958287121)))
    return _times_power_of_two(power, rounded)


@equation
def exp_unchecked(x: Lanes) -> Lanes:
    """exp(x) for |x| <= EXP_LIMIT."""
    return exp2_unchecked(x * (1 / LOG_2))


@equation
def exp_negative(x: Lanes) -> Lanes:
    """exp(x) for x <= 0, never below exp(-EXP_LIMIT)."""
    return exp_unchecked(max(x, -EXP_LIMIT))


@equation
def exp(x: Lanes) -> Lanes:
    """exp(x), with x clamped to within EXP_LIMIT of 0."""
    return exp_unchecked(min(max(x, -EXP_LIMIT), EXP_LIMIT))


@overload(math.exp, strict=False, jit_options={"forceinline": True})
def _exp_of_lanes(x: Any) -> Any:
    """So that an equation can serve floats and Lanes alike."""
    return (lambda x: exp(x)) if x == LANES else None


@equation
def log(x: Lanes) -> Lanes:
    """log(x) for a normal, positive x, to within 2e-6 plus rounding (a minimax polynomial)."""
    mantissa, power = split_power_of_two(x)
    f = mantissa - 1
    high = -0.254725157 + f * (0.223303849 - f * 0.143200119)
    return power * LOG_2 + f * (1.00001279 + f * (-0.49985048 + f * (0.33225845 + f * high)))


@equation
def logistic(log_odds: Lanes) -> Lanes:
    return 1 / (1 + math.exp(-log_odds))


@equation
def log_sum(first: Lanes, second: Lanes) -> Lanes:
    """log(exp(first) + exp(second))."""
    return max(first, second) + log(1 + exp_negative(-abs(first - second)))


@equation
def add_exactly(summed: Lanes, lost: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """Kahan's summation: float32 alone would lose the last terms of a long sum."""
    term -= lost
    result = summed + term
    return result, (result - summed) - term


@instruction
def _bits(_: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.sub(builder.bitcast(values[0], INTEGERS), INTEGERS(_ONE_BITS))
        return builder.sitofp(bits, FLOATS)

    return LANES(LANES), emit


@equation
def rough_log2(x: Lanes) -> Lanes:
    """log2(x) with straight lines between powers of 2: enough for ranking, and nearly free."""
    return _bits(x) * 2.0**-_MANTISSA_BITS


@equation
def rough_exp2(value: float) -> float:
    """The exact inverse of `rough_log2`."""
    bits = np.int32(min(max(value, -126.0), 127.0) * 2.0**_MANTISSA_BITS + _ONE_BITS)
    return np.float64(np.int32(bits).view(np.float32))
