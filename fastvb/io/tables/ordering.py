"""Grouping and sorting rows by small integers, in time proportional to their number."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Integers = NDArray[np.integer[Any]]


class RowGroups(NamedTuple):
    """Group i is the rows order[offsets[i]:offsets[i + 1]]."""

    order: Integers
    offsets: Integers

    def rows(self, group: int) -> Integers:
        return self.order[self.offsets[group] : self.offsets[group + 1]]


def paired(groups: Integers, codes: Integers) -> Integers:
    """Number each distinct pair of a group and a code, in order of first appearance."""
    count = len(groups)
    width = int(codes.max()) + 1
    pairs = np.multiply(groups, width, dtype=np.intp)
    pairs += codes
    if (size := (int(groups.max()) + 1) * width) > count:
        return pd.factorize(pairs)[0]
    # Few enough pairs for a table with a slot each, which is faster than hashing them.
    first = np.full(size, count, np.min_scalar_type(-count - 1))
    np.minimum.at(first, pairs, np.arange(count, dtype=first.dtype))
    number = np.empty_like(first)
    number[np.argsort(first, kind="stable")] = np.arange(size)
    return number.take(pairs)


def grouped(groups: Integers) -> RowGroups:
    """A stable counting sort, as SciPy does one to convert a sparse matrix."""
    count = len(groups)
    starts = np.arange(count + 1, dtype=np.int32 if count < 2**31 else np.int64)
    parts = (np.ones(count, bool), groups.astype(starts.dtype, copy=False), starts)
    columns = sparse.csr_array(parts, shape=(count, int(groups.max()) + 1)).tocsc()
    return RowGroups(columns.indices.astype(np.intp), columns.indptr.astype(np.int64))


def sorted_rows(groups: Integers, trial: Integers | None) -> Integers | None:
    """The stable order by group and then trial, or None if the rows are in it already."""
    falls = groups[1:] < groups[:-1]
    if trial is not None:
        falls |= (groups[1:] == groups[:-1]) & (trial[1:] < trial[:-1])
    if not falls.any():
        return None
    if trial is None:
        return grouped(groups).order
    # Sorting plain integers is several times faster than argsort, so the row rides in the low bits.
    bits = len(groups).bit_length()
    span = int(trial.max()) - int(trial.min()) + 1
    if (int(groups.max()) + 1) * span << bits >= 2**63:
        return np.lexsort((trial, groups))
    packed = np.multiply(groups, span, dtype=np.int64)
    packed += trial
    packed -= trial.min()
    packed <<= bits
    packed += np.arange(len(groups))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def spread(lengths: Integers) -> tuple[Integers, Integers]:
    """For groups of these lengths, end to end: each item's group, and its position there."""
    groups = np.repeat(np.arange(len(lengths)), lengths)
    return groups, np.arange(len(groups)) - (np.cumsum(lengths) - lengths)[groups]


def varying(codes: Integers, starts: Integers) -> tuple[Integers, Integers]:
    """Each group's code, blanks (-1) aside, and the groups that hold more than one."""
    changed = codes[1:] != codes[:-1]
    changed[starts[1:] - 1] = False
    if not changed.any():
        return codes[starts], starts[:0]
    highest = np.maximum.reduceat(codes, starts)
    unsigned = codes.view(f"u{codes.itemsize}")  # puts -1 above every code
    lowest = np.minimum.reduceat(unsigned, starts).view(codes.dtype)
    return highest, np.flatnonzero(lowest != highest)
