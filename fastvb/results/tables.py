"""Tidy tables: a row a sequence, or a row a trial."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.fields import axis_labels
from fastvb.results.learning import outcomes
from fastvb.results.selection import Fitted, Indices, columns_in, positions, read
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd

_STATUS_NAMES = np.array([Status(code).name.lower() for code in range(len(Status))], object)


def by_sequence(fits: Fitted, index: Indices) -> "pd.DataFrame":
    offsets, status = fits.offsets, read(fits, "status", index)
    columns: dict[str, Any] = {"trials": offsets[index + 1] - offsets[index]}
    if "correct" in fits.arrays:
        columns["correct"] = _named(fits, read(fits, "correct", index))
    columns |= {"status": status, "status_name": _STATUS_NAMES[status]}
    if "learning_trial" in fits.arrays:
        columns["outcome"] = outcomes(read(fits, "learning_trial", index), status)
    columns |= _results(fits, index, "sequence")
    return labelled_frame({"sequence": index}, labels_of(fits, "labels", index), columns)


def by_trial(fits: Fitted, index: Indices) -> "pd.DataFrame":
    import pandas as pd

    offsets, made = fits.offsets, read(fits, "choices", index)
    lengths = offsets[index + 1] - offsets[index]
    keys = {
        "sequence": np.repeat(index, lengths),
        "sequence_trial": positions(np.concatenate([[0], np.cumsum(lengths)])),
    }
    labels = [(name, np.repeat(each, lengths)) for name, each in labels_of(fits, "labels", index)]
    columns: dict[str, Any] = {"choice": _named(fits, made)}
    if "correct" in fits.arrays:
        correct = np.repeat(read(fits, "correct", index), lengths)
        columns["correct"] = _named(fits, correct)
        columns["score"] = pd.arrays.IntegerArray((made == correct).astype(np.int8), made == MISSED)
    columns |= _results(fits, index, "trial")
    if "correct" in fits.arrays:
        for path in fits._fields:
            if path.startswith("probability/"):
                values = read(fits, path, index)[np.arange(len(made)), correct]
                columns[f"p_correct_{path.partition('/')[2]}"] = values
    return labelled_frame(keys, labels + labels_of(fits, "trial_labels", index), columns)


def flat_name(path: str) -> str:
    return path.removeprefix("diagnostics/").replace("/", "_")


def unused_name(name: str, *taken: Iterable[Any]) -> str:
    """A user's column gives way to ours, so that a script can rely on our names."""
    while any(name in each for each in taken):
        name = f"label_{name}"
    return name


def _named(fits: Fitted, choices: Any) -> Any:
    return np.array([*fits.choice_labels, None], object)[choices]  # a miss takes the last


def labels_of(fits: Fitted, group: str, index: Indices) -> list[tuple[str, Any]]:
    return [(name, read(fits, path, index)) for name, path in columns_in(fits, group).items()]


def _results(fits: Fitted, index: Indices, per: str) -> dict[str, Any]:
    """Every result with a row a `per`, and a column for each choice, state or pair of states."""
    columns, labels = {}, axis_labels(fits.model, fits.choice_labels)
    for path, field in fits._fields.items():
        if field.per == per and set(field.axes) <= set(labels):
            names = map("_from_".join, product(*(labels[axis] for axis in field.axes)))
            values = read(fits, path, index)
            for name, column in zip(names, values.reshape(len(values), -1).T, strict=True):
                columns[f"{flat_name(path)}_{name}" if field.axes else flat_name(path)] = column
    return columns


def labelled_frame(
    keys: dict[str, Any], labels: Iterable[tuple[str, Any]], columns: Mapping[str, Any]
) -> "pd.DataFrame":
    import pandas as pd

    for name, values in labels:
        keys[unused_name(name, keys, columns)] = values
    return pd.DataFrame({**keys, **columns})
