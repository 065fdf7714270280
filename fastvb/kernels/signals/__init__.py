"""Signals: observations beside the choice, whose level is slope x + intercept.

A kind of signal is a module with three equations, listed in KINDS:

- terms(value, deadline, level, log_spread): the log-likelihood and its derivatives by the last two;
- sharpness(value, log_spread): 1 / the likelihood's width in the level;
- draw(level, log_spread, stream): one value, before any censoring.
"""

from collections.abc import Callable
from typing import Any

from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array, Lanes, spread
from fastvb.kernels.signals import gamma, lognormal, poisson
from fastvb.kernels.terms import Track

KINDS = {"lognormal": lognormal, "gamma": gamma, "poisson": poisson}
KIND, FIRST_ROW, COLUMN, DEADLINE = range(4)  # columns of `Sequences.signals`
SLOPE, INTERCEPT, LOG_SPREAD = range(3)  # a signal's parameters, from FIRST_ROW


def _by_kind(name: str, first: int = 0) -> Callable[..., Any]:
    """f(kind, arguments), which calls that kind's equation `name`."""
    own = getattr(list(KINDS.values())[first], name)
    if first + 1 == len(KINDS):
        return equation(lambda kind, arguments: own(*arguments))
    rest = _by_kind(name, first + 1)
    return equation(
        lambda kind, arguments: own(*arguments) if kind == first else rest(kind, arguments)
    )


_terms, _sharpness, draw = (_by_kind(name) for name in ("terms", "sharpness", "draw"))


@equation
def _value(track: Track, signal: Array, k: int) -> float:
    return track.data.columns[track.start + k, int(signal[COLUMN])] * 1.0


@equation
def has_signals(track: Track, k: int) -> bool:
    seen = False
    for i in range(len(track.data.signals)):
        seen |= _value(track, track.data.signals[i], k) >= 0
    return seen


@kernel
def squared_sharpness(track: Track, k: int) -> Lanes:
    """1 / the variance, in the state, of trial k's signals' likelihood."""
    summed = spread(0)
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        value, own = _value(track, signal, k), track.theta[int(signal[FIRST_ROW]) :]
        if value >= 0:
            sharp = own[SLOPE] * _sharpness(signal[KIND], (value, own[LOG_SPREAD]))
            summed += sharp * sharp
    return summed


@kernel
def log_likelihood(
    track: Track, k: int, x: Lanes, weight: Lanes, gradient: Array
) -> tuple[Lanes, Lanes]:
    """Of trial k's signals at state x, and its derivative by x. NaN is a missing value.

    Unless `gradient` is empty, `weight` times the derivatives by the parameters are added to it.
    """
    summed, on_x = spread(0), spread(0)
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        value, row = _value(track, signal, k), int(signal[FIRST_ROW])
        if value >= 0:
            own = track.theta[row:]
            level = own[SLOPE] * x + own[INTERCEPT]
            term, on_level, on_spread = _terms(
                signal[KIND], (value, signal[DEADLINE], level, own[LOG_SPREAD])
            )
            summed, on_x = summed + term, on_x + on_level * own[SLOPE]
            if len(gradient):
                gradient[row + SLOPE] += weight * on_level * x
                gradient[row + INTERCEPT] += weight * on_level
                gradient[row + LOG_SPREAD] += weight * on_spread
    return summed, on_x
