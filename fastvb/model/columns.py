"""A richer model's per-trial columns, checked and turned into numbers."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.errors import DataError, suggest
from fastvb.model.extensions import Signal, column_of
from fastvb.model.priors import LARGEST
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.model.specification import Model
from fastvb.model.structure import ColumnUse, structure_of

TRIALS_A_DAY = 50
_LARGEST_SIGNAL = 1e30  # well within float32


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


def read_columns_of(data: Dataset, model: Model, first: int = 0) -> dict[ColumnUse, NDArray[Any]]:
    """Each of the model's readings, checked. `first` places a refusal in the whole dataset."""
    check_present(model, data.trial_labels)
    check_correct(model, data.correct is not None)
    found = {
        reading: _READERS[reading.use](_Column(data, reading.column, first), reading.detail)
        for reading in structure_of(model).readings
    }
    if model.stimuli:
        shown = np.any([found[each] for each in found if each.use == "stimulus"], axis=0)
        column = _Column(data, model.stimuli.column, first)
        column.refuse((data.choices != MISSED) & ~shown, "it must be one of stimuli.labels")
    return found


class _Column(NamedTuple):
    data: Dataset
    name: str
    first: int

    @property
    def values(self) -> NDArray[Any]:
        return np.asarray(self.data.trial_labels[self.name])

    def numbers(self) -> NDArray[np.float64]:
        if self.values.dtype.kind not in "biuf":
            raise DataError(
                f"The model reads {self.name!r} as numbers, but it holds text. Recode it."
            )
        return self.values.astype(float)

    def refuse(self, wrong: NDArray[np.bool_], rule: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            offsets = self.data.offsets
            index = int(np.searchsorted(offsets, row, "right")) - 1
            place = f"trial {row - offsets[index] + 1} of sequence {self.first + index}"
            raise DataError(f"{self.name} is {self.values[row]} on {place}; {rule}.")


def _new_days(column: _Column, _: None) -> NDArray[np.bool_]:
    days = column.values
    data = column.data
    column.refuse((days != days) | (days == ""), "every trial needs its day")
    is_new = np.zeros(len(days), bool)
    is_new[1:] = days[1:] != days[:-1]
    is_new[data.offsets[:-1][data.lengths > 0]] = False
    return is_new


def _covariate(column: _Column, _: None) -> NDArray[np.float64]:
    values = column.numbers()
    blank = np.isnan(values) & (column.data.choices != MISSED)
    column.refuse(blank, "a covariate needs a value wherever there is a choice")
    column.refuse(np.abs(values) > LARGEST, f"its size must be at most {LARGEST:g}")
    return np.nan_to_num(values)


def _signal(column: _Column, signal: Signal) -> NDArray[np.float64]:
    values = column.numbers()
    kind = SIGNAL_KINDS[signal.kind]
    column.refuse(kind.is_impossible(values), f"{kind.rule}, or blank if missing")
    values = np.minimum(values, signal.deadline or np.inf)
    column.refuse(np.abs(values) > _LARGEST_SIGNAL, "it must be finite")
    return values


_READERS: dict[str, Callable[[_Column, Any], NDArray[Any]]] = {
    "day": _new_days,
    "covariate": _covariate,
    "stimulus": lambda column, label: is_stimulus(column.values, label),
    "signal": _signal,
}
