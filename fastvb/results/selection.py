"""Choosing sequences of a fit, and reading them a few at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError, suggest
from fastvb.fields import Field
from fastvb.io.source import Column, Source
from fastvb.model.specification import Model
from fastvb.settings import Settings

if TYPE_CHECKING:
    from fastvb.cohorts.sharing import Cohort

Indices = NDArray[np.int64]
# None for all, one index, several, a slice, or a mask with a value a sequence.
Sequences = Any
BLOCK_TRIALS = 200_000


class Fitted(Protocol):
    """The part of `Fits` that this package reads. Underscores keep names from users only."""

    model: Model
    settings: Settings
    arrays: Mapping[str, Column]
    offsets: Indices
    choice_labels: tuple[str, ...]
    _source: Source
    _fields: Mapping[str, Field]
    _populations: Sequence[Any]

    @property
    def _cohort(self) -> "Cohort": ...
    def _per(self, path: str) -> str: ...
    def __len__(self) -> int: ...


def chosen(fits: Fitted, sequences: Sequences) -> Indices:
    """The indices that `sequences` stands for, in the order given."""
    count = len(fits)
    if sequences is None or isinstance(sequences, slice):
        sequences = np.arange(*(sequences or slice(None)).indices(count))
    index = np.atleast_1d(np.asarray(sequences))
    if index.dtype == bool and index.shape == (count,):
        index = np.flatnonzero(index)
    if not index.size:
        raise DataError("No sequence is chosen; leave out `sequences` to take them all.")
    if index.ndim != 1 or index.dtype.kind not in "iu":
        raise DataError(f"sequences must be whole numbers, a slice, or {count:,} booleans.")
    if len(outside := index[(index < -count) | (index >= count)]):
        raise DataError(f"There is no sequence {outside[0]}; they run from 0 to {count - 1}.")
    return index.astype(np.int64) % count


def runs(index: Indices, offsets: Indices, trials: int = BLOCK_TRIALS) -> Iterator[slice]:
    """`index` as runs of neighbours, each of at most `trials` trials or else a single sequence."""
    breaks = np.flatnonzero(np.diff(index) != 1) + 1
    for start, last in zip(index[np.r_[0, breaks]], index[np.r_[breaks - 1, -1]], strict=True):
        while start <= last:
            fitting = np.searchsorted(offsets, offsets[start] + trials, "right") - 1
            stop = min(max(fitting, start + 1), last + 1)
            yield slice(int(start), int(stop))
            start = stop


def trial_rows(offsets: Indices, run: slice) -> slice:
    return slice(int(offsets[run.start]), int(offsets[run.stop]))


def positions(offsets: Indices) -> Indices:
    """Each trial's number in its sequence, counted from 1."""
    return np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets)) + 1


def read(fits: Fitted, path: str, index: Indices) -> NDArray[Any]:
    """The rows of an array that belong to these sequences."""
    offsets, by_trial = fits.offsets, fits._per(path) == "trial"
    column = fits.arrays[path]
    parts = [column[trial_rows(offsets, run) if by_trial else run] for run in runs(index, offsets)]
    return np.concatenate(parts)


def columns_in(fits: Fitted, group: str) -> dict[str, str]:
    """The paths of "labels" or "trial_labels", by name."""
    paths = (path for path in fits._source.columns if path.startswith(f"{group}/"))
    return {path.partition("/")[2]: path for path in paths}


def label(fits: Fitted, name: str) -> NDArray[Any]:
    """A label's value for every sequence."""
    paths = columns_in(fits, "labels")
    if name not in paths:
        remedy = suggest(name, paths) if paths else "They have none; choose by number."
        raise DataError(f"These fits have no label {name!r}. {remedy}")
    return fits.arrays[paths[name]][:]


def where(fits: Fitted, wanted: Mapping[str, Any]) -> Indices:
    """The sequences whose labels have all these values, which may be given as text."""
    keep = np.ones(len(fits), bool)
    for name, value in wanted.items():
        values = label(fits, name)
        same = values.astype(str) == str(value)
        if values.dtype.kind in "biuf" and not same.any():
            with suppress(TypeError, ValueError):
                same = values == float(value)
        if not (keep & same).any():
            present = list(dict.fromkeys(values[keep].astype(str).tolist()))
            raise DataError(
                f"No sequence{' among those' * (not keep.all())} has {name} = {value}. "
                f"It takes {', '.join(present[:12])}{', ...' * (len(present) > 12)}."
            )
        keep &= same
    return np.flatnonzero(keep)
