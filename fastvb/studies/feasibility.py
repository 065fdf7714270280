"""Whether a cell's models can be fitted to the data that its other models generate."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError, ModelError
from fastvb.inference.limits import check_memory, check_method
from fastvb.model.columns import check_correct, needed_columns
from fastvb.model.specification import Model, observed_signals
from fastvb.settings import Settings
from fastvb.studies.design import Cell


def check_cell(cell: Cell, methods: Collection[Settings], lengths: NDArray[np.int64]) -> None:
    rivals = cell.candidates.values()
    pairs = [cell.models, *((one.truth, other.fitted) for one in rivals for other in rivals)]
    for truth, fitted in pairs:
        for settings in methods:
            check_method(fitted, settings)
        _check_columns(truth, fitted)
        try:
            for settings in methods:
                check_memory(fitted, settings, lengths)
            for model in truth, fitted:
                check_correct(model, cell.correct is not None)
        except DataError as error:  # a study's data are made by its keys
            raise ModelError(f"{error} In a study, set `trials` and `correct`.") from None
    if len({observed_signals(each.fitted) for each in rivals}) > 1:
        raise ModelError(
            "The candidates observe different signals, so their evidences are not comparable. "
            "Give them the same ones; slope = 0 makes a signal say nothing about the state."
        )


def _check_columns(truth: Model, fitted: Model) -> None:
    if lacking := [name for name in needed_columns(fitted) if name not in needed_columns(truth)]:
        raise ModelError(
            f"A fitted model reads the column {lacking[0]!r}, which a generating model does not "
            "make. Give that one the same term, with its weight, slope or log_ratio fixed at 0."
        )
