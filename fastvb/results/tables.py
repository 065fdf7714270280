"""Tidy tables: a row a sequence, or a row a trial."""

from collections.abc import Container, Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.fields import axis_labels
from fastvb.results.contents import FitContents
from fastvb.results.learning import outcomes
from fastvb.results.selection import Indices, trial_numbers
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd

_STATUS_NAMES = np.array([Status(code).name.lower() for code in range(len(Status))], object)


def by_sequence(contents: FitContents, index: Indices) -> "pd.DataFrame":
    status = contents.read("status", index)
    columns: dict[str, Any] = {"trials": contents.lengths(index)}
    if contents.correct_known:
        columns["correct"] = _named(contents, contents.read("correct", index))
    columns["status"] = status
    columns["status_name"] = _STATUS_NAMES[status]
    if "learning_trial" in contents.fields:
        columns["outcome"] = outcomes(contents.read("learning_trial", index), status)
    columns |= _results(contents, index, "sequence")
    return labelled_frame({"sequence": index}, contents.labels(index).items(), columns)


def by_trial(contents: FitContents, index: Indices) -> "pd.DataFrame":
    import pandas as pd

    lengths = contents.lengths(index)
    keys = {"sequence": np.repeat(index, lengths), "sequence_trial": trial_numbers(lengths)}
    labels = [(name, np.repeat(each, lengths)) for name, each in contents.labels(index).items()]
    labels += contents.labels(index, "trial_labels").items()
    choices = contents.read("choices", index)
    columns: dict[str, Any] = {"choice": _named(contents, choices)}
    results = _results(contents, index, "trial")
    if contents.correct_known:
        correct = np.repeat(contents.read("correct", index), lengths)
        score = (choices == correct).astype(np.int8)
        columns["correct"] = _named(contents, correct)
        columns["score"] = pd.arrays.IntegerArray(score, mask=choices == MISSED)
        for path in contents.fields:
            group, _, statistic = path.partition("/")
            if group == "probability":
                of_correct = contents.read(path, index)[np.arange(len(correct)), correct]
                results[f"p_correct_{statistic}"] = of_correct
    return labelled_frame(keys, labels, columns | results)


def labelled_frame(
    keys: Mapping[str, Any], labels: Iterable[tuple[str, Any]], columns: Mapping[str, Any]
) -> "pd.DataFrame":
    """Our keys, the user's labels, then our other columns."""
    import pandas as pd

    leading = dict(keys)
    for name, values in labels:
        leading[unused_name(name, leading, columns)] = values
    return pd.DataFrame({**leading, **columns})


def flat_name(path: str) -> str:
    return path.removeprefix("diagnostics/").replace("/", "_")


def unused_name(name: str, *taken: Container[str]) -> str:
    """A user's column gives way to ours, so that a script can rely on our names."""
    while any(name in each for each in taken):
        name = f"label_{name}"
    return name


def _named(contents: FitContents, choices: Any) -> Any:
    return np.array([*contents.choice_labels, None], object)[choices]  # a miss takes the last


def _results(contents: FitContents, index: Indices, per: str) -> dict[str, Any]:
    """Every result with a row a `per`, and a column for each choice, state or pair of states."""
    labels = axis_labels(contents.model, contents.choice_labels)
    columns = {}
    for path, field in contents.fields.items():
        if field.per != per or not set(field.axes) <= set(labels):
            continue
        values = contents.read(path, index)
        entries = product(*(labels[axis] for axis in field.axes))
        for entry, column in zip(entries, values.reshape(len(values), -1).T, strict=True):
            suffix = f"_{'_from_'.join(entry)}" if entry else ""
            columns[flat_name(path) + suffix] = column
    return columns
