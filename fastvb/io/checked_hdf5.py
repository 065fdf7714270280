"""Reading HDF5 files from others: nothing outside the file, and nothing that was never written."""

import math
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError, FastvbError
from fastvb.io.input_files import check_file

MAX_CHUNK_BYTES = 256 << 20  # HDF5 unpacks a whole chunk to read any part of it
MAX_LINKS = 16  # HDF5's own limit, which stops a circle of links
_ELSEWHERE = "fastvb reads no file but those it is given: name that file, or copy the data in."


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn the many ways in which h5py reports a damaged file into one refusal."""
    try:
        yield
    except FastvbError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise DataError(
            f"{path} cannot be read as HDF5: {error}. It may be damaged, cut short or still being "
            "written; copy or export it again."
        ) from None


def open_hdf5(path: Path) -> h5py.File:
    check_file(path)
    with reading(path):
        return h5py.File(path, "r")


def file_of(node: h5py.HLObject) -> str:
    """Several times quicker than `node.file.filename`."""
    return os.fsdecode(h5py.h5f.get_name(node.id))


def member(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset | None:
    """`group[name]`, or None. Links are followed a step at a time, so none leaves the file."""
    where = f"{file_of(group)}: {posixpath.join(group.name, name)}"
    node = group.file if name.startswith("/") else group
    steps = name.split("/")
    links = 0
    while steps:
        step = steps.pop(0)
        if step in ("", "."):
            continue
        link = node.get(step, getlink=True) if isinstance(node, h5py.Group) else None
        if isinstance(link, h5py.ExternalLink):
            raise DataError(f"{where} is a link to {link.filename}. {_ELSEWHERE}")
        if link is None and not links:
            return None
        if link is None or links > MAX_LINKS:
            raise DataError(f"{where} is a link that leads nowhere; point it at the data.")
        if isinstance(link, h5py.SoftLink):
            node = node.file if link.path.startswith("/") else node
            steps = link.path.split("/") + steps
            links += 1
        else:
            node = node[step]
    return node


def check_storage(dataset: h5py.Dataset) -> None:
    """Refuse values that lie in other files, or that HDF5 would make up as zeros."""
    where = f"{file_of(dataset)}: {dataset.name}"
    if dataset.is_virtual or dataset.external:
        kind = "is a virtual dataset" if dataset.is_virtual else "keeps its values in another file"
        raise DataError(f"{where} {kind}. {_ELSEWHERE}")
    if not dataset.size:
        return
    if dataset.chunks:
        size = math.prod(dataset.chunks) * dataset.dtype.itemsize
        if size > MAX_CHUNK_BYTES:
            raise DataError(
                f"{where} has chunks of {size >> 20:,} MB; the limit is {MAX_CHUNK_BYTES >> 20} MB."
                " Write it with smaller chunks."
            )
        sizes = zip(dataset.shape, dataset.chunks, strict=True)
        counts = ((length + chunk - 1) // chunk for length, chunk in sizes)
        written = dataset.id.get_num_chunks() >= math.prod(counts)
    else:
        whole = h5py.h5i.get_file_id(dataset.id).get_filesize()
        written = 0 < dataset.id.get_storage_size() <= whole
    if not written:
        raise DataError(
            f"{where} declares {dataset.size:,} values, but the file does not hold them all. "
            "Write every value, or make the dataset smaller."
        )


class StoredArray:
    """A checked dataset that is read only when indexed. Text comes back as str."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        check_storage(dataset)
        self.dataset = dataset
        self.file: str = file_of(dataset)
        self.where = f"{self.file}: {dataset.name}"
        self.shape: tuple[int, ...] = dataset.shape or ()
        self.is_text = h5py.check_string_dtype(dataset.dtype) is not None
        self.dtype: np.dtype[Any] = np.dtype(object) if self.is_text else dataset.dtype
        if not self.is_text and self.dtype.kind not in "biuf":
            raise DataError(f"{self.where} holds {self.dtype}; it must hold numbers or text.")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        if not self.dataset:
            raise DataError(f"{self.file} has been closed; load it again.")
        with reading(self.file):
            return (self.dataset.asstr("utf-8") if self.is_text else self.dataset)[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)

    def __repr__(self) -> str:
        return f"<{self.where}, {self.shape} {self.dtype}>"


def stored_array(group: h5py.Group, name: str) -> StoredArray | None:
    """The dataset at `name`, or None if nothing is there."""
    node = member(group, name)
    if node is not None and not isinstance(node, h5py.Dataset):
        raise DataError(f"{file_of(group)}: {node.name} must be a dataset, not a group.")
    return None if node is None else StoredArray(node)
