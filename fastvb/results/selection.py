"""Choosing sequences, and going through them a few at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError

Indices = NDArray[np.int64]
# None for all, one index, several, a slice, or a mask with a value a sequence.
Selection = Any
BLOCK_TRIALS = 200_000  # a few megabytes of each array


def chosen(sequences: Selection, count: int) -> Indices:
    """The indices that `sequences` stands for among `count`, in the order given."""
    if sequences is None:
        sequences = slice(None)
    if isinstance(sequences, slice):
        sequences = np.arange(*sequences.indices(count))
    index = np.atleast_1d(np.asarray(sequences))
    if index.dtype == bool and index.shape == (count,):
        index = np.flatnonzero(index)
    if not index.size:
        raise DataError("No sequence is chosen; leave out `sequences` to take them all.")
    if index.ndim != 1 or index.dtype.kind not in "iu":
        raise DataError(f"sequences must be whole numbers, a slice, or {count:,} booleans.")
    outside = index[(index < -count) | (index >= count)]
    if len(outside):
        raise DataError(f"There is no sequence {outside[0]}; they run from 0 to {count - 1}.")
    return index.astype(np.int64) % count


def runs(index: Indices, offsets: Indices, trials: int = BLOCK_TRIALS) -> Iterator[slice]:
    """`index` as runs of neighbours, each of at most `trials` trials or else a single sequence."""
    breaks = np.flatnonzero(np.diff(index) != 1) + 1
    firsts = index[np.r_[0, breaks]]
    lasts = index[np.r_[breaks - 1, -1]]
    for start, last in zip(firsts, lasts, strict=True):
        while start <= last:
            reach = np.searchsorted(offsets, offsets[start] + trials, "right") - 1
            stop = min(max(reach, start + 1), last + 1)
            yield slice(int(start), int(stop))
            start = stop


def trial_rows(offsets: Indices, run: slice) -> slice:
    """The rows of a per-trial array that belong to a run of sequences."""
    return slice(int(offsets[run.start]), int(offsets[run.stop]))


def trial_numbers(lengths: Indices) -> Indices:
    """Each trial's number in its sequence, counted from 1."""
    starts = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) - np.repeat(starts, lengths) + 1
