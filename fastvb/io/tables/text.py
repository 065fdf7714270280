"""Delimited text: CSV, TSV and their relatives."""

import csv
import gzip
import io
import json
import re
import statistics
import warnings
from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from fastvb.errors import DataError
from fastvb.io.tables.cells import NUMBER, WORD, Column, texts
from fastvb.io.tables.header import HEAD, Rows, find_header, from_rows, named_row
from fastvb.io.tables.names import is_subject
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.quotes import RowShape
from fastvb.io.tables.table import Table, matches, plain

SEPARATORS = "\t;,| "  # in order of preference: commas and spaces also occur inside cells
LONGEST_PACKED = 31  # bytes; a longer cell would make every cell of its column as large
COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
CONTROL = re.compile(rb"\0+|[\x01-\x08\x0e-\x1f]")
BINARY_SHARE = 0.01  # of the bytes are control characters; in compressed data, a tenth are
BLOCK = 1 << 16


def read_text(path: Path, name: str, options: TableOptions) -> Table:
    source = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path
    with _opened(source) as file:
        head = file.read(BLOCK)
        encoding = options.encoding or json.detect_encoding(head)  # by its byte-order mark
        encoding = "utf-8-sig" if plain(encoding) in ("utf-8", "utf8") else encoding
        try:
            with io.TextIOWrapper(file, encoding, newline="") as decoded:
                lines, last_lines, quoted = _ends(decoded, head, name, options)
        except (UnicodeError, LookupError):
            _refuse_binary(head, name)
            raise DataError(
                f"{name} is not text in the encoding {encoding.removesuffix('-sig')}. Save it as "
                "CSV UTF-8, or name its encoding, such as --encoding cp1252."
            ) from None
    sample = "".join(lines[:HEAD])
    present = [each for each in SEPARATORS if each in sample or each == "\t"]
    separator = max(present, key=lambda each: _fit(lines[:HEAD], each, options))
    rows: Rows = []

    def check_quotes(columns: list[Column] | None = None) -> None:
        if not quoted or not any(rows[:HEAD]):
            return
        shape = RowShape(lines, rows, separator, options)
        if columns is None or any(map(shape.may_hide_in, columns)):
            with io.TextIOWrapper(_opened(source), encoding) as whole:
                shape.check_quotes(whole.read() + "\n", name)

    try:
        rows = _cells(lines, separator)
        if options.wide:
            if len(rows) < len(lines):
                check_quotes()
            return from_rows(name, rows, "line", options)
        spaced = f"{separator} " in sample  # skipping spaces slows pandas
        layout = {"sep": separator, "encoding": encoding, "skipinitialspace": spaced}
        table, columns = _long(source, name, rows, _cells(last_lines, separator), layout, options)
        check_quotes(columns)
        return table
    except (pd.errors.ParserError, csv.Error) as error:
        check_quotes()
        raise DataError(
            f"{name}: {str(error).split('C error: ')[-1].strip().rstrip('.')}. Look there for a "
            "stray separator or quotation mark, or give --wide for a row a session."
        ) from None


