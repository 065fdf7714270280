"""What choices and offsets must be before they reach the kernels, which check nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS, MISSED
from fastvb.errors import DataError
from fastvb.model.specification import MAX_CHOICES

MAX_SEQUENCES = 20_000_000  # their offsets are held in memory


def numbered(count: int) -> tuple[str, ...]:
    """The labels of choices that have no names."""
    return tuple(map(str, range(count)))


def check_count(sequences: int, where: str) -> None:
    if not 1 <= sequences <= MAX_SEQUENCES:
        raise DataError(
            f"{where} has {max(sequences, 0):,} sequences; one run takes 1 to {MAX_SEQUENCES:,}."
        )


def checked_offsets(values: NDArray[Any], trials: int, where: str) -> NDArray[np.int64]:
    """`values` as the bounds of sequences that together hold `trials` trials."""
    rule = f"Offsets are whole numbers that rise from 0 to the number of trials, {trials:,}."
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise DataError(f"{where} holds {values.dtype} of shape {values.shape}. {rule}")
    check_count(len(values) - 1, where)
    if values[0] != 0 or values[-1] != trials:
        raise DataError(f"{where} runs from {values[0]} to {values[-1]}. {rule}")
    bad = ~(values[1:] > values[:-1])
    if values.dtype.kind == "f":
        bad |= values[1:] != np.floor(values[1:])
    if bad.any():
        at = int(bad.argmax()) + 1
        raise DataError(f"{where}[{at}] is {values[at]}, after {values[at - 1]}. {rule}")
    offsets = values.astype(np.int64, copy=False)
    check_lengths(offsets[1:] - offsets[:-1], where)
    return offsets


def check_lengths(lengths: NDArray[Any], where: str) -> None:
    if lengths.min() < 1 or lengths.max() > MAX_TRIALS:
        at = int(((lengths < 1) | (lengths > MAX_TRIALS)).argmax())
        raise DataError(
            f"{where}: sequence {at} has {lengths[at]:,} trials; each needs 1 to {MAX_TRIALS:,}."
        )


def offsets_of(lengths: NDArray[Any], where: str) -> NDArray[np.int64]:
    check_count(len(lengths), where)
    check_lengths(lengths, where)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def checked_choices(
    values: NDArray[Any],
    where: str,
    offsets: NDArray[np.int64] | None = None,
    first: int = 0,
    count: int = MAX_CHOICES,
) -> NDArray[np.int8]:
    """A copy of flat `values` as choices below `count`.

    With `offsets` they are trials from `first` on, and -1 or NaN is a missed one. Without, they
    are each sequence's correct choice.
    """
    if values.dtype.kind not in "biuf":
        raise DataError(
            f"{where} must hold numbers, counted from 0. For named choices, give a table."
        )
    lowest = 0 if offsets is None else MISSED
    whole = values.dtype.kind != "f"
    if not whole and offsets is not None:
        values = np.where(np.isnan(values), MISSED, values)
    if lowest <= values.min() and values.max() < count:
        choices = values.astype(np.int8)
        if whole or np.array_equal(choices, values):
            return choices
    at = int(((values < lowest) | (values >= count) | (values != np.floor(values))).argmax())
    place = f"sequence {at}"
    missed = ""
    if offsets is not None:
        sequence = int(np.searchsorted(offsets, first + at, "right")) - 1
        place = f"sequence {sequence}, trial {first + at - offsets[sequence]}"
        missed = ", with -1 for a missed trial"
    raise DataError(
        f"{where}: {place} (counted from 0) is {values[at]}. "
        f"Choices are whole numbers from 0 to {count - 1}{missed}."
    )


def checked_correct(values: Any, sequences: int, where: str, count: int) -> NDArray[np.int8]:
    """One correct choice for all, or one a sequence, as one a sequence."""
    values = np.ravel(values)
    if len(values) not in (1, sequences):
        raise DataError(
            f"{where} has {len(values):,} values for {sequences:,} sequences; give one a sequence."
        )
    return checked_choices(np.broadcast_to(values, sequences), where, count=count)
