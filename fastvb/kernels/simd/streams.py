"""Random numbers from a stream keyed by seed, sequence and purpose, so threads cannot matter."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fastvb.kernels.simd.aliases import Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import log
from fastvb.kernels.simd.lanes import FLOATS, INTEGERS, LANES, WIDTH, instruction, repeat

# Purposes. Simulating and fitting with one seed must not share numbers.
SIMULATING, FITTING, CHAINING, DRAWING, KEEPING, TEMPERING, SHUFFLING = range(7)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@equation
def _scramble(z: Any) -> Any:
    """SplitMix64's output function."""
    z = (z ^ (z >> np.uint64(30))) * _MIX_1
    z = (z ^ (z >> np.uint64(27))) * _MIX_2
    return z ^ (z >> np.uint64(31))


@routine
def open_stream(seed: int, sequence: int, purpose: int) -> Stream:
    stream = np.empty(1, np.uint64)
    key = _scramble(_scramble(np.uint64(seed) + _GOLDEN) + np.uint64(sequence) * _GOLDEN)
    stream[0] = _scramble(key + np.uint64(purpose + 1) * _GOLDEN)
    return stream


@equation
def absorb(stream: Stream, number: int) -> None:
    """Make the stream depend on one more whole number."""
    stream[0] = _scramble(stream[0] + np.uint64(np.int64(number) + 2) * _GOLDEN)


@equation
def _next_bits(stream: Stream) -> Any:
    stream[0] += _GOLDEN
    return _scramble(stream[0])


@equation
def uniform(stream: Stream) -> float:
    """One number strictly between 0 and 1."""
    return (np.int64(_next_bits(stream) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def normal(stream: Stream) -> float:
    """One standard normal, by Marsaglia's polar method."""
    while True:
        u = 2 * uniform(stream) - 1
        v = 2 * uniform(stream) - 1
        square = u * u + v * v
        if square < 1:
            return u * math.sqrt(-2 * math.log(square) / square)


@kernel
def gamma(stream: Stream, shape: float) -> float:
    """One Gamma(shape, 1), by Marsaglia and Tsang's method at shape + 1."""
    d = shape + 2 / 3
    while True:
        z = normal(stream)
        root = 1 + z / math.sqrt(9 * d)
        v = root * root * root
        if root > 0 and math.log(uniform(stream)) < z * z / 2 + d * (1 - v + math.log(v)):
            return d * v * math.exp(math.log(uniform(stream)) / shape)


@instruction
def _hash_lanes(_: Any, bits: Any) -> Any:
    """A 23-bit whole number in each lane, from a 32-bit hash of the bits and the lane's index."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        word = ir.IntType(32)
        low = repeat(builder, builder.trunc(values[0], word))
        high = repeat(builder, builder.trunc(builder.lshr(values[0], values[0].type(32)), word))
        z = builder.add(low, INTEGERS([lane * 0x9E3779B9 % 2**32 for lane in range(WIDTH)]))
        z = builder.mul(builder.xor(z, builder.lshr(z, INTEGERS(16))), INTEGERS(0x7FEB352D))
        z = builder.xor(builder.xor(z, builder.lshr(z, INTEGERS(15))), high)
        z = builder.mul(z, INTEGERS(0x846CA68B))
        return builder.sitofp(builder.lshr(z, INTEGERS(9)), FLOATS)

    return LANES(types.uint64), emit


@equation
def uniform_lanes(stream: Stream) -> Lanes:
    """A number strictly between 0 and 1 in each lane."""
    return _hash_lanes(_next_bits(stream)) * 2.0**-23 + 2.0**-24


@equation
def normal_lanes(stream: Stream) -> Lanes:
    return normal_quantile(uniform_lanes(stream))


@equation
def normal_quantile(share: Lanes) -> Lanes:
    """By a minimax fit, to within 0.002."""
    x = 2 * share - 1
    w = -log((1 - x) * (1 + x))
    high = -0.00540652119 + w * (0.000508013441 + w * (-2.25547105e-05 + w * 3.92099733e-07))
    return x * (1.25323027 + w * (0.327146376 + w * (0.0190111022 + w * high)))
