"""A study's job when each replicate is a cohort: simulate it, fit it each way, and score."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastvb.batch.fit_job import fit
from fastvb.cohorts.coordinates import Coordinates, pooled_moments
from fastvb.cohorts.population import SD_SCALE
from fastvb.cohorts.recoding import two_choice_model
from fastvb.data import Dataset
from fastvb.fields import POOLED, Arrays, Field
from fastvb.inference.simulation import simulate_arrays
from fastvb.model.parameters import parameters_of
from fastvb.model.specification import Model
from fastvb.results.contrasts import contrast
from fastvb.results.fits import Fits
from fastvb.settings import MAX_SEED
from fastvb.studies.design import CohortDesign, Schedule
from fastvb.studies.runs import ESTIMATES, Run
from fastvb.studies.scores import TERMS, summed_terms

CONTRAST = "contrast_"
_SHARING: dict[str, dict[str, Any]] = {
    "separate": {},
    "shared": {"share": "condition,subject"},
    "pooled": {"share": "condition", "pool": "subject"},
}
# The identified quantity by which each of POOLED is scored in a subject, and in a contrast.
_OF_SUBJECT = dict(zip(POOLED, ("logit_step", "retention", "drift", "intercept"), strict=True))
_OF_CONTRAST = {"log_precision": "log_logit_step", "retention": "retention", "drift": "logit_drift"}


@dataclass(frozen=True)
class CohortRun(Run):
    """Keeps each replicate's summed errors. A contrast is scored against zero."""

    @property
    def design(self) -> CohortDesign:
        assert self.cell.cohort is not None
        return self.cell.cohort

    @property
    def replicate_size(self) -> int:
        return math.prod(self.design.shape)

    @cached_property
    def quantities(self) -> dict[str, list[str]]:
        """What is scored, for each way of fitting."""
        learned, found = _coordinates(self.models.fitted).names, {}
        for how in self.design.fits:
            # Fitted alone, every choice has its own intercept, so the correct one's means less.
            own = [name for name in learned if (how, name) != ("separate", "intercept")]
            found[how] = ["probability", *(_OF_SUBJECT[name] for name in own)]
            if how == "pooled":
                found[how] += [f"population_{n}_{what}" for what in ("mean", "sd") for n in own]
            if self.design.conditions != "none":
                names = "accuracy", "curve", "crossing_trial", *map(_OF_CONTRAST.get, learned)
                found[how] += [f"{CONTRAST}{name}" for name in names if name]
        return found

    @cached_property
    def fields(self) -> dict[str, Field]:
        paths = [
            f"{how}/{name}/{term}"
            for how, names in self.quantities.items()
            for name in names
            for term in TERMS
        ]
        return dict.fromkeys(
            [*paths, *(f"{how}/flagged" for how in self.quantities)], Field("sequence")
        )

    def attributes(self) -> dict[str, Any]:
        return {
            "model": json.dumps(self.models.fitted.to_dict()),
            "cohort": json.dumps(asdict(self.design)),
        }

    def compute(self, schedule: Schedule) -> Arrays:
        rows = [self._scores(schedule.first + place) for place in range(len(schedule.lengths))]
        return {name: np.array([row[name] for row in rows]) for name in self.fields}

    def experiment(self, replicate: int) -> Dataset:
        """One cohort. Its truth also holds the populations' means and sds, a row a condition."""
        design, model = self.design, self.models.truth
        random = np.random.default_rng([self.settings.seed, replicate])
        space, (conditions, subjects, sequences) = _coordinates(model), design.shape
        mean, sd = np.zeros(len(space.names)), np.ones(len(space.names))
        if design.drawn:
            mean, sd = random.normal(size=len(sd)), SD_SCALE * np.abs(random.normal(size=len(sd)))
        people = 1 + (design.conditions == "between")
        points = mean[:, None] + sd[:, None] * random.normal(size=(people, len(sd), subjects))
        learned = [POOLED.index(name) for name in space.names]
        means = np.array([pooled_moments(space.model)[name][0] for name in POOLED])
        pooled = np.tile(means, (conditions, subjects, 1))
        pooled[..., learned] = space.centre + space.scale * points.swapaxes(1, 2)
        pooled[1:] += design.effect
        pooled = np.repeat(pooled.reshape(-1, len(POOLED)), sequences, axis=0)
        correct = self.cell.correct or 0
        parameters = _parameters(model, dict(zip(POOLED, pooled.T, strict=True)), correct, random)
        lengths, seed = np.full(len(pooled), self.cell.trials), int(random.integers(MAX_SEED))
        data = simulate_arrays(
            model,
            lengths,
            seed,
            missed=self.cell.missed,
            correct=correct,
            parameters=parameters,
            threads=1,
        )
        condition, subject, _ = np.indices(design.shape).reshape(3, -1)
        sds = np.zeros(len(POOLED))
        means[learned], sds[learned] = space.centre + space.scale * mean, space.scale * sd
        truth = {
            "population_mean": means + np.arange(conditions)[:, None] * design.effect,
            "population_sd": np.tile(sds, (conditions, 1)),
        }
        labels = {"condition": condition, "subject": subject + (people - 1) * subjects * condition}
        return replace(data, labels=labels, truth={**data.truth, **truth})

    def fit(self, data: Dataset, replicate: int, how: str) -> Fits:
        seed = (self.settings.seed + replicate) % MAX_SEED
        options: dict[str, Any] = (
            asdict(self.settings) | {"keep": "all", "draws": 0, "seed": seed} | _SHARING[how]
        )
        return fit(
            replace(data, truth={}), self.models.fitted, threads=1, progress=False, **options
        )

    def _scores(self, replicate: int) -> dict[str, float]:
        data, row = self.experiment(replicate), {}
        contrasts: dict[bool, Any] = {}  # a pooled fit's contrast is that of the shared one
        for how, names in self.quantities.items():
            fits, shared = self.fit(data, replicate, how), how != "separate"
            row[f"{how}/flagged"] = np.mean(fits.status != 0)
            found = dict(_estimates(fits, data, self.cell.correct or 0))
            if self.design.conditions != "none":
                contrasts[shared] = contrasts.get(shared) or dict(_contrasts(fits))
                found |= contrasts[shared]
            for name in names:
                truth, *estimates = (np.ravel(each).astype(float) for each in found[name])
                mean, lower, upper = estimates
                sums = summed_terms(
                    truth, mean, lower, upper, np.zeros(1, int), name == "probability"
                )
                row |= {f"{how}/{name}/{term}": x for term, x in zip(TERMS, sums[0], strict=True)}
        return row


