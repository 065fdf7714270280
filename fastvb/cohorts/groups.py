"""Which sequences belong together, by their labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError, suggest

Indices = NDArray[np.int64]
_IMPLIED = ("all", "sequence", "session")  # labels that any data have


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition: `of` gives each member's group, and every number up to the last is used."""

    of: Indices

    @classmethod
    def by(cls, *columns: NDArray[Any]) -> "Groups":
        """A group for each combination of values, numbered by first appearance."""
        codes = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            levels, own = np.unique(column, return_inverse=True)
            _, first, codes = np.unique(codes * len(levels) + own, True, True)
        return cls(np.argsort(np.argsort(first))[codes])

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.of)

    @cached_property
    def bounds(self) -> Indices:
        """Of each group in `order`."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.of, kind="stable")

    @property
    def first(self) -> Indices:
        """Each group's first member."""
        return self.order[self.bounds[:-1]]

    def members(self, start: int, stop: int | None = None) -> Indices:
        """Of one group, or of the groups from `start` to `stop`."""
        return self.order[self.bounds[start] : self.bounds[start + 1 if stop is None else stop]]

    def dealt(self, parts: Indices) -> "Groups":
        """With each group's members dealt in turn into its number of `parts`."""
        rank = np.argsort(self.order) - self.bounds[self.of]
        return Groups.by(self.of, rank % parts[self.of])

    def total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Each group's sum of a value a member."""
        return np.bincount(self.of, values).astype(float)


def label_name(data: Dataset, name: str) -> str:
    """`name` as the data spell it, or a refusal."""
    for known in ([name] if name in data.labels else []) + [*data.labels, *_IMPLIED]:
        if known.casefold() == name.casefold():
            return known
    raise DataError(
        f"The data have no label {name!r}; a label is a column with one value in each sequence. "
        + suggest(name, dict.fromkeys([*data.labels, *_IMPLIED]))
    )


def label_values(data: Dataset, name: str) -> NDArray[Any]:
    """A label's value for every sequence."""
    name = label_name(data, name)
    if name not in data.labels:
        numbers = np.arange(len(data))
        sessions = data.labels.get("session_index", numbers)
        return {"all": 0 * numbers, "sequence": numbers, "session": sessions}[name]
    values = data.labels[name]
    text = values if values.dtype.kind in "biu" else values.astype(str)
    if text is not values and (blank := np.isin(text, ("", "nan", "None", "NaT"))).any():
        raise DataError(
            f"{name} is blank for {blank.sum():,} sequences, the first being number "
            f"{blank.argmax()}. Fill it in, or leave those sequences out."
        )
    return values if values.dtype.kind == "f" else text


def grouped(data: Dataset, names: Iterable[str]) -> Groups:
    """The sequences, by these labels. With none, they are one group."""
    return Groups.by(np.zeros(len(data)), *(label_values(data, name) for name in names))


def describe_group(data: Dataset, names: Iterable[str], sequence: int) -> Mapping[str, Any]:
    """The labels of a sequence's group, as plain values."""
    return {name: label_values(data, name)[sequence].item() for name in names if name != "all"}


def take(data: Dataset, index: Indices, lengths: Indices | None = None) -> Dataset:
    """These sequences, in this order, whole or cut to `lengths`."""
    lengths = data.offsets[index + 1] - data.offsets[index] if lengths is None else lengths
    offsets = np.append(0, np.cumsum(lengths))
    trials = np.repeat(data.offsets[index] - offsets[:-1], lengths) + np.arange(offsets[-1])
    return replace(
        data,
        choices=data.choices[trials],
        offsets=offsets,
        correct=None if data.correct is None else data.correct[index],
        labels={name: values[index] for name, values in data.labels.items()},
        trial_labels={},
        truth={},
    )


def trial_totals(data: Dataset, values: NDArray[Any]) -> Indices:
    """Each sequence's count of the trials that are marked in `values`."""
    return np.diff(np.append(0, np.cumsum(values))[data.offsets])
