"""The parameters that a contrast compares: the means of a population for each level.

One subject's estimate of a parameter mostly returns the prior, and their average does too, however
many they are. A population's mean does not. Leaving each subject out in turn gives its sampling
error, in the form of a jackknife value a subject, which a paired design can then pair.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastvb.cohorts.coordinates import Coordinates
from fastvb.cohorts.gaussians import Floats, moments
from fastvb.cohorts.groups import Indices
from fastvb.cohorts.models import in_logits, slope_gap
from fastvb.cohorts.pooling import pool
from fastvb.cohorts.sharing import Cohort
from fastvb.data import Dataset
from fastvb.inference.packing import choices_of
from fastvb.model import Model
from fastvb.priors import Gamma, mean_and_sd
from fastvb.settings import Settings


class Parameters(NamedTuple):
    names: list[str]
    values: Floats  # (levels, subjects, names), whose mean over the subjects is the population's
    pull: Floats  # (levels, names, D): how far one prior sd of the truth draws each estimate away

    def leaning(self, one: int, other: int) -> Floats:
        """The variance, over the prior, of a difference that unequal reliance on it makes up."""
        return ((self.pull[one] - self.pull[other]) ** 2).sum(axis=-1)


def parameter_estimates(
    data: Dataset, model: Model, settings: Settings, level: Indices, subjects: Indices
) -> Parameters | None:
    """From each sequence's level and subject. None if the model learns none of them."""
    model = in_logits(model)
    if not isinstance(model.precision, Gamma) and not any(
        mean_and_sd(each)[1] for each in (model.drift, model.retention)
    ):
        return None
    data = replace(data, labels={"level": level, "subject": subjects})
    settings = replace(settings, share="level", pool="subject")
    pooling = pool(Cohort.of(data, model, settings), settings, None)
    names, offset, weights = _quantities(model, pooling.space)
    values = np.full((level.max() + 1, subjects.max() + 1, len(names)), np.nan)
    pull = np.empty((len(values), *weights.shape))
    for number, learned in enumerate(pooling.learned):
        found, groups = learned.posterior, pooling.populations.members(number)
        seen = ~pooling.cohort.empty[groups]
        first, without = pooling.cohort.groups.first[groups[seen]], learned.without_each()[seen]
        mean, covariance = moments(found.mean.T[None], found.weight[None])
        jackknife = mean + (len(without) - 1) * (without.mean(axis=0) - without)
        values[level[first], subjects[first]] = offset + jackknife @ weights.T
        pull[level[first[0]]] = weights @ covariance[0] if found.sound else np.nan
    return Parameters(names, values, pull)


def _quantities(model: Model, space: Coordinates) -> tuple[list[str], Floats, Floats]:
    """The names of the learned ones, each offset + weights × the parameters in standard units."""
    gap, count = slope_gap(model) or 1.0, choices_of(model)
    initial, retention = (
        float(np.asarray(mean_and_sd(p)[0])) for p in (model.initial, model.retention)
    )
    held = "retention" not in space.names
    forms = {  # a parameter's quantity, its constant, and its terms
        "drift": (
            "logit_drift",
            gap * initial * (held * retention - 1),
            {"drift": gap, "retention": gap * initial},
        ),
        "retention": ("retention", 0.0, {"retention": 1.0}),
        "log_precision": (
            "log_logit_step",
            math.log(abs(gap) * (count - 1) / count),
            {"log_precision": -0.5},
        ),
    }
    names, constants, terms = zip(*(forms[n] for n in forms if n in space.names), strict=True)
    weights = np.array([[each.get(name, 0.0) for name in space.names] for each in terms])
    return list(names), np.array(constants) + weights @ space.centre, weights * space.scale
