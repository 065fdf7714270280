"""Partial pooling: learn each population, and give a subject the prior that the others imply."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.coordinates import Coordinates
from fastvb.cohorts.correction import Population
from fastvb.cohorts.gaussians import Gaussians, joined
from fastvb.cohorts.groups import Groups, Indices, describe_group, grouped, label_name
from fastvb.cohorts.population import SD_SCALE
from fastvb.cohorts.propagation import Learned, learn
from fastvb.cohorts.sharing import Cohort
from fastvb.cohorts.subjects import PooledPriors
from fastvb.inference.sampling import Sample
from fastvb.settings import Settings


@dataclass(frozen=True, eq=False)
class Pooling:
    """`cohort` has the pooled priors, and `populations` partitions its groups."""

    cohort: Cohort
    space: Coordinates
    names: list[str]  # the labels that tell populations apart
    populations: Groups
    learned: list[Learned]

    @property
    def unsettled(self) -> NDArray[np.bool_]:
        """For each group, whether its population's posterior is in doubt."""
        return ~np.array([each.posterior.sound for each in self.learned])[self.populations.of]

    def with_whole_evidence(self, sample: Sample) -> Sample:
        """A subject's own evidence is conditional on the others; the rest is divided evenly."""
        own, populations = sample.log_evidence, self.populations
        whole = np.array([each.posterior.log_evidence for each in self.learned])
        rest = whole - populations.total(np.nan_to_num(own, neginf=0))
        return sample._replace(log_evidence=own + (rest / populations.sizes)[populations.of])

    @property
    def first_sequences(self) -> Indices:
        """A sequence of each population."""
        return self.cohort.groups.first[self.populations.first]

    def newcomers(self, populations: Indices) -> PooledPriors:
        """The priors of new subjects of these populations; -1 is one that has no data."""
        size = len(self.space.names)
        unseen = Gaussians(np.zeros((1, size)), np.eye(size)[None] * (1 + SD_SCALE**2))
        priors = joined([*(each.posterior.predictive() for each in self.learned), unseen])
        return PooledPriors(self.space, priors, priors).of(populations)

    def draws(self, count: int, seed: int) -> dict[str, NDArray[np.float64]]:
        """Of the populations' "mean" and "sd": each (populations, count, parameters)."""
        random = np.random.default_rng(seed)
        means = []
        sds = []
        for found in (each.posterior for each in self.learned):
            rows = random.choice(len(found.weight), count, p=found.weight / found.weight.sum())
            means.append(self.space.centre + self.space.scale * found.mean[rows])
            sds.append(self.space.scale * found.sd[rows])
        return {"mean": np.array(means), "sd": np.array(sds)}

    def records(self, level: float) -> list[dict[str, Any]]:
        """Each population's labels and posterior, in plain values."""
        scales = np.outer(self.space.scale, self.space.scale)
        return [
            {
                "labels": describe_group(self.cohort.data, self.names, first),
                "subjects": len(each.cavities.mean),
                "sampler": each.sampler,
                "parameters": summary(each.posterior, self.space, level),
                "new_subject_covariance": (
                    each.posterior.predictive().covariance[0] * scales
                ).tolist(),
            }
            for first, each in zip(self.first_sequences, self.learned, strict=True)
        ]


def population_labels(cohort: Cohort, settings: Settings) -> list[str]:
    """The shared labels, besides the subject's."""
    names = (label_name(cohort.data, name) for name in settings.group_labels)
    subject = label_name(cohort.data, settings.pool or "all")
    return [name for name in dict.fromkeys(names) if name != subject]


def pool(cohort: Cohort, settings: Settings, threads: int | None) -> Pooling:
    space = Coordinates.of(cohort.kernel_model)
    names = population_labels(cohort, settings)
    of_sequence = grouped(cohort.data, names)
    populations = Groups(of_sequence.of[cohort.groups.first])
    batches = (
        cohort.part(of_sequence.members(n)).batch(settings.seed) for n in range(len(populations))
    )
    learned = [learn(batch, space, settings, threads) for batch in batches]
    pooled = PooledPriors(
        space,
        joined([each.cavities for each in learned]),
        joined([each.guess for each in learned]),
    ).of(np.argsort(populations.order))
    return Pooling(replace(cohort, pooled=pooled), space, names, populations, learned)


def summary(found: Population, space: Coordinates, level: float) -> dict[str, dict[str, float]]:
    """For each of POOLED that is learned: the population's mean and sd, and a new subject's sd."""
    # An end estimated from n draws leaves out 1 / (2 n) more than its share, on average.
    tail = (1 - level) / 2 * math.exp(-1 / ((1 - level) * found.effective_draws))
    draws = {"mean": space.centre + space.scale * found.mean, "sd": space.scale * found.sd}
    new = space.scale * np.sqrt(found.predictive().covariance[0].diagonal())
    table: dict[str, dict[str, float]] = {name: {} for name in space.names}
    for column, row in enumerate(table.values()):
        for key, values in draws.items():
            order = np.argsort(values[:, column])
            weight, ordered = found.weight[order], values[order, column]
            lower, upper = np.interp(
                [tail, 1 - tail], weight.cumsum() - weight / 2, ordered
            ).tolist()
            row |= {key: float(weight @ ordered), f"{key}_lower": lower, f"{key}_upper": upper}
        row["new_subject_sd"] = float(new[column])
    return table
