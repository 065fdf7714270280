"""Delimited text: CSV, TSV and their relatives."""

import csv
import gzip
import re
import statistics
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from fastvb.errors import DataError
from fastvb.io.tables.cells import BLANKS, IDENTIFIER
from fastvb.io.tables.header import HEAD, Rows, find_header, from_rows, named_row
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, matches

SEPARATORS = "\t;,| "  # in order of preference: commas and spaces also occur inside cells


def read_text(path: Path, name: str, options: TableOptions) -> Table:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=options.encoding, newline="") as file:
            lines = list(file if options.wide else islice(file, HEAD))
        separator = max(SEPARATORS, key=lambda each: _fit(lines[:HEAD], each, options))
        if options.wide:
            return from_rows(name, _cells(lines, separator), "line", options)
        return _long(path, name, lines, separator, options)
    except (UnicodeError, LookupError):
        raise DataError(
            f"{name} is not text in the encoding {options.encoding.removesuffix('-sig')}. Save it "
            "as CSV UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise DataError(
            f"{name}: {str(error).split('C error: ')[-1].strip().rstrip('.')}. Look there for a "
            "stray separator or quotation mark, or give --wide for a row a session."
        ) from None


def _cells(lines: Iterable[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _fit(lines: list[str], separator: str, options: TableOptions) -> tuple[int, bool, bool]:
    """How well a separator explains the first lines."""
    try:
        rows = [row for row in _cells(lines, separator) if row]
    except csv.Error:  # with the wrong separator, a long line is one oversized cell
        return -1, False, False
    found, at = named_row(rows, options)
    widths = [len(row) for row in rows[at:]] or [0]
    if separator == " " and found and widths[0] == 1 and set(widths[1:]) != {2}:
        # One column of phrases, rather than a column behind R's row names.
        return 0, False, False
    return found, bool(found) and widths[0] > 1, statistics.median_high(widths) > 1


def _long(path: Path, name: str, lines: list[str], separator: str, options: TableOptions) -> Table:
    rows = _cells(lines, separator)
    spaced = any(f"{separator} " in line for line in lines)  # skipping spaces slows pandas
    start, found = find_header(name, rows, options)
    headings, body = found or [], rows[start:]
    for line, row in enumerate(body, start + 1):
        if any(cell.strip() for cell in row[len(headings) :]):
            raise csv.Error(f"Expected {len(headings)} fields in line {line}, saw {len(row)}")
    headings += [""] * (max(map(len, body), default=0) - len(headings))
    columns = range(len(headings))
    keys = [i for each in (*options.keys, "session", "trial") for i in matches(each, headings)]
    labels = keys + [i for each in options.labels for i in matches(each, headings)]
    identifiers = [i for i in labels if _has_identifiers([row[i] for row in body if i < len(row)])]
    blanks: Any = {i: list(BLANKS) for i in columns}
    if not keys:  # NA as a choice stays text for now, so that its row is not taken for empty
        blanks |= {i: [""] for i in matches(options.choice_column, headings)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # cells.encode reconciles them
        frame = pd.read_csv(
            path,
            sep=r"\s+" if separator == " " else separator,
            decimal=_decimal_mark(body, separator),
            encoding=options.encoding,
            skiprows=start,
            header=None,
            names=list(columns),
            dtype=dict.fromkeys(identifiers, "str"),
            keep_default_na=False,
            na_values=blanks,
            skipinitialspace=spaced,
            skip_blank_lines=False,
        )
    frame.columns = pd.Index(headings)
    frame.index = pd.RangeIndex(start + 1, start + 1 + len(frame))
    return Table(name, frame, "line", typed=True)


def _has_identifiers(cells: list[str]) -> bool:
    return any(re.fullmatch(IDENTIFIER, cell.strip()) for cell in cells)


def _decimal_mark(rows: Rows, separator: str) -> str:
    """A comma if some number shows it. Without semicolons, 1,234 shows nothing."""
    cells = {cell.strip() for row in rows for cell in row}
    commas = [cell for cell in cells if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", cell)]
    if separator != ";":
        commas = [cell for cell in commas if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)]
    points = [cell for cell in cells if re.fullmatch(r"[-+]?\d+\.\d+", cell)]
    return "," if len(commas) > len(points) else "."
