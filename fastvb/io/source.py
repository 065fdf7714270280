"""Checked choice data, in memory or on disk, under the paths that it has in a file."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.io.checks import checked_choices, numbered
from fastvb.model.columns import check_present, needed_columns
from fastvb.model.specification import Model

BLOCK_VALUES = 1 << 20
TEXT_BLOCK_VALUES = 1 << 15  # a Python string takes many times a number's bytes
GROUPS = ("labels", "trial_labels", "truth")


class Column(Protocol):
    """An array, or something that gives one when sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, index: Any, /) -> Any: ...


def blocks(column: Column) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each block's first row and its values, a few megabytes at a time."""
    values = BLOCK_VALUES if column.dtype.kind in "biuf" else TEXT_BLOCK_VALUES
    rows = max(1, values // max(1, math.prod(column.shape[1:])))
    for start in range(0, column.shape[0], rows):
        yield start, column[start : start + rows]


def storable(values: NDArray[Any]) -> NDArray[Any]:
    """Numbers as they are and anything else as text: the types that every HDF5 reader knows."""
    if values.dtype.kind in "biuf":
        return values.astype(np.uint8) if values.dtype.kind == "b" else values
    items = values if values.dtype.kind in "Mm" else values.tolist()
    return np.array([str(item) for item in items], dtype=object)


def digest(columns: Mapping[str, Column]) -> str:
    """A SHA-256 of the columns' names and values."""
    state = hashlib.sha256()
    for name, column in columns.items():
        state.update(f"{name}{column.shape}".encode())
        for _, block in blocks(column):
            values = np.ascontiguousarray(storable(block))
            text = values.dtype.kind == "O"
            state.update(("\0".join(values) + "\0").encode() if text else values.data)
    return state.hexdigest()


@dataclass(frozen=True, eq=False)
class Source:
    """A dataset whose long columns may still be on disk.

    columns: "choices", and perhaps "correct", "labels/<name>" and "trial_labels/<name>".
    paths: the files that it came from, which no output may replace.
    modelled: the trial labels that the model reads, which go into every piece and the digest.
    unnamed: the input does not list its choices, so the labels only count those that occur.
    chance: the probability of a correct guess, if the reader scored the choices.
    """

    offsets: NDArray[np.int64]
    choice_labels: tuple[str, ...]
    columns: Mapping[str, Column]
    paths: tuple[Path, ...] = ()
    modelled: tuple[str, ...] = ()
    unnamed: bool = False
    chance: float | None = None

    @classmethod
    def of(cls, data: Dataset, paths: tuple[Path, ...] = ()) -> "Source":
        columns: dict[str, Column] = {"choices": data.choices}
        if data.correct is not None:
            columns["correct"] = data.correct
        for group, arrays in (("labels", data.labels), ("trial_labels", data.trial_labels)):
            columns |= {f"{group}/{name}": np.asarray(values) for name, values in arrays.items()}
        return cls(data.offsets, data.choice_labels, columns, paths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def piece(self, start: int, stop: int) -> Dataset:
        """What the engine needs of sequences `start` to `stop`."""
        offsets = self.offsets[start : stop + 1]
        correct = self.columns.get("correct")
        rows = slice(int(offsets[0]), int(offsets[-1]))
        return Dataset(
            self.columns["choices"][rows],
            offsets - offsets[0],
            self.choice_labels,
            None if correct is None else correct[start:stop],
            trial_labels={n: self.columns[f"trial_labels/{n}"][rows] for n in self.modelled},
        )

    def dataset(self) -> Dataset:
        """Everything, in memory."""
        groups: dict[str, Any] = {group: {} for group in GROUPS}
        for path, column in self.columns.items():
            group, _, name = path.partition("/")
            if group in groups:
                groups[group][name] = column[:]
        return replace(self.piece(0, len(self)), **groups)

    def labelled(self) -> Dataset:
        """The choices and the sequences' labels, in memory."""
        kept = {
            p: c for p, c in self.columns.items() if not p.startswith(("trial_labels/", "truth/"))
        }
        return replace(self, columns=kept, modelled=()).dataset()

    def digest(self) -> str:
        """The same for the same choices and modelled columns, however else they were labelled."""
        paths = "choices", "correct", *(f"trial_labels/{name}" for name in self.modelled)
        fitted = {path: self.columns[path] for path in paths if path in self.columns}
        return digest({"offsets": self.offsets, **fitted})

    def for_model(self, model: Model) -> "Source":
        """These data with the model's columns in every piece, or a refusal if one is absent."""
        prefix = "trial_labels/"
        check_present(model, [p.removeprefix(prefix) for p in self.columns if p.startswith(prefix)])
        return replace(self, modelled=tuple(needed_columns(model)))

    def with_choices(self, count: int) -> "Source":
        """These data as `count` choices, or a refusal that names the first that does not fit."""
        labels = self.choice_labels
        where = ", ".join(map(str, self.paths)) or "The data"
        if count == len(labels):
            return self
        if labels == numbered(len(labels)):
            if count < len(labels):
                for first, values in blocks(self.columns["choices"]):
                    checked_choices(values, where, self.offsets, first, count)
                if "correct" in self.columns:
                    checked_choices(self.columns["correct"][:], f"{where}: correct", count=count)
            return replace(self, choice_labels=numbered(count))
        if (len(labels), count) == (1, 2):
            return replace(self, choice_labels=(*labels, f"not {labels[0]}"))
        raise DataError(
            f"{where}: the choices are {', '.join(labels)}, but the model has {count}. Change the "
            "model's `choices`, or name every choice (--choices, or /choice_labels in HDF5)."
        )
