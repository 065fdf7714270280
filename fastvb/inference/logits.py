"""The choices' logits under given parameters and states, in NumPy, for drawn values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.fields import Arrays
from fastvb.kernels.rows import NEW_DAY, SLOPES, UNKNOWN
from fastvb.model.columns import gather_columns
from fastvb.model.specification import Model
from fastvb.model.structure import Term, structure_of


def logits_at(
    data: Dataset, model: Model, parameters: Arrays, state: NDArray[Any], rows: NDArray[Any]
) -> NDArray[np.float64]:
    """(rows, draws, L), from named parameters (S, draws, ...) and the state at these rows."""
    built, owner = structure_of(model), np.searchsorted(data.offsets, rows, "right") - 1
    logits = parameters["intercept"][owner]
    if not built.loadings:
        logits += parameters["slope"][owner] * state[..., None]
    columns = gather_columns(data, model)
    correct = np.full(len(rows), UNKNOWN) if data.correct is None else data.correct[owner]
    weights = {
        int(row): parameters[name][(..., *place)]
        for name, own in built.rows.items()
        for place, row in np.ndenumerate(own)
    }

    def value(term: Term) -> NDArray[Any]:
        """As `kernels.terms.term_value`."""
        _, _, column, lagged, gate, if_correct = term
        if not lagged:
            return columns[rows, column, None]
        before = data.choices[rows - 1]
        counts = (rows > data.offsets[owner]) & (columns[rows, NEW_DAY] == 0) & (before != MISSED)
        counts &= ((gate == UNKNOWN) | (before == gate)) & ((before == correct) | (not if_correct))
        return (counts * columns[rows - 1, column])[:, None]

    for term in (term for term in built.effects if term[0] >= SLOPES):  # the rest move the state
        logits[..., (term[0] - SLOPES) // 2] += value(term) * weights[term[1]][owner]
    for term in built.loadings:
        choice = correct if term[0] == UNKNOWN else term[0]
        logits[np.arange(len(rows)), :, choice] += value(term) * state[..., term[1]]
    return logits
