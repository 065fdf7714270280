"""A richer model's per-trial columns, checked and gathered into one matrix."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.errors import DataError, suggest
from fastvb.kernels.rows import NEW_DAY, ONES
from fastvb.model.extensions import Signal, column_of
from fastvb.model.priors import LARGEST
from fastvb.model.specification import Model
from fastvb.model.structure import structure_of

TRIALS_A_DAY = 50


def needed_columns(model: Model) -> list[str]:
    """The per-trial columns that a model reads."""
    names = [*map(column_of, model.covariates)] + [each.name for each in model.signals]
    names += [part.column for part in (model.days, model.stimuli) if part]
    return [name for name in dict.fromkeys(names) if name is not None]


def check_present(model: Model, present: Collection[str]) -> None:
    for name in needed_columns(model):
        if name not in present:
            raise DataError(
                f"The model reads a column {name!r}, which the data lack. "
                + (f"{suggest(name, present)} " if present else "")
                + f"Arrays take it as columns={{{name!r}: values}}, and HDF5 in /trial_labels."
            )


def check_correct(model: Model, known: bool) -> None:
    """Rewards and answers that the model does not give are read from the correct choice."""
    if known:
        return
    remedy = "Give the correct choice (--correct, or --chance for 0/1 scores)"
    if any(each.name == "previous_reward" and not each.column for each in model.covariates):
        raise DataError(f"previous_reward has no rewards to read. {remedy}, or give it a column.")
    if model.stimuli and not model.stimuli.answers:
        raise DataError(f"The stimuli have no answers. {remedy}, or list stimuli.answers.")


def usual_design(model: Model, place: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """A simulation's days and stimuli at these trials of a sequence, counted from 0."""
    columns = {}
    if model.days:
        columns[model.days.column] = place // TRIALS_A_DAY + 1.0
    if model.stimuli:
        labels = np.array(model.stimuli.labels)
        columns[model.stimuli.column] = labels[place % len(labels)]
    return columns


def is_stimulus(values: NDArray[Any], label: str | float) -> NDArray[np.bool_]:
    return values == label if values.dtype.kind in "iuf" else values.astype(str) == str(label)


def gather_columns(data: Dataset, model: Model, first: int = 0) -> NDArray[np.float32]:
    """(trials, columns), in the order of `Structure.columns`. `first` places a refusal."""
    if model.is_plain:
        return np.empty((len(data.choices), 0), np.float32)
    check_present(model, data.trial_labels)
    check_correct(model, data.correct is not None)

    def refuse(name: str, wrong: NDArray[np.bool_], rule: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            index = int(np.searchsorted(data.offsets, row, "right")) - 1
            place = f"trial {row - data.offsets[index] + 1} of sequence {first + index}"
            raise DataError(f"{name} is {data.trial_labels[name][row]} on {place}; {rule}.")

    uses, observed = structure_of(model).columns, data.choices != MISSED
    matrix = np.zeros((len(data.choices), NEW_DAY + 1 + len(uses)), np.float32)
    matrix[:, ONES] = 1
    if model.days:
        days = np.asarray(data.trial_labels[model.days.column])
        refuse(model.days.column, (days != days) | (days == ""), "every trial needs its day")
        matrix[1:, NEW_DAY] = days[1:] != days[:-1]
        matrix[data.offsets[:-1][data.lengths > 0], NEW_DAY] = 0
    shown = np.zeros(len(matrix), bool)
    for column, (name, use) in zip(matrix.T[NEW_DAY + 1 :], uses, strict=True):
        values = np.asarray(data.trial_labels[name])
        if use is not None and not isinstance(use, Signal):  # a stimulus's label
            column[:] = matches = is_stimulus(values, use)
            shown |= matches
            continue
        if values.dtype.kind not in "biuf":
            raise DataError(f"The model reads {name!r} as numbers, but it holds text. Recode it.")
        values = values.astype(float)
        if use is None:
            refuse(
                name,
                np.isnan(values) & observed,
                "a covariate needs a value wherever there is a choice",
            )
            refuse(name, np.abs(values) > LARGEST, f"its size must be at most {LARGEST:g}")
            column[:] = np.nan_to_num(values)
        else:
            column[:] = _signal_values(use, values, refuse)
    if model.stimuli:
        refuse(model.stimuli.column, observed & ~shown, "it must be one of stimuli.labels")
    return matrix


def _signal_values(signal: Signal, values: NDArray[np.float64], refuse: Any) -> NDArray[np.float64]:
    if signal.kind == "poisson":
        refuse(
            signal.name,
            (values < 0) | (values % 1 > 0),
            "a count is a whole number, or blank if missing",
        )
    else:
        refuse(signal.name, values <= 0, "a time is positive, or blank if missing")
    values = np.minimum(values, signal.deadline or np.inf)
    refuse(signal.name, values > 1e30, "it must be finite")
    return values
