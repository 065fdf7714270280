"""Signals: observations beside the choice, whose level is slope x + intercept.

A kind of signal is a module in `signal_kinds` with three equations:

- terms(value, deadline, level, log_spread): the log-likelihood and its derivatives by the last two;
- sharpness(value, log_spread): 1 / the likelihood's width in the level;
- draw(level, log_spread, stream): one value, before any censoring.
"""

import math
from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np

from fastvb.kernels.observations import signal_kinds
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Record, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track

KINDS = sorted(module.name for module in iter_modules(signal_kinds.__path__))
SIGNAL = np.dtype(
    [
        ("kind", np.int64),  # its place in KINDS
        ("column", np.int64),  # of `Sequences.columns`, where NaN is a missing value
        ("slope", np.int64),  # this and the next two are rows of the parameter vector
        ("intercept", np.int64),
        ("log_spread", np.int64),
        ("deadline", np.float64),
    ]
)
_LARGEST_LEVEL = 50.0  # a drawn value then stays within float32


def _by_kind(name: str, kind: int = 0) -> Callable[..., Any]:
    """f(kind, arguments), which calls that kind's equation `name`."""
    own = getattr(import_module(f"{signal_kinds.__name__}.{KINDS[kind]}"), name)
    if kind + 1 == len(KINDS):
        return equation(lambda _, arguments: own(*arguments))
    rest = _by_kind(name, kind + 1)
    return equation(
        lambda wanted, arguments: own(*arguments) if wanted == kind else rest(wanted, arguments)
    )


_terms = _by_kind("terms")
_sharpness = _by_kind("sharpness")
_draw = _by_kind("draw")


@equation
def _value(track: Track, signal: Record, k: int) -> float:
    return np.float64(track.data.columns[track.start + k, signal.column])


@equation
def _level(theta: LaneArray, signal: Record, x: Lanes) -> Lanes:
    return theta[signal.slope] * x + theta[signal.intercept]


@equation
def has_signals(track: Track, k: int) -> bool:
    seen = False
    for i in range(len(track.data.signals)):
        seen |= not math.isnan(_value(track, track.data.signals[i], k))
    return seen


@kernel
def squared_sharpness(track: Track, k: int) -> Lanes:
    """1 / the variance, in the state, of trial k's signals' likelihood."""
    theta = track.theta
    summed = spread(0)
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        value = _value(track, signal, k)
        if not math.isnan(value):
            in_level = _sharpness(signal.kind, (value, theta[signal.log_spread]))
            in_state = theta[signal.slope] * in_level
            summed += in_state * in_state
    return summed


@kernel
def log_likelihood(
    track: Track, k: int, x: Lanes, weight: Lanes, gradient: LaneArray
) -> tuple[Lanes, Lanes]:
    """Of trial k's signals at state x, and its derivative by x.

    Unless `gradient` is empty, `weight` times the derivatives by the parameters are added to it.
    """
    theta = track.theta
    summed = on_x = spread(0)
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        value = _value(track, signal, k)
        if math.isnan(value):
            continue
        arguments = (
            value,
            signal.deadline,
            _level(theta, signal, x),
            theta[signal.log_spread],
        )
        term, on_level, on_spread = _terms(signal.kind, arguments)
        summed += term
        on_x += on_level * theta[signal.slope]
        if len(gradient):
            gradient[signal.slope] += weight * on_level * x
            gradient[signal.intercept] += weight * on_level
            gradient[signal.log_spread] += weight * on_spread
    return summed, on_x


@equation
def draw_signals(track: Track, k: int, x: float, missed_share: float, stream: Stream) -> None:
    """Fill trial k's signals, each of which may be missed by itself."""
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        level = min(max(_level(track.theta, signal, x), -_LARGEST_LEVEL), _LARGEST_LEVEL)
        value = _draw(signal.kind, (level, track.theta[signal.log_spread], stream))
        value = min(value, signal.deadline)
        if streams.uniform(stream) < missed_share:
            value = math.nan
        track.data.columns[track.start + k, signal.column] = value
