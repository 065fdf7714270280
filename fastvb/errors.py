"""The errors that a user can act on. Each message names the place and the remedy."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any


class FastvbError(Exception):
    """Base of every refusal; the command line prints these without a traceback."""


class ModelError(FastvbError, ValueError):
    """A model, a setting or a study cannot be used."""


class DataError(FastvbError, ValueError):
    """An input is damaged, ambiguous or past a stated limit."""


class OutputError(FastvbError, OSError):
    """An output cannot be written safely."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: its closest match, then every valid one."""
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return f"{hint}Choose from: {', '.join(names)}."


@contextmanager
def within(*places: object) -> Iterator[None]:
    """Put a file's or a table's name before the refusal of a model or a study."""
    try:
        yield
    except ModelError as error:
        raise ModelError(": ".join(map(str, (*places, error)))) from None


def one_of(name: str, value: Any, known: Iterable[str]) -> str:
    """`value` if it is among `known`, or a refusal that lists them."""
    known = list(known)
    if not isinstance(value, str) or value not in known:
        raise ModelError(f"Unknown {name} {value!r}. {suggest(str(value), known)}")
    return value


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`, or a refusal that names it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ModelError(f"{name} is {value!r}; it must be a whole number from {low} to {high}.")
    return int(value)


def finite_number(name: str, value: Any) -> float:
    """`value` as a finite float, or a refusal that names it."""
    with suppress(OverflowError):  # a whole number too large for a float
        if not isinstance(value, bool) and isinstance(value, Real) and math.isfinite(value):
            return float(value)
    raise ModelError(f"{name} is {value!r}; it must be a finite number.")


def share(name: str, value: Any) -> float:
    """`value` as a float from 0 to 1, or a refusal that names it."""
    number = finite_number(name, value)
    if not 0 <= number <= 1:
        raise ModelError(f"{name} is {number:g}; it must be a share, from 0 to 1.")
    return number
