"""Priors, and the checks that put one in its canonical form: floats, tuples and these classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

import numpy as np

from fastvb.errors import ModelError, finite_number, suggest

# The kernels work in float32, which cannot hold squares of values far outside this range.
LARGEST, SMALLEST = 1e6, 1e-6

Values = float | Sequence[float]


@dataclass(frozen=True)
class Normal:
    """A normal prior; sd 0 fixes the value. For slopes and intercepts, lists go by choice."""

    mean: Values = 0.0
    sd: Values = 1.0


@dataclass(frozen=True)
class Gamma:
    """A gamma prior, with mean shape / rate."""

    shape: float
    rate: float


@dataclass(frozen=True)
class Beta:
    """A beta prior, for a value between 0 and 1, with mean a / (a + b)."""

    a: float
    b: float


Prior = Normal | Gamma | Beta | float


def mean_and_sd(prior: Prior | Values) -> tuple[Any, Any]:
    """A prior's moments; a fixed value has sd 0."""
    if isinstance(prior, Gamma):
        return prior.shape / prior.rate, math.sqrt(prior.shape) / prior.rate
    if isinstance(prior, Beta):
        mean = prior.a / (prior.a + prior.b)
        return mean, math.sqrt(mean * (1 - mean) / (prior.a + prior.b + 1))
    return (prior.mean, prior.sd) if isinstance(prior, Normal) else (prior, 0.0)


def checked_numbers(name: str, value: Any, by_choice: bool) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if by_choice and isinstance(value, list | tuple) and len(value):
        return tuple(checked_numbers(f"{name}[{i}]", item, False) for i, item in enumerate(value))
    number = finite_number(name, value)
    if abs(number) > LARGEST:
        raise ModelError(f"{name} is {value}; its size must be at most {LARGEST:g}.")
    return number


def from_table(name: str, kind: Any, value: Any) -> Any:
    """A dataclass from a model file's table; anything else is returned as it is."""
    if not isinstance(value, Mapping):
        return value
    known = [field.name for field in fields(kind)]
    for key in value:
        if key not in known:
            raise ModelError(f"Unknown key {key!r} in {name}. {suggest(str(key), known)}")
    if kind in (Normal, Gamma, Beta) and len(value) < len(known):
        raise ModelError(f"{name} needs both {' and '.join(known)}, or a number to fix it.")
    for field in fields(kind):
        if field.default is MISSING and field.name not in value:
            raise ModelError(f"{name} needs {field.name}.")
    return kind(**value)


def checked_normal(name: str, value: Any, by_choice: bool = False) -> Any:
    value = from_table(name, Normal, value)
    if isinstance(value, Gamma | Beta):
        raise ModelError(f"{name} takes a Normal prior or a number, not a {type(value).__name__}.")
    if not isinstance(value, Normal):
        return checked_numbers(name, value, by_choice)
    sd = checked_numbers(f"{name}.sd", value.sd, by_choice)
    if any(each != 0 and each < SMALLEST for each in np.ravel(sd)):
        raise ModelError(f"{name}.sd is {sd}; it must be at least {SMALLEST:g}, or 0 to fix it.")
    return Normal(checked_numbers(f"{name}.mean", value.mean, by_choice), sd)


def checked_normal_or_beta(name: str, value: Any) -> Any:
    if isinstance(value, Mapping) and value.keys() & {"a", "b"}:
        value = from_table(name, Beta, value)
    if not isinstance(value, Beta):
        return checked_normal(name, value)
    return Beta(checked_positive(f"{name}.a", value.a), checked_positive(f"{name}.b", value.b))


def checked_precision(value: Any) -> Gamma | float:
    value = from_table("precision", Gamma, value)
    if isinstance(value, Normal | Beta):
        raise ModelError(
            f"precision takes a Gamma prior or a number, not a {type(value).__name__}."
        )
    if isinstance(value, Gamma):
        return Gamma(
            checked_positive("precision.shape", value.shape),
            checked_positive("precision.rate", value.rate),
        )
    return checked_positive("precision", value)


def checked_positive(name: str, value: Any) -> float:
    number = finite_number(name, value)
    if not SMALLEST**2 <= number <= LARGEST**2:
        raise ModelError(
            f"{name} is {value}; it must be positive, from {SMALLEST**2:g} to {LARGEST**2:g}."
        )
    return number
