"""The parameters that a contrast compares: the means of a population for each level.

One subject's estimate of a parameter mostly returns the prior, and their average does too, however
many they are. A population's mean does not. Leaving each subject out in turn gives its sampling
error, in the form of a jackknife value a subject, which a paired design can then pair.

With few trials a subject, the mean is biased along the likelihood's ridge. So a level with more is
dealt into several populations as poor as the poorest level's, and their means are averaged.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastvb.cohorts.coordinates import Coordinates
from fastvb.cohorts.gaussians import Floats, moments
from fastvb.cohorts.groups import Groups, Indices, take, trial_totals
from fastvb.cohorts.models import in_logits, slope_gap
from fastvb.cohorts.pooling import Pooling, pool
from fastvb.cohorts.sharing import Cohort
from fastvb.data import MISSED, Dataset
from fastvb.model.priors import Gamma, mean_and_sd
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

_MOST_DEALS = 4  # more would narrow an interval by under 12%, as the poorest level's error remains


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
    deal = deals(data, level, subjects)
    data = replace(data, labels={"level": level, "deal": deal, "subject": subjects})
    data = take(data, np.flatnonzero(deal < _MOST_DEALS))
    settings = replace(settings, share="level,deal", pool="subject")
    pooling = pool(Cohort.of(data, model, settings), settings, None)
    names, offset, weights = _quantities(model, pooling.space)
    values = np.full((level.max() + 1, subjects.max() + 1, len(names)), np.nan)
    pull = np.empty((len(values), *weights.shape))
    sound = np.array([each.posterior.sound for each in pooling.learned])
    for number in range(len(values)):
        own = np.flatnonzero(data.labels["level"][pooling.first_sequences] == number)
        own = own[sound[own]] if sound[own].any() else own
        parts = [_influences(pooling, each, values.shape[1]) for each in own.tolist()]
        mean, covariance, influence, seen = (np.mean(each, 0) for each in zip(*parts, strict=True))
        jackknife = mean + (np.count_nonzero(seen) - 1) * influence[seen > 0]
        values[number, seen > 0] = offset + jackknife @ weights.T
        pull[number] = weights @ covariance if sound[own].all() else np.nan
    return Parameters(names, values, pull)


def deals(data: Dataset, level: Indices, subjects: Indices) -> Indices:
    """Number each subject's sequences in turn, so that those of one number hold about as many
    trials a subject as the poorest level has."""
    cells, observed = Groups.by(level, subjects), trial_totals(data, data.choices != MISSED)
    trials, of_cell = cells.total(observed), level[cells.first]
    own = [(of_cell == number) & (trials > 0) for number in range(level.max() + 1)]
    amount, most = np.array([(trials[k].mean(), np.median(cells.sizes[k])) for k in own]).T
    count = np.minimum(np.rint(amount / amount.min()), most).astype(np.int64)
    deal: Indices = (np.argsort(cells.order) - cells.bounds[cells.of]) % count[level]
    return deal


def _influences(pooling: Pooling, number: int, count: int) -> tuple[Floats, Floats, Floats, Floats]:
    """A population's mean and its covariance; how far each of `count` subjects moves it, and
    whether that one has data in it."""
    learned, groups = pooling.learned[number], pooling.populations.members(number)
    cohort, found = pooling.cohort, learned.posterior
    has = ~cohort.empty[groups]
    own = cohort.data.labels["subject"][cohort.groups.first[groups[has]]]
    mean, covariance = moments(found.mean.T[None], found.weight[None])
    influence, seen = np.zeros((count, mean.shape[1])), np.zeros(count)
    without = learned.without_each()[has]
    influence[own], seen[own] = without.sum(axis=0) / max(1, len(own)) - without, 1
    return mean[0], covariance[0], influence, seen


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
