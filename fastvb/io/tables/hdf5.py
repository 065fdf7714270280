"""HDF5 files with a lab's own names, and NWB trials tables."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename, join
from typing import Any, TypeAlias

import h5py
import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.io.checked_hdf5 import check_storage, file_of, member, open_hdf5
from fastvb.io.tables.cells import text
from fastvb.io.tables.named_arrays import Stored, Tree, from_arrays
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size, plain

NWB_TRIALS = "intervals/trials"
NWB_LABELS = ("general/subject/subject_id", "general/session_id")

Node: TypeAlias = h5py.Group | h5py.Dataset


def read_hdf5(path: Path, name: str, options: TableOptions) -> Table:
    with open_hdf5(path) as file:
        if "nwb_version" in file.attrs or path.suffix.lower() == ".nwb":
            return from_arrays(name, _nwb_trials(file, name, options), options, first=0)
        if not options.variable:
            _refuse_own_layout(file, name)
        tree: Tree = {}
        for where, node in _nodes(file, (options.variable or "").strip("/")):
            if "pandas_type" in node.attrs:
                raise DataError(
                    f"{name} is in pandas' own HDF5 format, which can run code when it is read. "
                    "Load it with pandas.read_hdf(), and call to_csv() or fit the DataFrame."
                )
            if isinstance(node, h5py.Dataset):
                tree[where] = _stored(node)
            tree |= {join(where, key): value for key, value in _attributes(node)}
        table = from_arrays(name, tree, options, first=0)
        has_correct = "correct" in table.columns and _has_own_correct(tree, options)
        return replace(table, has_correct=has_correct)


def check_whole_file(path: Path) -> None:
    """Vet a file that another library will read in full."""
    with open_hdf5(path) as file:
        datasets = [node for _, node in _nodes(file, "") if isinstance(node, h5py.Dataset)]
        for dataset in datasets:
            check_storage(dataset)
        check_size(str(path), sum(dataset.size or 0 for dataset in datasets))


def _refuse_own_layout(file: h5py.File, name: str) -> None:
    """A table would join the sequences that /offsets parts, and lose /choice_labels."""
    choices = member(file, "choices")
    offsets = member(file, "offsets")
    if not isinstance(choices, h5py.Dataset):
        return
    if isinstance(offsets, h5py.Dataset) and _read(offsets).ravel()[-1:].tolist() == [choices.size]:
        cause = "is already split into sequences by /offsets"
    elif choices.dtype.kind in "iuf" and member(file, "choice_labels") is not None:
        cause = "already names its choices in /choice_labels"
    else:
        return
    raise DataError(
        f"{name} {cause}, so it is not read as a table. Leave out table options such as --choice "
        "and --missing; store a missed trial as -1, and give --correct a choice, not a column."
    )


def _has_own_correct(tree: Tree, options: TableOptions) -> bool:
    """Whether the choices are /choices, with /correct beside them as in fastvb's own layout."""
    if "choices" not in tree or "correct" not in tree or tree["correct"].attribute:
        return False
    named = (
        plain(options.choice.strip("/")) == "choices" if options.choice else "choice" not in tree
    )
    shape = tree["choices"].shape[:: -1 if options.transpose else 1]
    return named and len(shape) == 2 and math.prod(tree["correct"].shape) == shape[0]


def _nwb_trials(file: h5py.File, name: str, options: TableOptions) -> Tree:
    where = (options.variable or NWB_TRIALS).strip("/")
    table = member(file, where)
    if not isinstance(table, h5py.Group):
        raise DataError(f"{name} has no table at /{where}. Give its path with --variable.")
    # A column with an index holds a list a trial. One that is only called x_index is listed itself.
    listed = set(map(text, table.attrs.get("colnames", ())))
    flat = [key for key in table if f"{key}_index" not in table or f"{key}_index" in listed]
    nodes = {basename(label): member(file, label) for label in NWB_LABELS}
    nodes |= {key: member(table, key) for key in flat}
    return {join(where, k): _stored(v) for k, v in nodes.items() if isinstance(v, h5py.Dataset)}


def _nodes(file: h5py.File, wanted: str) -> Iterator[tuple[str, Node]]:
    """Everything in the file. A link out of it, below `wanted`, may be a session: it is refused."""
    waiting: list[tuple[str, Node]] = [("", file)]
    seen = {file["/"].id}
    for where, node in waiting:
        yield where, node
        for key in node if isinstance(node, h5py.Group) else ():
            path = join(where, key)
            try:
                child = member(node, key)
            except DataError:
                below = f"{path}/".startswith(f"{wanted}/".lstrip("/"))
                if below or f"{wanted}/".startswith(f"{path}/"):
                    raise
                continue
            if isinstance(child, h5py.Group) and child.id not in seen:
                seen.add(child.id)
                waiting.append((path, child))
            elif isinstance(child, h5py.Dataset):
                waiting.append((path, child))


def _attributes(node: Node) -> Iterator[tuple[str, Stored]]:
    for key in node.attrs:
        value = np.asarray(node.attrs[key])
        stored = Stored.of(value)._replace(attribute=True)
        hidden = isinstance(node, h5py.Group) and key in node
        if (stored.text or value.dtype.kind in "biuf") and not hidden:
            yield key, stored


def _stored(dataset: h5py.Dataset) -> Stored:
    is_text = h5py.check_string_dtype(dataset.dtype) is not None
    shape = (0,) if dataset.shape is None else dataset.shape
    return Stored(shape, partial(_read, dataset), dataset.dtype.names or (), is_text)


def _read(dataset: h5py.Dataset) -> NDArray[Any]:
    where = f"{file_of(dataset)}: {dataset.name}"
    check_storage(dataset)
    check_size(where, max(dataset.size, dataset.nbytes // 8))
    if h5py.check_ref_dtype(dataset.dtype) or dataset.dtype.subdtype:
        raise DataError(f"{where} must hold numbers or text.")
    values = np.asarray(dataset[()])
    if isinstance(elements := dataset.attrs.get("elements"), h5py.Reference):  # NWB's EnumData
        return _read(dataset.file[elements])[values]
    return values