def _coordinates(model: Model) -> Coordinates:
    return Coordinates.of(two_choice_model(model))


def _parameters(model: Model, pooled: Arrays, correct: int, random: np.random.Generator) -> Arrays:
    """Each sequence's parameters, from its values of POOLED."""
    count = len(pooled["drift"])
    priors = {
        name: each.moments(np.full(count, correct), count)
        for name, each in parameters_of(model).items()
    }
    named = {name: mean for name, (mean, _) in priors.items()}
    named["initial"] += priors["initial"][1] * random.normal(size=count)
    named["intercept"][:, correct] = pooled["intercept"]
    named["precision"] = np.exp(pooled["log_precision"])
    return named | {"retention": pooled["retention"], "drift": pooled["drift"]}


def _estimates(fits: Fits, data: Dataset, correct: int) -> Iterator[tuple[str, list[Any]]]:
    """Each quantity's truth, then its ESTIMATES."""
    for name in ("probability", *_OF_SUBJECT.values()):
        arrays = [data.truth[name], *(fits.arrays[f"{name}/{each}"] for each in ESTIMATES)]
        yield name, [each[:, correct] if len(each.shape) == 2 else each for each in arrays]
    populations = fits.contents.populations
    for name in populations[0]["parameters"] if populations else ():
        records = [each["parameters"][name] for each in populations]
        for what in ("mean", "sd"):
            truth = data.truth[f"population_{what}"][:, POOLED.index(name)]
            found = ([each[what + end] for each in records] for end in ("", "_lower", "_upper"))
            yield f"population_{name}_{what}", [truth, *found]


def _contrasts(fits: Fits) -> Iterator[tuple[str, list[Any]]]:
    found = contrast(fits.contents, "condition", None, None)
    columns = ["difference", "lower", "upper"]
    rows = zip(found.table["quantity"], found.table[columns].to_numpy(), strict=True)
    for name, values in [("curve", found.curve[columns].to_numpy().T), *rows]:
        yield f"{CONTRAST}{name}", [0 * values[0], *values]
