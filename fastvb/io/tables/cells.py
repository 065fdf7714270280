"""Cells as text or numbers, in whatever type a format stored them.

A column is a NumPy or pandas array. Only its distinct cells are ever looked at in Python.
"""

import re
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fastvb.errors import DataError
from fastvb.io.tables.options import BLANKS
from fastvb.io.tables.ordering import Integers, paired

NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?[eE][-+][0-9]{2}")  # as programs write it, unlike 1E2
MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?")
# Full-width forms, as East Asian keyboards type them, and the minus sign.
LOOKALIKES = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)} | {ord("−"): ord("-")}
LISTED_KEY = re.compile(r"\[u?'([^']+)'\]")  # how PsychoPy saves a key when it stores all of them
TRUTH = {"false": "0", "true": "1"}
BOOLEANS = {bool, np.bool_}  # which hash as 0 and 1 do
WORD = np.dtype(np.int64)  # bytes are compared and hashed eight at a time
FEW = 16  # values, which are quicker counted one at a time than hashed
SMALL = 1 << 16  # holds every cell of one or two characters
SPARSEST = 16  # slots in a table of codes for each row
HASH_SLOTS = 1 << 14  # to start with; the default of one a row overflows the cache

Column = Any
Mask = NDArray[np.bool_]


class Coded(NamedTuple):
    """Each cell's index into `values`, or -1 for a blank."""

    codes: Integers
    values: NDArray[Any]

    def counts(self) -> Integers:
        """How many cells hold each value."""
        if (size := len(self.values)) <= FEW:
            return np.array([np.count_nonzero(self.codes == i) for i in range(size)], int)
        return np.bincount(self.codes + 1, minlength=size + 1)[1:]

    def at(self, rows: Any = slice(None)) -> NDArray[Any]:
        """The values in `rows`, with NaN or "" for a blank."""
        codes = self.codes[rows]
        if codes.min(initial=0) >= 0:
            return self.values[codes]
        blank: Any = "" if self.values.dtype.kind in "UO" else np.nan
        return np.append(self.values, blank)[codes]


def factorized(column: Column) -> Coded:
    """The distinct cells, as they are stored. Narrow codes make every later pass faster."""
    if column.dtype == np.int64 and len(column):
        return _distinct_integers(np.asarray(column))
    if column.dtype.kind == "S" and len(column):
        return _distinct_bytes(column)
    try:
        codes, distinct = pd.factorize(column, size_hint=HASH_SLOTS)
    except (TypeError, NotImplementedError):  # lists, which are read as they would be written
        codes, distinct = pd.factorize(pd.Series(column).map(str, na_action="ignore"))
    untyped = column.dtype == object and infer_dtype(distinct) != "string"
    if untyped and infer_dtype(column) != "boolean" and BOOLEANS & set(map(type, column)):
        spelt = (str(cell) if type(cell) in BOOLEANS else cell for cell in column)
        return factorized(np.fromiter(spelt, object))
    return _narrow(codes, np.asarray(distinct, None if distinct.dtype.kind in "iuf" else object))


def changes(column: Column) -> Mask:
    """Which cells may differ from the one above, as they are stored. The first always does."""
    parts = _words(column) if column.dtype.kind == "S" else [column]
    if column.dtype == object:  # whose cells may not be comparable
        parts = [factorized(column).codes]
    changed = np.zeros(len(column), bool)
    changed[:1] = True
    for part in parts:
        differs = part[1:] != part[:-1]
        in_numpy = isinstance(differs, np.ndarray)
        changed[1:] |= differs if in_numpy else differs.to_numpy(bool, na_value=True)
    return changed


def texts(column: Column) -> Coded:
    """A column as text, with "" for an empty cell. Values may repeat."""
    codes, cells = factorized(column)
    return Coded(codes, np.array([*map(text, cells), ""], object))  # the last serves code -1


def holds(column: Column, wanted: Collection[str]) -> Mask:
    """Which cells hold one of these words, where "" is an empty cell. A number is no word."""
    if column.dtype.kind in "iuf":
        return pd.isna(column) & ("" in wanted)
    if column.dtype.kind != "S":
        codes, spelt = texts(column)
        return np.array([each in wanted for each in spelt])[codes]
    encoded = [each.encode() for each in wanted]
    initials = np.zeros(256, bool)  # most cells are ruled out by their first byte
    initials[[*b"\0 \t", *(each[0] for each in encoded if each)]] = True
    found = initials.take(np.ascontiguousarray(column).view(np.uint8)[:: column.itemsize])
    found[found] = np.isin(np.strings.strip(column[found]), encoded)
    return found


