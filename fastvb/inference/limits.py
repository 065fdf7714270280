"""What cannot be fitted, or not soundly, known from the model and the sequences' lengths alone."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError, ModelError
from fastvb.model.parameters import Symmetry, parameters_of
from fastvb.model.priors import Beta, mean_and_sd
from fastvb.model.specification import Model, choices_of, is_vector
from fastvb.model.structure import structure_of
from fastvb.settings import Settings

MAX_SEQUENCE_BYTES = 8 * 10**9
VAGUEST_LOGITS = 50.0  # prior sd
_LANE_BYTES, _PATHS = 128, 34  # one number in every lane; the most paths in a lane, at effort 1


def check_method(model: Model, settings: Settings) -> None:
    """Refuse a model that the method would ignore, in whole or in part."""
    if not model.is_plain:
        settings.need_structured("A model with several states, days, covariates or signals")
    if isinstance(model.retention, Beta):
        settings.need_structured("A beta prior")
    if settings.fitter.has_priors:
        return
    if model.choices != 2:
        raise ModelError(
            f"The method em fits two choices, and there are {model.choices}. Fit correct against "
            "error (a column of 0/1 scores as --choice, with --chance), or use the default method."
        )
    if model != Model(choices=2):
        raise ModelError(
            "A model does not apply to the method em, which has no priors. Leave out --model and "
            "--preset (its options are --chance and --start), or use the default method."
        )


def check_memory(model: Model, settings: Settings, lengths: NDArray[np.int64]) -> None:
    """Sampling keeps the paths and the filter's moments of the sequence in hand."""
    if not settings.fitter.samples:
        return
    states = len(structure_of(model).states)
    rivals = choices_of(model) - 1 if is_vector(model) else 0
    moments = 2 * states * (states + 1) + rivals * (2 * states + 1)
    a_trial = int(_LANE_BYTES * (moments + _PATHS * settings.effort * states))
    longest = int(lengths.argmax())
    if (needed := int(lengths[longest]) * a_trial) > MAX_SEQUENCE_BYTES:
        raise DataError(
            f"Sequence {longest} has {lengths[longest]:,} trials, which need up to "
            f"{needed / 1e9:.1f} GB on one thread. With this model and effort the limit is "
            f"{MAX_SEQUENCE_BYTES // a_trial:,} trials: split it, or lower the states or effort."
        )


@lru_cache(maxsize=64)
def is_too_vague(model: Model) -> bool:
    """Whether the logits' prior is so wide that the samplers can miss the main mode unawares."""
    initial_sd = mean_and_sd(model.initial)[1]
    precision = mean_and_sd(model.precision)[0]
    state_sd = math.sqrt(initial_sd**2 + 1 / precision)
    on_logits = {"intercept", "slope"}
    on_logits |= {each.source.name for each in structure_of(model).effects if each.target.place}
    for name, parameter in parameters_of(model).items():
        if name in on_logits:
            priors = [*parameter.priors.flat, parameter.when_correct or 0.0]
            unit = state_sd if parameter.symmetry is Symmetry.IS_SLOPE else 1.0
            if unit * max(mean_and_sd(prior)[1] for prior in priors) > VAGUEST_LOGITS:
                return True
    return False
