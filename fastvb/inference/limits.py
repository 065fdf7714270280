"""What cannot be fitted, known from the model and the sequences' lengths alone."""

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.model.specification import Model
from fastvb.model.structure import structure_of
from fastvb.settings import Settings

MAX_SEQUENCE_BYTES = 8 * 10**9
_LANE_BYTES, _PATHS = 128, 34  # one number in every lane; the most paths in a lane, at effort 1


def check_method(model: Model, settings: Settings) -> None:
    if not model.is_plain:
        settings.need_structured("A model with several states, days, covariates or signals")


def check_memory(model: Model, settings: Settings, lengths: NDArray[np.int64]) -> None:
    """The structured method keeps the paths and the filter's moments of the sequence in hand."""
    if settings.method != "structured":
        return
    built, longest = structure_of(model), int(lengths.argmax())
    states, rivals = len(built.states), (built.choices - 1) * (model.states != "scalar")
    moments = 2 * states * (states + 1) + rivals * (2 * states + 1)
    a_trial = int(_LANE_BYTES * (moments + _PATHS * settings.effort * states))
    if (needed := int(lengths[longest]) * a_trial) > MAX_SEQUENCE_BYTES:
        raise DataError(
            f"Sequence {longest} has {lengths[longest]:,} trials, which need up to "
            f"{needed / 1e9:.1f} GB on one thread. With this model and effort the limit is "
            f"{MAX_SEQUENCE_BYTES // a_trial:,} trials: split it, or lower the states or effort."
        )
