"""Data and a model's structure as the kernels take them, marked for the filter that suits it."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.inference.packing import layout_of
from fastvb.kernels.buffers import NEW_DAY, ONES, UNKNOWN, Sequences
from fastvb.kernels.dynamics import LINK, STATE
from fastvb.kernels.filters.kinds import LatticeSequences, ScalarSequences, VectorSequences
from fastvb.kernels.observations.signals import KINDS, SIGNAL
from fastvb.kernels.terms import TERM
from fastvb.kernels.vector_layout import ONE, ZERO
from fastvb.model.columns import read_columns_of
from fastvb.model.priors import mean_and_sd
from fastvb.model.specification import Model, choices_of, is_vector
from fastvb.model.structure import ColumnUse, Value, structure_of


@lru_cache(maxsize=64)
def column_places(model: Model) -> dict[ColumnUse | None, int]:
    """Where each reading sits in `Sequences.columns`."""
    places: dict[ColumnUse | None, int] = {None: ONES}
    following = NEW_DAY + 1
    for reading in structure_of(model).readings:
        places[reading] = NEW_DAY if reading.use == "day" else following
        following += reading.use != "day"
    return places


def _term(model: Model, target: int | None, source: int, value: Value) -> tuple[int, ...]:
    return (
        UNKNOWN if target is None else target,
        source,
        column_places(model)[value.reading],
        value.lagged,
        UNKNOWN if value.after_choice is None else value.after_choice,
        value.if_correct,
    )


def _pack_signals(model: Model) -> NDArray[np.void]:
    rows = layout_of(model).rows
    records = [
        (
            KINDS.index(signal.kind),
            column_places(model)[ColumnUse(signal.name, "signal", signal)],
            *(rows[f"{signal.name}_{part}"] for part in ("slope", "intercept", "log_spread")),
            np.float32(signal.deadline or np.inf),  # rounded as the column is
        )
        for signal in model.signals
    ]
    return np.array(records, SIGNAL)


def _pack_states(model: Model) -> tuple[NDArray[np.void], NDArray[np.void]]:
    built = structure_of(model)
    layout = layout_of(model)
    count = len(built.states)
    states = np.zeros(count, STATE)
    wiring = np.zeros((count, count), LINK)
    wiring["retention"] = wiring["mixing"] = ZERO
    for i, state in enumerate(built.states):
        if state.log_step is None:
            states[i] = layout.rows["drift"], ZERO, *mean_and_sd(state.initial)
            wiring[i, i] = layout.rows["retention"], ONE, 1.0
        else:
            states[i] = ZERO, layout.row_of(state.log_step), *mean_and_sd(state.initial)
            wiring[i, i] = ONE, ONE, 1.0
    if model.coupling:
        retention, noise = layout.rows["retention_matrix"], layout.rows["noise_matrix"]
        coupled = wiring[: len(noise), : len(noise)]
        coupled["retention"] = retention
        coupled["mixing"] = np.where(np.eye(len(noise), dtype=bool), ONE, noise)
    for together in built.centred:
        wiring["centring"][np.ix_(together, together)] -= 1 / len(together)
    return states, wiring


@lru_cache(maxsize=64)
def _pack_structure(model: Model) -> dict[str, Any]:
    built = structure_of(model)
    layout = layout_of(model)
    effects = [
        _term(model, layout.row_of(each.target), layout.row_of(each.source), each.value)
        for each in built.effects
    ]
    states, wiring = _pack_states(model)
    return {
        "core": layout.core,
        "effects": np.array(effects, TERM),
        "loadings": np.array([_term(model, *each) for each in built.loadings], TERM),
        "signals": _pack_signals(model),
        "states": states,
        "wiring": wiring,
        "one_at_a_time": model.stimuli is not None and len(states) == len(model.stimuli.labels),
    }


def _pack_columns(data: Dataset, model: Model, first: int) -> NDArray[np.float32]:
    if model.is_plain:
        return np.empty((len(data.choices), 0), np.float32)
    places = column_places(model)
    matrix = np.zeros((len(data.choices), max(NEW_DAY, *places.values()) + 1), np.float32)
    matrix[:, ONES] = 1
    for reading, values in read_columns_of(data, model, first).items():
        matrix[:, places[reading]] = values
    return matrix


def _filter_for(model: Model) -> type[Sequences]:
    if is_vector(model):
        return VectorSequences
    is_walk = mean_and_sd(model.retention) == (1, 0) and mean_and_sd(model.drift) == (0, 0)
    return LatticeSequences if model.is_plain and is_walk else ScalarSequences


def pack_sequences(
    data: Dataset, model: Model, first: int, seed: int, groups: NDArray[Any] | None = None
) -> Sequences:
    """Copies, so that every input has the one type that the kernels are compiled for.

    `groups` gives the bounds of the runs of sequences that share their parameters.
    """
    correct = np.full(len(data), UNKNOWN) if data.correct is None else data.correct
    _check_bounds(data, correct, choices_of(model))
    return _filter_for(model)(
        np.array(data.choices, np.int8),
        np.array(data.offsets, np.int64),
        np.array(correct, np.int8),
        np.array(np.arange(len(data) + 1) if groups is None else groups, np.int64),
        int(first),
        int(seed),
        columns=_pack_columns(data, model, first),
        **_pack_structure(model),
    )


def _check_bounds(data: Dataset, correct: NDArray[Any], choices: int) -> None:
    """The kernels do not check indices, so a Dataset built by hand must not get past this."""
    offsets = data.offsets
    if offsets[0] != 0 or offsets[-1] != len(data.choices) or (data.lengths < 0).any():
        raise DataError("offsets must rise from 0 to the number of trials.")
    if len(correct) != len(data):
        raise DataError("correct must hold one choice a sequence.")
    for values in (data.choices, correct):
        if len(values) and not UNKNOWN <= values.min() <= values.max() < choices:
            raise DataError(
                f"The model has {choices} choices; the data must be 0 to {choices - 1}."
            )
