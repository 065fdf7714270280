"""MATLAB files, old and v7.3."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from posixpath import join
from typing import Any

import h5py
import numpy as np

from fastvb.errors import DataError
from fastvb.io.tables.arrays import Stored, from_arrays
from fastvb.io.tables.hdf5 import check_whole_file
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size

COMPRESSED = 15  # a variable's type code
OBJECTS = (
    "MATLAB's table, string and categorical classes cannot be read: save a table with writetable, "
    "and the others with cellstr."
)


def read_matlab(path: Path, name: str, options: TableOptions) -> Table:
    from pymatreader import read_mat

    if h5py.is_hdf5(path):
        check_whole_file(path)
    else:
        check_size(name, _unpacked_bytes(path) // 8)
    with warnings.catch_warnings(record=True) as unsupported:
        warnings.simplefilter("always", UserWarning)
        variables = {key: each for key, each in read_mat(path).items() if key[0] not in "_#"}
    try:
        return from_arrays(name, dict(_arrays("", variables)), options, first=1)
    except DataError as error:
        if any(warning.category is UserWarning for warning in unsupported):
            raise DataError(f"{error} {OBJECTS}") from None
        raise


def _unpacked_bytes(path: Path) -> int:
    """From the variables' tags; SciPy's whosmat sees neither into structs nor past objects."""
    total = path.stat().st_size
    with path.open("rb") as file:
        layout = {b"IM": "<II", b"MI": ">II"}.get(file.read(128)[126:])  # version 4 has no mark
        while layout and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(layout, tag)
            end = file.tell() + size
            if kind == COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(1024), 8)
                total += struct.unpack(layout, inner)[1] - size
            file.seek(end)
    return total


def _arrays(path: str, value: Any) -> Iterator[tuple[str, Stored]]:
    """Every array in a variable. Structs come as dicts, and cells and struct arrays as lists."""
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _arrays(join(path, key), value[key])
    elif isinstance(value, list) and any(map(_is_group, value)):
        for number, each in enumerate(value, 1):
            yield from _arrays(join(path, str(number)), each)
    elif isinstance(value, list):
        yield path, Stored.of(_cells(value))
    elif np.asarray(value).dtype.kind in "biufU":
        yield path, Stored.of(np.asarray(value))


def _is_group(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(each, dict | list) or np.size(each) > 1 for each in value)
    return isinstance(value, dict) or np.ndim(value) > 1


def _cells(values: list[Any]) -> Any:
    """A vector if each cell holds one value or none, and otherwise an array of vectors."""
    vectors = [_cells(each) if isinstance(each, list) else np.ravel(each) for each in values]
    ragged = any(len(vector) > 1 for vector in vectors)
    cells = np.empty(len(vectors), object)
    for i, vector in enumerate(vectors):
        cells[i] = vector if ragged else vector.tolist()[0] if len(vector) else None
    return cells