def _opened(source: Path | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _refuse_binary(head: bytes, name: str) -> None:
    """Tell another format from text that is damaged, or in another encoding."""
    marked = json.detect_encoding(head) in ("utf-16", "utf-32")
    if not marked and len(CONTROL.findall(head)) > max(1, BINARY_SHARE * len(head)):
        raise DataError(
            f"{name} is not in a format that fastvb reads, or lacks that format's suffix. Open it "
            "in the program that wrote it, and export the trials as CSV."
        ) from None


def _ends(
    file: io.TextIOWrapper, head: bytes, name: str, options: TableOptions
) -> tuple[list[str], list[str], bool]:
    """The first lines, which show the layout, and the last, where names may have grown longer.

    Also whether the file holds a quotation mark.
    """
    file.seek(0)
    last: deque[str] = deque(maxlen=2)
    quoted = False
    for block in iter(partial(file.read, BLOCK), ""):
        last.append(block)
        quoted |= '"' in block
        if "\0" in block:  # pandas would cut a name short there
            _refuse_binary(head, name)
            file.seek(0)
            line = next(i for i, each in enumerate(file, 1) if "\0" in each)
            raise DataError(
                f"{name}, line {line}: there is a NUL character. Save it as plain text."
            )
    file.seek(0)
    lines = list(file if options.wide else islice(file, HEAD))
    if any(line.startswith("*** Header Start ***") for line in lines[:1]):
        raise DataError(
            f"{name} is E-Prime's raw log, not a table. Open the .edat file in E-DataAid, and "
            "export it as Excel text."
        )
    return lines, "".join(last).splitlines()[HEAD:][-HEAD:], quoted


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


def _long(
    source: Path | bytes, name: str, rows: Rows, last: Rows, layout: Any, options: TableOptions
) -> tuple[Table, list[Column]]:
    """The table, and its columns as they were parsed, including those without a heading."""
    start, headings = find_header(name, rows, options)
    for line, row in enumerate(rows[start:], start + 1):
        if any(cell.strip() for cell in row[len(headings) :]):
            raise csv.Error(f"Expected {len(headings)} fields in line {line}, saw {len(row)}")
    samples = [list(cells) for cells in zip_longest(headings, *rows[start:], fillvalue="")]
    headings = [cells.pop(0) for cells in samples]
    decimal = _decimal_mark({cell.strip() for cells in samples for cell in cells}, layout["sep"])
    measured = _measurements(headings, options)
    for cells, later in zip(samples, zip_longest(*last, fillvalue=""), strict=False):
        cells += later
    types = {i: _type(cells, headings[i] in measured) for i, cells in enumerate(samples)}

    def parsed() -> list[Column]:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(source) if isinstance(source, bytes) else source,
                decimal=decimal,
                skiprows=start,
                header=None,
                names=list(types),
                dtype={i: each for i, each in types.items() if each},
                keep_default_na=False,
                na_values={i: list(BLANKS) for i, each in types.items() if not each},
                skip_blank_lines=False,
                compression=None,
                **layout | {"sep": layout["sep"].replace(" ", r"\s+")},
            )
        return [np.asarray(column, types[i]) for i, column in frame.items()]

    columns = parsed()
    if outgrown := [i for i, column in enumerate(columns) if _outgrew(column, types[i])]:
        types |= dict.fromkeys(outgrown, "O")
        columns = parsed()
    as_parsed = list(columns)
    if decimal == ",":
        naming = (*options.keys, *options.labels, *options.as_text, "session")
        for i, heading in enumerate(headings):
            if columns[i].dtype.kind in "SO":
                holds_names = is_subject(heading) or bool(matches(heading, naming))
                columns[i] = _with_points(columns[i], holds_names)
    return Table.of(name, zip(headings, columns, strict=True), "line", start + 1), as_parsed


def _measurements(headings: list[str], options: TableOptions) -> set[str]:
    """The columns that are wanted only as numbers. Any other may hold names."""
    wanted = (options.trial or "trial", *options.columns)
    tested = (column for column, _, _ in options.conditions)
    spelt = (*options.keys, *options.labels, *options.as_text, *options.missing_by_column, *tested)
    spelt += (options.choice_column, options.correct or "", options.day or "")
    return {h for name in wanted if not matches(name, spelt) for h in matches(name, headings)}


def _type(cells: list[str], measured: bool) -> str | None:
    """Text is read as fixed-width bytes, which is as fast as numbers and keeps 007 and 1.10."""
    if measured and all(NUMBER.match(cell) or cell in BLANKS for cell in cells):
        return None
    longest = max(map(len, map(str.encode, set(cells))), default=0)
    return "O" if longest > LONGEST_PACKED else f"S{(longest // WORD.itemsize + 1) * WORD.itemsize}"


def _outgrew(column: Column, asked: str | None) -> bool:
    """Whether later lines hold what the first did not: words among numbers, or longer cells."""
    if column.dtype.kind == "S":
        cells = np.ascontiguousarray(column).view(np.uint8).reshape(-1, column.itemsize)
        return bool(cells[:, -1].any())
    return asked is None and column.dtype.kind not in "iuf"


def _decimal_mark(cells: set[str], separator: str) -> str:
    """A comma if some number shows it. Without semicolons, 1,234 shows nothing."""
    commas = [cell for cell in cells if "," in cell and COMMA_NUMBER.fullmatch(cell)]
    if separator != ";":
        commas = [cell for cell in commas if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)]
    points = commas and [cell for cell in cells if re.fullmatch(r"[-+]?\d+\.\d+", cell)]
    return "," if len(commas) > len(points) else "."


def _with_points(column: Column, holds_names: bool) -> Column:
    """Decimal commas as points, unless that would make two names one."""
    codes, values = texts(column)
    fixed = [each.replace(",", ".") if COMMA_NUMBER.fullmatch(each) else each for each in values]
    if holds_names and len(set(fixed)) < len(set(values)):
        return column
    return column if fixed == list(values) else np.array(fixed, object)[codes]
