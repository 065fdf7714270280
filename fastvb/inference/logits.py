"""The choices' logits under given parameters and states, in NumPy, for drawn values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.fields import Arrays
from fastvb.model.columns import read_columns_of
from fastvb.model.specification import Model
from fastvb.model.structure import Value, structure_of


def logits_at(
    data: Dataset, model: Model, parameters: Arrays, state: NDArray[Any], rows: NDArray[Any]
) -> NDArray[np.float64]:
    """(rows, draws, L), from named parameters (S, draws, ...) and the state at these rows."""
    built = structure_of(model)
    readings = read_columns_of(data, model)
    owner = np.searchsorted(data.offsets, rows, "right") - 1
    correct = None if data.correct is None else data.correct[owner]
    before = data.choices[rows - 1]
    has_history = (rows > data.offsets[owner]) & (before != MISSED)
    for reading, new_day in readings.items():
        if reading.use == "day":
            has_history &= new_day[rows] == 0

    def multiplier(value: Value) -> NDArray[Any]:
        read = rows - 1 if value.lagged else rows
        values = np.ones(len(rows)) if value.reading is None else readings[value.reading][read]
        if value.lagged:
            values = values * has_history
        if value.after_choice is not None:
            values = values * (before == value.after_choice)
        if value.if_correct:
            values = values * (before == correct)
        return values[:, None]

    logits = parameters["intercept"][owner]
    if "slope" in parameters:
        logits += parameters["slope"][owner] * state[..., None]
    for target, source, value in built.effects:
        if target.name == "intercept":  # the rest move the state
            weight = source.of(parameters[source.name])
            target.of(logits)[:] += multiplier(value) * weight[owner]
    for choice, component, value in built.loadings:
        loaded = correct if choice is None else choice
        logits[np.arange(len(rows)), :, loaded] += multiplier(value) * state[..., component]
    return logits
