"""Grouping and sorting rows by small integers, in time proportional to their number."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fastvb.io.tables.cells import Coded, Integers, code_type


class Groups(NamedTuple):
    """Group i is the rows order[offsets[i]:offsets[i + 1]]."""

    order: Integers
    offsets: Integers


def paired(groups: Integers, coded: Coded) -> Integers:
    """Number each distinct pair of a group and a value, in order of first appearance."""
    count, size = len(groups), (int(groups.max()) + 1) * len(coded.values)
    pairs = np.multiply(groups, len(coded.values), dtype=np.intp)
    pairs += coded.codes
    if size > count:
        return pd.factorize(pairs)[0]
    # Few enough pairs for a table with a slot each, which is faster than hashing them.
    first = np.full(size, count, code_type(count))
    np.minimum.at(first, pairs, np.arange(count, dtype=first.dtype))
    number = np.empty_like(first)
    number[np.argsort(first, kind="stable")] = np.arange(size)
    return number.take(pairs)


def grouped(groups: Integers) -> Groups:
    """A stable counting sort, as SciPy does one to convert a sparse matrix."""
    count = len(groups)
    starts = np.arange(count + 1, dtype=np.int32 if count < 2**31 else np.int64)
    parts = (np.ones(count, bool), groups.astype(starts.dtype, copy=False), starts)
    columns = sparse.csr_array(parts, shape=(count, int(groups.max()) + 1)).tocsc()
    return Groups(columns.indices.astype(np.intp), columns.indptr.astype(np.int64))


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
    bits, span = len(groups).bit_length(), int(trial.max()) - int(trial.min()) + 1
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


def repeats(order: Integers | None, trial: Integers, offsets: Integers) -> Integers:
    """The rows whose trial number is also that of the next row in their group."""
    trial = trial if order is None else trial.take(order)
    same = trial[1:] == trial[:-1]
    same[offsets[1:-1] - 1] = False
    return np.flatnonzero(same) if order is None else order[:-1][same]
