"""Choices given as arrays or lists."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.io.checks import checked_choices, checked_correct, checked_offsets, numbered, offsets_of
from fastvb.model.specification import MAX_CHOICES

_SHAPES = "Give one sequence of choices, a sessions x trials array, or a list of sequences."


def read_arrays(data: Any) -> Dataset:
    """One sequence, a row a sequence, or a list of sequences. NaN, None or a mask is a miss."""
    if isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1:
        data = list(data)
    if isinstance(data, list | tuple) and len(data) and hasattr(data[0], "__len__"):
        rows = [_numbers(row, f"Sequence {i}", (1,)) for i, row in enumerate(data)]
        values = np.concatenate(rows)
        lengths = np.array([len(row) for row in rows])
    else:
        table = np.atleast_2d(_numbers(data, "The data", (1, 2)))
        values = table.ravel()
        lengths = np.full(len(table), table.shape[1])
    offsets = offsets_of(lengths, "The data")
    choices = checked_choices(values, "The data", offsets)
    return Dataset(choices, offsets, numbered(max(int(choices.max()) + 1, 2)))


def checked_dataset(data: Dataset) -> Dataset:
    """A dataset that may have been built by hand, in the types that the kernels expect."""
    count = len(data.choice_labels)
    values = _numbers(data.choices, "Dataset.choices", (1,))
    if not 1 <= count <= MAX_CHOICES:
        raise DataError(f"Dataset.choice_labels has {count} labels; it needs 1 to {MAX_CHOICES}.")
    offsets = checked_offsets(np.array(data.offsets), len(values), "Dataset.offsets")
    if (correct := data.correct) is not None:
        correct = checked_correct(correct, len(data), "correct", count)
    for columns, size in ((data.labels, len(data)), (data.trial_labels, len(values))):
        for name, column in columns.items():
            if np.shape(column) != (size,):
                raise DataError(f"The label {name!r} has shape {np.shape(column)}, not ({size},).")
            _refuse_nul(column, f"The label {name!r}")
    _refuse_nul(data.choice_labels, "Dataset.choice_labels")
    return replace(
        data,
        choices=checked_choices(values, "Dataset.choices", offsets, count=count),
        offsets=offsets,
        choice_labels=tuple(map(str, data.choice_labels)),
        correct=correct,
    )


def read_columns(columns: Any, offsets: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """Flat columns, from values laid out like the choices or from one sequence's, to repeat."""
    if not isinstance(columns, Mapping):
        raise DataError("columns must map each name to its values, as in {'reward': rewards}.")
    lengths = np.diff(offsets)
    flat = {}
    for name, given in columns.items():
        nested = np.iterable(given) and np.ndim(next(iter(given), 0)) > 0
        rows = [np.asarray(row) for row in (given if nested else [given])]
        shapes = [row.shape for row in rows]
        if not nested and (lengths == rows[0].size).all():
            rows = rows * len(lengths)
            shapes = shapes * len(lengths)
        if shapes != [(offsets[-1],)] and shapes != [(length,) for length in lengths]:
            raise DataError(
                f"columns[{name!r}] does not have one value a trial. Give {offsets[-1]:,} values "
                f"in a row, or a row for each of the {len(lengths):,} sequences."
            )
        flat[str(name)] = values = np.concatenate(rows)
        if values.dtype.kind == "O":  # None for a blank
            with suppress(TypeError, ValueError):
                flat[str(name)] = values.astype(float)
        _refuse_nul(flat[str(name)], f"columns[{name!r}]")
    return flat


def _refuse_nul(column: Any, where: str) -> None:
    """HDF5 cannot store text with a NUL in it."""
    values = np.asarray(column)
    if values.dtype.kind in "UO" and "\0" in "".join(map(str, values.tolist())):
        raise DataError(f"{where} holds a NUL character; remove it.")


def _numbers(data: Any, where: str, dimensions: tuple[int, ...]) -> NDArray[Any]:
    try:
        if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):  # np.ma loads slowly
            data = np.ma.filled(data.astype(float), np.nan)
        values = np.asarray(data)
        if values.dtype.kind == "O":
            values = values.astype(float)
    except (TypeError, ValueError):
        raise DataError(f"{where} must hold only numbers. {_SHAPES}") from None
    if values.ndim not in dimensions:
        raise DataError(f"{where} has shape {values.shape}. {_SHAPES}")
    return values
