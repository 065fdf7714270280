"""One pair for the correct choice and one for all the wrong ones, as a two-choice model.

With L choices, P(correct) = logistic(its logit - the wrong logit - log(L - 1)), and which wrong
choice is made says nothing about the state. So correct/error data lose nothing.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.groups import trial_totals
from fastvb.cohorts.models import slope_gap
from fastvb.data import MISSED, Dataset
from fastvb.fields import Arrays, result_fields
from fastvb.model.priors import Normal, mean_and_sd
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

WRONG, RIGHT = 0, 1


def scored(data: Dataset) -> Dataset:
    """The choices as WRONG and RIGHT."""
    right = data.choices == np.repeat(_correct(data), data.lengths)
    scores = np.where(data.choices == MISSED, MISSED, right).astype(np.int8)
    return Dataset(scores, data.offsets, ("wrong", "right"), np.full(len(data), RIGHT, np.int8))


def two_choice_model(model: Model) -> Model:
    """Where the slopes are fixed, the wrong intercept is too: only the difference matters."""
    mean, sd = (float(np.asarray(each)) for each in mean_and_sd(model.intercept))
    sds = (sd, sd) if slope_gap(model) is None else (0.0, sd * math.sqrt(2))
    intercept = Normal((mean + math.log(choices_of(model) - 1), mean), sds)
    return replace(model, choices=2, intercept=intercept)


def log_chance_of_errors(data: Dataset) -> NDArray[np.float64]:
    """For each sequence, the log probability of its wrong choices, given that they were wrong."""
    errors = trial_totals(data, scored(data).choices == WRONG)
    return errors.astype(float) * -math.log(len(data.choice_labels) - 1)


def restored(arrays: Arrays, data: Dataset, settings: Settings) -> Arrays:
    """A fit of `scored(data)`, as a fit of `data`."""
    count, errors = len(data.choice_labels), log_chance_of_errors(data)
    right = _correct(data)[:, None] == np.arange(count)
    masks = {"sequence": right, "trial": np.repeat(right, data.lengths, axis=0)}
    arrays = arrays | {"log_evidence": arrays["log_evidence"] + errors}
    if settings.draws:
        arrays["draws/log_likelihood"] = arrays["draws/log_likelihood"] + errors[:, None]
    for path, field in result_fields(settings, True, Model(choices=2)).items():
        if "choice" not in field.axes or path not in arrays:
            continue
        wrong, own, parts = arrays[path][..., [WRONG]], arrays[path][..., [RIGHT]], path.split("/")
        if "probability" in parts:
            wrong = wrong / (count - 1)
        elif "logit_step" in parts:  # which is measured from the mean of all the slopes
            wrong, own = wrong * 2 / count, own * 2 * (count - 1) / count
        elif "intercept" in parts and parts[1] not in ("sd", "shift", "contraction"):
            wrong = wrong - math.log(count - 1)
        mask = masks[field.per]
        arrays[path] = np.where(mask[:, None] if "draw" in field.axes else mask, own, wrong)
    return arrays


def _correct(data: Dataset) -> NDArray[Any]:
    assert data.correct is not None
    return data.correct
