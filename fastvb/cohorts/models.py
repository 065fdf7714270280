"""The default model of a cohort, and which models can be shared and pooled."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from fastvb.errors import ModelError
from fastvb.model.priors import Beta, Gamma, Normal, mean_and_sd
from fastvb.model.specification import Model

# Every key that sharing, the correct/wrong recoding and pooling understand.
COVERED = (
    *("choices", "reference", "precision", "slope", "correct_slope", "intercept", "initial"),
    *("retention", "drift", "choice_correlation", "transition_correlation"),
)
_LEARNING = {"retention": Normal(0.85, 0.15), "drift": Normal(0.0, 0.5)}
# Fixed slopes make the state the log odds of the correct choice, up to the intercept. The priors
# then span one-shot learning (steps of 3 logits) and slow training (steps of 0.07).
_IN_LOGITS = _LEARNING | {
    "slope": 0.0,
    "correct_slope": 1.0,
    "intercept": Normal(0.0, 1.5),
    "initial": Normal(0.0, 1.0),
    "precision": Gamma(0.5, 0.01),
    "drift": Normal(0.0, 2.0),
}


def with_cohort_defaults(keys: Mapping[str, Any], correct_known: bool) -> dict[str, Any]:
    """A model file's keys, with a cohort's defaults for those left out. A preset leaves none."""
    if "preset" in keys:
        return dict(keys)
    own_scale = {"slope", "correct_slope", "reference"} & set(keys)
    return {**(_IN_LOGITS if correct_known and not own_scale else _LEARNING), **keys}


def check_covered(model: Model) -> None:
    """Refuse a model with any part that a cohort would otherwise ignore."""
    plain = Model()
    for name in (each.name for each in fields(Model) if each.name not in COVERED):
        if getattr(model, name) != getattr(plain, name):
            raise ModelError(
                f"Sharing and pooling do not cover a model with {name}. Leave out {name}, or fit "
                "the sequences separately."
            )


def names_choices(model: Model) -> bool:
    """Whether the model tells choices apart by anything other than being correct."""
    values = (
        *mean_and_sd(model.slope or 0),
        *mean_and_sd(model.intercept),
        model.choice_correlation,
    )
    return model.reference is not None or any(isinstance(each, tuple) for each in values)


def slope_gap(model: Model) -> float | None:
    """The correct choice's slope less the wrong ones', if the model fixes both."""
    wrong = mean_and_sd(model.slope or 0)
    right = wrong if model.correct_slope is None else mean_and_sd(model.correct_slope)
    if names_choices(model) or np.any(wrong[1]) or np.any(right[1]):
        return None
    return float(np.subtract(right[0], wrong[0]))


def in_logits(model: Model) -> Model:
    """A poolable model with the same kind of dynamics: this one, if its slopes are fixed."""
    if slope_gap(model):
        return replace(model, transition_correlation=0.0)
    keys = _IN_LOGITS | {"choices": model.choices, "retention": model.retention}
    return Model.from_dict(keys if np.any(mean_and_sd(model.drift)) else keys | {"drift": 0.0})


def check_poolable(model: Model, correct_known: bool) -> None:
    """A population is learned only over quantities that the data identify."""
    if not correct_known:
        raise ModelError(
            "Partial pooling needs the correct choice: give --correct a column, or the one choice "
            "whose probability is to be followed."
        )
    if not slope_gap(model):
        raise ModelError(
            "Partial pooling needs fixed slopes, or each subject's state would have its own scale "
            "and sign. Leave slope, correct_slope and reference out of the model file, or set "
            "slope = 0 and correct_slope = 1; give intercept one prior for all choices."
        )
    if isinstance(model.retention, Beta):
        raise ModelError("Partial pooling needs a normal prior for retention, not a beta.")
    if model.transition_correlation:
        raise ModelError(
            "Partial pooling takes the parameters as independent; leave transition_correlation "
            "out. To use a learned prior on new data, fit with --share and without --pool."
        )
    learned = (model.retention, model.drift, model.intercept)
    if not isinstance(model.precision, Gamma) and not any(mean_and_sd(p)[1] for p in learned):
        raise ModelError("The model fixes every parameter, so there is nothing to pool.")
