"""What one of our HDF5 files holds, and its skeleton: everything but the computed values."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np

from fastvb.errors import DataError
from fastvb.fields import Field
from fastvb.io.checked_hdf5 import open_hdf5, reading
from fastvb.io.source import Column, Source, blocks, digest, storable
from fastvb.version import __version__

FORMAT_VERSION = 1
# netCDF's name for a dimension without coordinates; xarray looks for these very words.
_DIMENSION = "This is a netCDF dimension but not a netCDF variable.{:10d}"


@dataclass(frozen=True, eq=False)
class Layout:
    """The plan of a file.

    kind: what it is, such as "fits"; an output replaces only a file of its own kind.
    source: the sequences' bounds, and the columns that are known from the start.
    fields: the arrays that are computed, a range of sequences at a time.
    attributes: numbers and text that, with the source, decide every computed value.
    notes: attributes of single arrays, by path.
    states: the names along the axis "component", if the state is a vector.
    estimates: attributes that are computed from all the rest. Another machine may round them
        differently, so they are no part of a run's identity.
    """

    kind: str
    source: Source
    fields: Mapping[str, Field]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    draws: int = 0
    notes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    states: tuple[str, ...] = ()
    estimates: Mapping[str, Any] = field(default_factory=dict)

    def shape(self, name: str) -> tuple[int, ...]:
        source = self.source
        sizes = len(source), int(source.offsets[-1]), len(source.choice_labels), self.draws
        return self.fields[name].shape(*sizes)

    def rows(self, name: str, start: int, stop: int) -> slice:
        """The rows of an array that belong to sequences `start` to `stop`."""
        if self.fields[name].per == "sequence":
            return slice(start, stop)
        return slice(int(self.source.offsets[start]), int(self.source.offsets[stop]))

    @cached_property
    def row_bytes(self) -> dict[str, int]:
        return {
            name: math.prod(self.shape(name)[1:]) * np.dtype(each.dtype).itemsize
            for name, each in self.fields.items()
        }

    def bytes_per(self, per: str) -> int:
        return sum(size for name, size in self.row_bytes.items() if self.fields[name].per == per)

    @property
    def bytes(self) -> int:
        """The size of the computed arrays."""
        return sum(size * self.shape(name)[0] for name, size in self.row_bytes.items())

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that two runs must share to write parts of one file."""
        source = self.source
        labels = {name: each for name, each in source.columns.items() if "/" in name}
        return {
            "fastvb_version": __version__,
            "kind": self.kind,
            **self.attributes,
            "data_digest": source.digest(),
            "labels_digest": digest({"choices": np.array(source.choice_labels), **labels}),
            "arrays": [
                f"{name} {self.shape(name)} {np.dtype(each.dtype).str}"
                for name, each in self.fields.items()
            ],
        }

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()


def column_per(path: str) -> Literal["sequence", "trial"]:
    """What a row of one of a source's columns stands for."""
    return "trial" if path.partition("/")[0] in ("choices", "trial_labels") else "sequence"


def stored_path(path: str) -> str:
    """A column's path with its name, which may hold any character, made one step."""
    group, slash, name = path.partition("/")
    name = name.replace("%", "%25").replace("/", "%2F")
    return group + slash + ({".": "%2E", "": "%"}.get(name, name) if slash else "")


def root_attribute(path: Path, name: str) -> str | None:
    """A text attribute of a file that we wrote; None for any other file."""
    try:
        with open_hdf5(path) as file, reading(path):
            ours = "fastvb_version" in file.attrs and name in file.attrs
            return str(file.attrs[name]) if ours else None
    except DataError:
        return None


def is_finished(path: Path, layout: Layout) -> bool:
    """Whether `path` is the complete output of exactly this layout."""
    return root_attribute(path, "fingerprint") == layout.fingerprint


def write_skeleton(path: Path, layout: Layout) -> dict[str, int]:
    """Create the file with room for each computed array, and return the byte at which it starts.

    The room is contiguous and unwritten, so filling it later changes no HDF5 metadata: a kill
    cannot damage the file, and each value is written once.
    """
    source = layout.source
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs.update({key: each for key, each in layout.identity.items() if key != "arrays"})
        file.attrs.update(layout.estimates)
        file.attrs["fingerprint"] = layout.fingerprint
        maker = _Maker(file)
        maker.copy("offsets", source.offsets, "boundary")
        maker.copy("choice_labels", np.array(source.choice_labels), "choice")
        if layout.states:
            maker.copy("state_labels", np.array(layout.states), "component")
        for name, column in source.columns.items():
            maker.copy(stored_path(name), column, column_per(name))
        positions = {}
        for name, each in layout.fields.items():
            plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            axes = (each.per, *each.axes)
            place = stored_path(name) if name.startswith("trial_labels/") else name
            dataset = maker.create(place, layout.shape(name), each.dtype, axes, dcpl=plan)
            dataset.attrs.update(layout.notes.get(name, {}))
            positions[name] = dataset.id.get_offset()
    return positions


class _Maker:
    """Creates datasets with named axes. It keeps groups and scales open: finding them is slow."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._groups: dict[str, h5py.Group] = {"": file}
        self._scales: dict[str, h5py.Dataset] = {}

    def copy(self, path: str, column: Column, axis: str) -> None:
        dtype = storable(column[:1]).dtype
        dtype = h5py.string_dtype() if dtype.kind == "O" else dtype
        dataset = self.create(path, column.shape, dtype, (axis,))
        for start, values in blocks(column):
            dataset[start : start + len(values)] = storable(values)

    def create(
        self, path: str, shape: Any, dtype: Any, axes: tuple[str, ...], **options: Any
    ) -> h5py.Dataset:
        group, _, name = path.rpartition("/")
        if group not in self._groups:
            found = self._file.get(group)
            self._groups[group] = found or self._file.create_group(group, track_order=True)
        dataset = self._groups[group].create_dataset(
            name, shape, dtype, track_times=False, **options
        )
        dataset.attrs["axes"] = " ".join(axes)
        for number, (axis, size) in enumerate(zip(axes, shape, strict=True)):
            if axis not in self._scales:
                scale = self._file.create_dataset(axis, (size,), "i1", track_times=False)
                scale.make_scale(_DIMENSION.format(size))
                self._scales[axis] = scale
            h5py.h5ds.attach_scale(dataset.id, self._scales[axis].id, number)
        return dataset
