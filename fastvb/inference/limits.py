"""What cannot be fitted, known from the model and the sequences' lengths alone."""

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.model import Model
from fastvb.settings import Settings
from fastvb.structure import structure_of

MAX_SEQUENCE_BYTES = 2 * 10**9
_LANE_BYTES, _PATHS = 64, 32  # one number in every lane; roughly the paths that a lane keeps


def check_method(model: Model, settings: Settings) -> None:
    if not model.is_plain:
        settings.need_structured("A model with several states, days, covariates or signals")


def check_memory(model: Model, lengths: NDArray[np.int64]) -> None:
    """A vector's filter keeps a covariance for every trial of the sequence in hand."""
    if model.states == "scalar":
        return
    states, longest = len(structure_of(model).states), int(lengths.argmax())
    a_trial = _LANE_BYTES * states * (states + 1 + _PATHS)
    if lengths[longest] * a_trial > MAX_SEQUENCE_BYTES:
        raise DataError(
            f"Sequence {longest} has {lengths[longest]:,} trials, which with {states} states need "
            f"about {lengths[longest] * a_trial / 1e9:.1f} GB on one thread. The limit is "
            f"{MAX_SEQUENCE_BYTES // a_trial:,} trials: split it, or use fewer states."
        )
