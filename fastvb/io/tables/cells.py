"""Cells as labels or numbers, however they were spelt. Only distinct values are looked at."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError

BLANKS = ("", "NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "NaT")
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# Digits that a number would not keep: subject 007, or a 17-digit identifier.
IDENTIFIER = r"0[0-9]+|[0-9]{16,}"
TRUTH = {"false": "0", "true": "1"}

Integers = NDArray[np.integer[Any]]


class Coded(NamedTuple):
    """Each cell's index into `values`, or -1 for a blank. Some values may not occur."""

    codes: Integers
    values: NDArray[Any]

    def at(self, rows: Any = slice(None)) -> NDArray[Any]:
        """The values in `rows`, with NaN or "" for a blank."""
        codes = self.codes[rows]
        if codes.min(initial=0) >= 0:
            return self.values[codes]
        blank: Any = "" if self.values.dtype.kind == "U" else np.nan
        return np.append(self.values, blank)[codes]


def code_type(count: int) -> np.dtype[Any]:
    """The narrowest signed type with room for `count` and one more: passes over it are faster."""
    return np.min_scalar_type(-count - 2)


def encode(column: pd.Series, match_case: bool = False) -> Coded:
    """A column as labels. Spellings that differ in spaces or case become the commonest one."""
    if column.dtype == np.int64 and len(column):
        cells = column.to_numpy()
        low, high = int(cells.min()), int(cells.max())
        if high - low < min(len(cells), 2**15):  # small numbers are their own codes
            codes = np.subtract(cells, np.int64(low), dtype=code_type(high - low), casting="unsafe")
            return Coded(codes, low + np.arange(high - low + 1))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.cat.codes.to_numpy(), column.cat.categories
    else:
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise DataError(f"{column.name!r} holds lists; give each cell one value.") from None
    if distinct.dtype.kind in "iuf":
        return Coded(codes.astype(code_type(len(distinct))), _narrowed(distinct.to_numpy()))

    texts = pd.Series([_text(value) for value in distinct.tolist()], dtype=object)
    texts = texts[~texts.isin(BLANKS)]
    if texts.str.fullmatch(NUMBER).all() and not texts.str.fullmatch(IDENTIFIER).any():
        texts = folded = pd.to_numeric(texts)
    else:
        folded = texts if match_case else texts.str.casefold()
    if folded.duplicated().any():
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))[texts.index]
        commonest = np.argsort(-counts, kind="stable")
        texts, folded = texts.iloc[commonest], folded.iloc[commonest]
    merged = np.full(len(distinct) + 1, -1, code_type(len(distinct)))  # the last serves code -1
    merged[texts.index] = pd.factorize(folded)[0]
    values = texts[~folded.duplicated()].to_numpy()
    return Coded(
        merged.take(codes), values.astype(str) if values.dtype == object else _narrowed(values)
    )


def numbers(column: pd.Series) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A column as numbers with NaN for blanks, and which cells hold something else."""
    if column.dtype.kind in "iufb":
        whole = column.dtype.kind == "i" and not column.hasnans
        values = column.to_numpy(np.int64) if whole else column.to_numpy(float, na_value=np.nan)
        return values, np.zeros(len(column), bool)
    coded = encode(column)
    texts = pd.Series(coded.values, dtype=object).replace({"False": 0, "True": 1})
    values = np.append(pd.to_numeric(texts, errors="coerce").to_numpy(float), np.nan)[coded.codes]
    return values, np.isnan(values) & (coded.codes >= 0)


def spelling(value: Any) -> str:
    """How a choice is written in results: 1, 1.0 and " 01" are all "1"."""
    text = _text(value)
    if not re.fullmatch(NUMBER, text) or not math.isfinite(number := float(text)):
        return text
    return str(int(number)) if number.is_integer() else repr(number)


def identity(value: Any, match_case: bool = False) -> str:
    """What decides whether two choices are the same."""
    text = spelling(value)
    return TRUTH.get(text.casefold(), text if match_case else text.casefold())


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            raise DataError(f"The text {value!r} is not UTF-8; save it as UTF-8.") from None
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split())
    text = text.replace("−", "-").removesuffix(" 00:00:00")
    return text.title() if text.casefold() in TRUTH else text


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as integers: MATLAB, and any column with a blank, stores them as floats."""
    if values.dtype.kind != "f":
        return values if values.dtype == np.uint64 else values.astype(np.int64)
    whole = np.all((np.abs(values) < 2.0**53) & (values == np.round(values)))
    return values.astype(np.int64) if whole else values