def numbers(column: Column) -> tuple[NDArray[Any], Mask]:
    """A column as numbers with NaN for blanks, and which cells hold something else."""
    if column.dtype.kind in "iufb":
        if isinstance(column, np.ndarray) and (column.dtype.kind == "i" or column.dtype == float):
            return column, np.zeros(len(column), bool)
        return pd.Series(column).to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    codes, spelt = texts(column)
    values = np.array([number(TRUTH.get(each.lower()) or each) for each in spelt])
    words = np.isnan(values) & [each not in BLANKS for each in spelt]
    return values[codes], words[codes]


def text(cell: Any) -> str:
    """A cell as it would be typed, without stray spaces."""
    if isinstance(cell, bytes):
        try:
            cell = cell.decode()
        except UnicodeDecodeError:
            raise DataError(f"The text {bytes(cell)!r} is not UTF-8; save it as UTF-8.") from None
    elif isinstance(cell, float | np.floating) and cell.is_integer():
        cell = int(cell)
    if not (spelt := " ".join(str(cell).split())).isascii():
        spelt = unicodedata.normalize("NFC", spelt).translate(LOOKALIKES)
    if "\0" in spelt:
        raise DataError(f"The text {spelt!r} holds a NUL character; remove it.")
    return midnight[1] if (midnight := MIDNIGHT.fullmatch(spelt)) else spelt


def truth_titled(spelt: str) -> str:
    """A boolean as Python writes it, so that every format gives the same label."""
    return spelt.title() if spelt in ("TRUE", "FALSE", "true", "false") else spelt


def spelling(cell: Any) -> str:
    """How a choice is written in results: 1, 1.0 and " 01" are all "1"."""
    spelt = truth_titled(text(cell))
    if listed := LISTED_KEY.fullmatch(spelt):
        spelt = listed[1]
    if SCIENTIFIC.fullmatch(spelt):
        return text(float(spelt))
    whole = re.fullmatch(r"([-+]?[0-9]{1,30})(\.0*)?", spelt)
    return str(int(whole[1])) if whole else spelt


def identity(cell: Any, match_case: bool | None = False) -> str:
    """What decides whether two choices are the same."""
    spelt = spelling(cell)
    return TRUTH.get(spelt.lower(), spelt if match_case else spelt.lower())


def number(spelt: str) -> float:
    """NaN for anything else."""
    return float(spelt) if NUMBER.fullmatch(spelt) or spelt.lower() in ("inf", "-inf") else np.nan


def _narrow(codes: Integers, distinct: NDArray[Any]) -> Coded:
    return Coded(codes.astype(np.min_scalar_type(-len(distinct) - 2)), distinct)


def _distinct_integers(values: NDArray[np.int64]) -> Coded:
    """Small numbers index a table of their codes, which is faster than hashing them."""
    if (highest := int(values.view(np.uint64).max())) >= min(SMALL, SPARSEST * len(values)):
        return _narrow(*pd.factorize(values, size_hint=HASH_SLOTS))
    present = np.zeros(highest + 1, bool)
    present[values] = True
    codes, distinct = _narrow(present.cumsum() - 1, np.flatnonzero(present))
    return Coded(codes.take(values), distinct)


def _distinct_bytes(column: Column) -> Coded:
    first, *others = _words(column)
    codes, distinct = _distinct_integers(first)
    if not (others := [word for word in others if word.any()]):
        return Coded(codes, distinct.view("S8"))
    for word in others:
        codes = paired(codes, _distinct_integers(word).codes)
    cells = np.empty(int(codes.max()) + 1, column.dtype)
    cells[codes] = column
    return _narrow(codes, cells)


def _words(column: Column) -> NDArray[np.int64]:
    width = -(-column.itemsize // WORD.itemsize)
    padded = np.ascontiguousarray(column, f"S{width * WORD.itemsize}")
    return padded.view(WORD).reshape(len(column), width).T
