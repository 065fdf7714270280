"""MATLAB files, old and v7.3."""

import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from posixpath import join
from typing import Any, NoReturn

import h5py
import numpy as np

from fastvb.errors import DataError
from fastvb.io.tables.cells import text
from fastvb.io.tables.hdf5 import check_whole_file
from fastvb.io.tables.named_arrays import Stored, from_arrays
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size

COMPRESSED = 15  # a variable's type code
PLAIN_CLASS = re.compile(r"char|cell|struct|logical|double|single|u?int\d+|canonical empty")
# The fields that SciPy gives an object, before and from 1.18, and the one that holds its class.
OPAQUE_FIELDS = {
    ("s0", "s1", "s2", "arr"): "s2",
    ("_TypeSystem", "_Class", "_ObjectMetadata"): "_Class",
}


class MatlabObject(str):
    """The class of a value that is stored as a handle, such as a table."""

    def refuse(self) -> NoReturn:
        raise DataError(
            f"MATLAB's class {self} cannot be read. Save a table with writetable, and convert a "
            "string or categorical with cellstr."
        )


def read_matlab(path: Path, name: str, options: TableOptions) -> Table:
    from pymatreader import read_mat

    if version_73 := h5py.is_hdf5(path):
        check_whole_file(path)
    else:
        check_size(name, _unpacked_bytes(path) // 8)
    with warnings.catch_warnings(action="ignore"):  # about objects, which are refused if needed
        loaded = read_mat(path, ignore_fields=["#subsystem#"])
    variables = {key: each for key, each in loaded.items() if key[0] not in "_#"}
    if version_73:
        with h5py.File(path) as file:
            variables = _restored(variables, file)
    tree = dict(_arrays("", variables))
    try:
        return from_arrays(name, tree, options, first=1)
    except DataError as error:
        problem = str(error) if str(error).startswith(name) else f"{name}: {error}"
        for stored in tree.values():  # what is lacking may be inside an object
            try:
                stored.read()
            except DataError as unread:
                raise DataError(problem + f" {unread}" * (str(unread) not in problem)) from None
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


def _restored(value: Any, node: Any) -> Any:
    """What pymatreader drops from v7.3: a cell array's shape, and an object's class."""
    if not PLAIN_CLASS.fullmatch(kind := text(node.attrs.get("MATLAB_class", "struct"))):
        return MatlabObject(kind)
    if isinstance(node, h5py.Group) and isinstance(value, dict):
        return {key: _restored(each, node[key]) for key, each in value.items()}
    if isinstance(node, h5py.Group) or not h5py.check_ref_dtype(node.dtype):
        return value
    file = node.file
    references = node[()].ravel()
    if len(references) == 1 and kind == "cell":  # which pymatreader has unwrapped
        return _restored(value, file[references[0]])
    cells = [_restored(each, file[at]) for each, at in zip(value, references, strict=True)]
    height = node.shape[-1]  # the axes are stored in reverse
    return cells if height in (1, len(cells)) else [cells[row::height] for row in range(height)]


def _arrays(path: str, value: Any) -> Iterator[tuple[str, Stored]]:
    """Every array in a variable. Structs come as dicts, and cells and struct arrays as lists."""
    if isinstance(value, dict) and (kind := OPAQUE_FIELDS.get(tuple(value))):
        value = MatlabObject(text(np.ravel(value[kind])[0]))
    if value is None or isinstance(value, MatlabObject):
        yield path, Stored((), (value or MatlabObject("string")).refuse)
    elif isinstance(value, dict):
        for key in sorted(value):
            if _holds_groups(value[key]):
                yield from _shares(join(path, key), value, key)
            yield from _arrays(join(path, key), value[key])
    elif _holds_groups(value):
        for number, each in enumerate(value, 1):
            yield from _arrays(join(path, str(number)), each)
    elif isinstance(value, list):
        yield path, Stored.of(_cells(value))._replace(padded=False)
    elif (array := np.asarray(value)).dtype.kind in "biufU":
        yield path, Stored.of(array if array.size else np.array(np.nan))


def _shares(path: str, fields: dict[str, Any], key: str) -> Iterator[tuple[str, Stored]]:
    """A field with an entry for each cell of `fields[key]`, such as a dose, describes the cells."""
    for other, entries in fields.items():
        listed = isinstance(entries, list) or getattr(entries, "ndim", 0) == 1
        if other != key and listed and len(entries) == len(fields[key]):
            for number, entry in enumerate(entries, 1):
                for at, stored in _arrays(join(path, str(number), other), entry):
                    yield at, stored._replace(attribute=True)


def _holds_groups(value: Any) -> bool:
    """Whether the cells of a list hold more than a value or a vector each."""
    return isinstance(value, list) and any(
        any(isinstance(inner, dict | list) or np.size(inner) > 1 for inner in each)
        if isinstance(each, list)
        else isinstance(each, dict | MatlabObject | None) or np.ndim(each) > 1
        for each in value
    )


def _cells(values: list[Any]) -> Any:
    """A vector if each cell holds one value or none, a matrix, or else an array of vectors."""
    vectors = [_cells(each) if isinstance(each, list) else np.ravel(each) for each in values]
    if all(isinstance(each, list) for each in values) and len(set(map(len, vectors))) == 1:
        return np.stack(vectors)
    ragged = any(len(vector) > 1 for vector in vectors)
    cells = np.empty(len(vectors), object)
    for i, vector in enumerate(vectors):
        cells[i] = vector if ragged else vector.tolist()[0] if len(vector) else None
    return cells
