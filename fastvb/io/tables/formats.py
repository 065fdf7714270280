"""Choosing a reader by a file's suffix."""

import importlib.util
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fastvb.errors import DataError, FastvbError, suggest
from fastvb.io.paths import check_file
from fastvb.io.tables.hdf5 import read_hdf5
from fastvb.io.tables.header import from_rows, named_row
from fastvb.io.tables.matlab import read_matlab
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size, matches
from fastvb.io.tables.text import read_text

LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
# The reader, the optional module that it needs, and the extra that installs that.
Format = tuple[Callable[[Path, str, TableOptions], Table], str | None, str | None]


def load(source: Any, name: str, options: TableOptions) -> Table:
    """One input as it is laid out, before any column is looked for."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name)
    check_file(path := Path(source))
    reader, module, extra = _format(path)
    if module and importlib.util.find_spec(module) is None:
        raise DataError(f"Reading {name} needs {module}: pip install 'fastvb[{extra}]'")
    try:
        return reader(path, name, options)
    except (FastvbError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(
            f"{name} cannot be read ({error}). Check that it is complete, and that its suffix "
            "matches its format."
        ) from error


def check_format_options(sources: Sequence[Any], options: TableOptions) -> None:
    """Refuse an option that belongs to a format which is not among the inputs."""
    readers = {_format(Path(each))[0] for each in sources if not isinstance(each, pd.DataFrame)}
    for names, users, what in (
        (["sheet"], {_read_workbook}, "workbooks"),
        (["encoding"], {read_text}, "text files"),
        (["variable", "names", "transpose"], {read_hdf5, read_matlab}, "MATLAB and HDF5 files"),
    ):
        for name in names:
            if getattr(options, name) != getattr(TableOptions, name) and readers.isdisjoint(users):
                raise DataError(f"--{name} is for {what}, and no input is one. Leave it out.")


def _format(path: Path) -> Format:
    return READERS.get(path.suffix.lower(), (read_text, None, None))


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    frame = frame.reset_index(levels) if levels else frame
    if isinstance(frame.columns, pd.MultiIndex):  # as pivot leaves them
        frame = frame.set_axis([" ".join(map(str, each)).strip() for each in frame.columns], axis=1)
    return Table(name, frame.reset_index(drop=True), "position")


def _read_parquet(path: Path, name: str, options: TableOptions) -> Table:
    from pyarrow.parquet import read_metadata

    declared = read_metadata(path)
    check_size(name, declared.num_rows * declared.num_columns)
    return _from_frame(pd.read_parquet(path), name)


def _check_workbook(path: Path, name: str) -> None:
    """The reader fills in a sheet up to its furthest cell, and aborts if memory runs out."""
    with zipfile.ZipFile(path) as archive:
        check_size(name, sum(part.file_size for part in archive.infolist()) // 8)
        for part in archive.namelist():
            with archive.open(part) as file:
                corner = LAST_CELL.search(file.read(4096))
            if corner:
                columns = sum((c - 64) * 26**i for i, c in enumerate(corner[1][::-1]))
                where = (
                    f"{name}, with a sheet that reaches cell {(corner[1] + corner[2]).decode()},"
                )
                check_size(where, columns * int(corner[2]))


def _read_workbook(path: Path, name: str, options: TableOptions) -> Table:
    if path.suffix.lower() != ".xls":  # which is not packed, and has small sheets
        _check_workbook(path, name)
    with pd.ExcelFile(path, engine="calamine") as book:
        sheets = [str(sheet) for sheet in book.sheet_names]
        if (asked := options.sheet) is not None:
            found = matches(asked, sheets) or matches(asked, range(1, len(sheets) + 1))
            if not found:
                raise DataError(f"{name} has no sheet {asked!r}. {suggest(asked, sheets)}")
            sheets = [sheets[found[0]]]
        read = pd.read_excel(book, sheets, header=None, dtype=object, na_filter=False)
    grids = {sheet: cells.to_numpy().tolist() for sheet, cells in read.items() if cells.size}
    named = {sheet: named_row(rows, options)[0] for sheet, rows in grids.items()}
    best = [sheet for sheet in grids if named[sheet] == max(named.values())]
    if len(best) > 1:
        raise DataError(
            f"{name}: the trials could be on any of the sheets {', '.join(map(str, best))}. Name "
            "one with --sheet."
        )
    return from_rows(name, grids[best[0]] if best else [], "row", options)


READERS: dict[str, Format] = {
    **dict.fromkeys(
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (_read_workbook, "python_calamine", "excel")
    ),
    **dict.fromkeys((".parquet", ".pq"), (_read_parquet, "pyarrow", "parquet")),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".nwb"), (read_hdf5, None, None)),
    ".mat": (read_matlab, "pymatreader", "matlab"),
}
