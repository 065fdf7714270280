"""The result of a fit, in memory or read from its file as it is used."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastvb.data import Dataset
from fastvb.errors import suggest
from fastvb.io import store
from fastvb.io.arrays import checked_dataset
from fastvb.io.csv_output import write_csv
from fastvb.io.fits_file import fits_layout, read_fits
from fastvb.io.hdf5 import open_hdf5
from fastvb.io.layout import column_per
from fastvb.io.outputs import PathLike
from fastvb.io.source import Column, Source
from fastvb.model import Model
from fastvb.results import Field, Status
from fastvb.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_ROWS = 20_000  # written at a time


class Fits:
    """The fits of S sequences.

    `fits[i].probability.mean` is one sequence's array, `fits.precision.mean` is everyone's, and
    `fits.arrays["precision/mean"]` is the same under its path, to slice without reading it all.
    """

    def __init__(
        self,
        source: Source,
        model: Model,
        settings: Settings,
        fields: Mapping[str, Field],
        arrays: Mapping[str, Column],
    ) -> None:
        self.source, self.model, self.settings, self.fields = source, model, settings, fields
        self.offsets, self.choice_labels = source.offsets, source.choice_labels
        self.arrays: Mapping[str, Column] = {**arrays, **source.columns}
        self._open = ExitStack()

    @cached_property
    def data(self) -> Dataset:
        """The data that were fitted, in memory."""
        return checked_dataset(self.source.dataset())

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [Fit(self, each) for each in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no sequence {index}; they run from 0 to {len(self) - 1}.")
        return Fit(self, int(index) % len(self))

    def __iter__(self) -> Iterator["Fit"]:
        return (Fit(self, index) for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(Fit(self, None), name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Fit(self, None)]

    def __repr__(self) -> str:
        return (
            f"<Fits of {len(self):,} sequences, {self.offsets[-1]:,} trials and "
            f"{len(self.choice_labels)} choices by {self.settings.method}>"
        )

    def per(self, path: str) -> str:
        """Whether an array has a row a "sequence" or a "trial"."""
        return self.fields[path].per if path in self.fields else column_per(path)

    def status_counts(self) -> dict[Status, int]:
        """How many sequences have each status that occurs."""
        codes, counts = np.unique(self.arrays["status"][:], return_counts=True)
        return {Status(code): int(count) for code, count in zip(codes, counts, strict=True)}

    def summary(self, rows: slice = slice(None)) -> "pd.DataFrame":
        """A row a sequence: its labels, then every result that has one value a sequence."""
        import pandas as pd

        index, codes = np.arange(*rows.indices(len(self))), self.arrays["status"][rows]
        columns: dict[str, Any] = {"trials": self.offsets[index + 1] - self.offsets[index]}
        if "correct" in self.arrays:
            columns["correct"] = np.array(self.choice_labels)[self.arrays["correct"][rows]]
        names = {status.value: status.name.lower() for status in Status}
        columns |= {"status": codes, "status_name": pd.Series(codes).map(names)}
        for path, field in self.fields.items():
            name = path.removeprefix("diagnostics/").replace("/", "_")
            if field.per == "sequence" and not field.axes:
                columns[name] = self.arrays[path][rows]
            elif field.per == "sequence" and field.axes == ("choice",):
                by_choice = zip(self.choice_labels, self.arrays[path][rows].T, strict=True)
                columns |= {f"{name}_{label}": values for label, values in by_choice}
        labels: dict[str, Any] = {"sequence": index}
        for path, column in self.arrays.items():
            if path.startswith("labels/"):
                name = path.removeprefix("labels/")
                while name in columns or name in labels:
                    name = f"label_{name}"
                labels[name] = column[rows]
        return pd.DataFrame(labels | columns)

    def save_summary(self, path: PathLike) -> None:
        """Write `summary()` as CSV, without holding it all in memory."""
        starts = range(0, len(self), SUMMARY_ROWS)
        parts = (self.summary(slice(start, start + SUMMARY_ROWS)) for start in starts)
        write_csv(parts, path, self.source.paths, ("sequence", "trials", "status_name"))

    def save(self, path: PathLike) -> None:
        """Write the HDF5 file that `fit(..., output=path)` would have written."""
        layout = fits_layout(self.source, self.model, self.settings, self.fields)
        store.save(path, layout, self.arrays)

    def close(self) -> None:
        """Release the file, if these fits are read from one."""
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Fit:
    """One sequence's results, or a group of them, by attribute or by key."""

    def __init__(self, fits: Fits, index: int | None, prefix: str = "") -> None:
        self._fits, self._index, self._prefix = fits, index, prefix

    def __iter__(self) -> Iterator[str]:
        prefix = self._prefix
        inside = [path[len(prefix) :] for path in self._fits.arrays if path.startswith(prefix)]
        return iter(inside if prefix else dict.fromkeys(path.split("/")[0] for path in inside))

    def keys(self) -> list[str]:
        return list(self)

    def __getitem__(self, name: str) -> Any:
        fits, index, path = self._fits, self._index, f"{self._prefix}{name}"
        if path not in fits.arrays:
            group = Fit(fits, index, f"{path}/")
            if group.keys() or path in ("labels", "trial_labels"):
                return group
            hint = "Per-trial arrays were not kept. " * (fits.settings.keep == "parameters")
            raise KeyError(f"These fits have no {path!r}. {hint}{suggest(str(name), self)}")
        if index is None:
            return fits.arrays[path][:]
        if fits.per(path) == "trial":
            return fits.arrays[path][fits.offsets[index] : fits.offsets[index + 1]]
        value = fits.arrays[path][index]
        return Status(value) if path == "status" else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __dir__(self) -> list[str]:
        return self.keys()

    def __repr__(self) -> str:
        whose = "all sequences" if self._index is None else f"sequence {self._index}"
        return f"<{self._prefix.rstrip('/') or 'Fit'} of {whose}: {', '.join(self)}>"


def load(path: PathLike) -> Fits:
    """Open a saved result. Arrays are read when they are used, so its size does not matter."""
    with ExitStack() as stack:
        fits = Fits(*read_fits(stack.enter_context(open_hdf5(Path(path))), Path(path).absolute()))
        fits._open = stack.pop_all()
    return fits
