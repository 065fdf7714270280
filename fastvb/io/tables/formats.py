"""Each input as one plain table, by the reader for its suffix."""

import importlib.util
import json
import math
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastvb.errors import DataError, FastvbError
from fastvb.io.tables.hdf5 import read_hdf5
from fastvb.io.tables.matlab import read_matlab
from fastvb.io.tables.named_arrays import Stored, from_arrays
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size
from fastvb.io.tables.text import read_text
from fastvb.io.tables.workbook import read_workbook

Reader = Callable[[Path, str, TableOptions], Table]
UNREAD = {
    ".sav .zsav .por": "an SPSS file. In SPSS, choose File > Export > CSV Data",
    ".rds .rda .rdata": "an R data file. In R, load it and call write.csv()",
    ".jasp .omv": "a JASP or jamovi file. In that program, export the data as CSV",
    ".xml .html .htm .yaml .yml": "markup, not a table. Export the trials as CSV",
    ".sas7bdat .xpt": "a SAS file. In SAS, run PROC EXPORT with DBMS=CSV",
    ".pkl .pickle": "a Python pickle, which can run code. Load it yourself, and call to_csv()",
    ".psydat": "a PsychoPy pickle. Give the .csv file that PsychoPy saved beside it",
    ".edat .edat2 .edat3 .emrg2 .emrg3": "an E-Prime file. In E-DataAid, export it as Excel text",
    ".db .sqlite .sqlite3": "an SQLite database. Export the table of trials as CSV",
    ".numbers": "an Apple Numbers file. In Numbers, choose File > Export To > CSV",
    ".zip .tar .7z .bz2 .xz": "an archive. Unpack it, and name the files",
}


def load(source: Path | pd.DataFrame, name: str, options: TableOptions) -> Table:
    """One input as it is laid out, before any column is looked for."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name)
    for suffixes, remedy in UNREAD.items():
        if source.suffix.lower() in suffixes.split():
            raise DataError(f"{name} is {remedy}.")
    if (reader := _reader(source)) in EXTRAS:
        module, extra = EXTRAS[reader]
        if importlib.util.find_spec(module) is None:
            raise DataError(f"Reading {name} needs {module}: pip install 'fastvb[{extra}]'")
    try:
        return reader(source, name, options)
    except (FastvbError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(
            f"{name} cannot be read ({error}). Check that it is complete, and that its suffix "
            "matches its format."
        ) from error


def check_format_options(sources: Sequence[Any], options: TableOptions) -> None:
    """Refuse an option that belongs to a format which is not among the inputs."""
    readers = {_reader(each) for each in sources if isinstance(each, Path)}
    arrays = {read_hdf5, read_matlab, _read_numpy}
    for name, users, what in (
        ("from_name", {*READERS, read_text}, "files"),
        ("sheet", {read_workbook}, "workbooks"),
        ("encoding", {read_text}, "text files"),
        ("variable", {*arrays, _read_json}, "MATLAB, HDF5, NumPy and JSON files"),
        ("transpose", arrays, "MATLAB, HDF5 and NumPy files"),
        ("names", {*arrays, read_text, read_workbook}, "files without a header"),
    ):
        if getattr(options, name) and readers.isdisjoint(users):
            raise DataError(f"--{name.replace('_', '-')} is for {what}, and no input is one.")


def _reader(path: Path) -> Reader:
    suffix = path.suffix.lower()
    return next((each for each, suffixes in READERS.items() if suffix in suffixes), read_text)


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    headed = []
    for heading, column in (frame.reset_index(levels) if levels else frame).items():
        parts = heading if isinstance(heading, tuple) else [heading]  # as pivot leaves them
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "O":
            column = column.astype(object)  # lists and structs, which cannot be compared
        in_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "Mm"
        headed.append((" ".join(map(str, parts)), column.to_numpy() if in_numpy else column.array))
    return Table.of(name, headed, "position", 0)


def _read_arrow(path: Path, name: str, options: TableOptions) -> Table:
    from pyarrow import dataset

    kind = "feather" if path.suffix.lower() in (".feather", ".arrow") else "parquet"
    stored = dataset.dataset(path, format=kind)
    check_size(name, stored.count_rows() * len(stored.schema))
    return _from_frame(stored.to_table().to_pandas(integer_object_nulls=True), name)


def _read_stata(path: Path, name: str, options: TableOptions) -> Table:
    return _from_frame(pd.read_stata(path), name)


def _read_json(path: Path, name: str, options: TableOptions) -> Table:
    """Records or columns, or a record a line. Decimals stay text, so 1.10 is not 1.1."""
    if path.suffix.lower() == ".json":
        records = json.loads(path.read_bytes(), parse_float=str)
    else:
        lines = filter(bytes.strip, path.read_bytes().splitlines())
        records = [json.loads(line, parse_float=str) for line in lines]
    above = {}
    if options.variable:
        if not isinstance(records, dict) or options.variable not in records:
            raise DataError(f"{name} has no {options.variable!r} at its top level.")
        above = {key: each for key, each in records.items() if not isinstance(each, dict | list)}
        records = records[options.variable]
    for key, value in records.items() if isinstance(records, dict) else ():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            raise DataError(f"{name} keeps records under {key!r}. Give --variable {key}")
    frame = pd.DataFrame(records, dtype=object)
    return _from_frame(frame.assign(**{k: v for k, v in above.items() if k not in frame}), name)


def _read_numpy(path: Path, name: str, options: TableOptions) -> Table:
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):  # which has no name of its own
        check_size(name, math.prod(loaded.shape))
        heading = "array" if loaded.dtype.names or options.names else options.choice_column
        return from_arrays(name, {heading: Stored.of(np.array(loaded))}, options, first=0)
    with loaded, zipfile.ZipFile(path) as archive:
        check_size(name, sum(part.file_size for part in archive.infolist()) // 8)
        tree = {key: Stored.of(array) for key, array in loaded.items()}
    return from_arrays(name, tree, options, first=0)


READERS: dict[Reader, tuple[str, ...]] = {
    read_workbook: (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    _read_arrow: (".parquet", ".pq", ".pqt", ".feather", ".arrow"),
    _read_stata: (".dta",),
    _read_json: (".json", ".jsonl", ".ndjson"),
    _read_numpy: (".npy", ".npz"),
    read_hdf5: (".h5", ".hdf5", ".hdf", ".nwb"),
    read_matlab: (".mat",),
}
# The optional module that a reader needs, and the extra that installs it.
EXTRAS: dict[Reader, tuple[str, str]] = {
    read_workbook: ("python_calamine", "excel"),
    _read_arrow: ("pyarrow", "parquet"),
    read_matlab: ("pymatreader", "matlab"),
}
