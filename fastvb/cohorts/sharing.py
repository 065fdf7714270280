"""A fit in two stages: each group's parameters, then each sequence's path, in any order."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts import recoding
from fastvb.cohorts.groups import Groups, Indices, grouped, take, trial_totals
from fastvb.cohorts.models import check_covered, check_poolable, names_choices
from fastvb.cohorts.subjects import PooledPriors, draw_subjects
from fastvb.data import MISSED, Dataset
from fastvb.errors import ModelError
from fastvb.fields import Arrays
from fastvb.inference.methods import structured
from fastvb.inference.packed_groups import PackedGroups, joined_samples, some_groups
from fastvb.inference.problem import Problem
from fastvb.inference.sampling import Sample
from fastvb.model.specification import Model
from fastvb.settings import Settings


class Batch(NamedTuple):
    """Some groups, ready to be drawn."""

    groups: PackedGroups
    pooled: PooledPriors | None

    def draw(self, settings: Settings, threads: int | None = 1) -> Sample:
        if self.pooled is None:
            return self.groups.draw(settings, threads)
        return draw_subjects(self.groups, self.pooled, settings, threads)


class Piece(NamedTuple):
    """Some sequences with their groups' draws: all that a worker needs to finish them."""

    data: Dataset
    model: Model
    draws: structured.GroupDraws
    recoded: bool

    def complete(self, settings: Settings, first: int, threads: int | None = 1) -> Arrays:
        chance = settings.chance_level(len(self.data.choice_labels))
        data = recoding.scored(self.data) if self.recoded else self.data
        plain = replace(settings, chance=chance, share=None, pool=None)
        problem = Problem.of(data, self.model, plain, first, threads)
        arrays = structured.complete(problem, self.draws)
        return recoding.restored(arrays, self.data, plain) if self.recoded else arrays


@dataclass(frozen=True, eq=False)
class Cohort:
    """Data in groups. `pooled` holds each group's own prior, if pooling gave it one."""

    data: Dataset
    model: Model
    groups: Groups
    pooled: PooledPriors | None = None
    _drawn: dict[Any, dict[int, Sample]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: Dataset, model: Model, settings: Settings) -> "Cohort":
        """The groups that the settings ask for, or a refusal."""
        check_covered(model)
        if settings.pool:
            check_poolable(model, data.correct is not None)
        cohort = cls(data, model, grouped(data, settings.group_labels))
        mixed = data.correct is not None and not cohort.recoded
        if mixed and len(Groups.by(cohort.groups.of, np.asarray(data.correct))) > len(
            cohort.groups
        ):
            raise ModelError(
                "Sequences with different correct choices cannot share a model that names its "
                "choices. Leave out reference and any list of priors, or add the correct "
                "choice's column to --share."
            )
        return cohort

    @property
    def recoded(self) -> bool:
        return self.data.correct is not None and not names_choices(self.model)

    @cached_property
    def kernel_model(self) -> Model:
        return recoding.two_choice_model(self.model) if self.recoded else self.model

    @cached_property
    def empty(self) -> NDArray[np.bool_]:
        """Whether each group has no observed trial."""
        return self.groups.total(trial_totals(self.data, self.data.choices != MISSED)) == 0

    def part(self, index: Indices, *splits: NDArray[Any]) -> "Cohort":
        """These sequences, not pooled, with their groups divided further by `splits`."""
        return Cohort(take(self.data, index), self.model, Groups.by(self.groups.of[index], *splits))

    def batch(self, seed: int, start: int = 0, stop: int | None = None) -> Batch:
        """Groups `start` to `stop`. A group's draws do not depend on the batch that it is in."""
        stop = len(self.groups) if stop is None else stop
        data = take(replace(self.data, labels={}), self.groups.members(start, stop))
        bounds = self.groups.bounds[start : stop + 1] - self.groups.bounds[start]
        pooled = None if self.pooled is None else self.pooled.of(slice(start, stop))
        data = recoding.scored(data) if self.recoded else data
        return Batch(PackedGroups.of(data, self.kernel_model, bounds, start, seed), pooled)

    def piece(self, data: Dataset, first: int, sample: Sample) -> Piece:
        """For `data`, the sequences from `first` on, given every group's draws."""
        used = np.unique(self.groups.of[first : first + len(data)])
        return self._piece(data, first, used, some_groups(sample, used))

    def refit(self, data: Dataset, first: int, settings: Settings) -> Arrays:
        """Those sequences' results. Each of their groups is drawn once, from all of its data."""
        if (key := (settings.seed, settings.effort)) not in self._drawn:
            self._drawn.clear()
        drawn = self._drawn.setdefault(key, {})
        used = np.unique(self.groups.of[first : first + len(data)])
        for group in set(used.tolist()) - set(drawn):
            drawn[group] = self.batch(settings.seed, group, group + 1).draw(settings)
        # A group of one is not asked for again, and keeping a million would fill the memory.
        parts = [drawn[g] if self.groups.sizes[g] > 1 else drawn.pop(g) for g in used.tolist()]
        sample = joined_samples(parts)
        return self._piece(data, first, used, sample).complete(settings, first, None)

    def _piece(self, data: Dataset, first: int, used: Indices, sample: Sample) -> Piece:
        own = self.groups.of[first : first + len(data)]
        priors = {} if self.pooled is None else self.pooled.space.moments(self.pooled.prior.at(own))
        place = np.searchsorted(used, own)
        draws = structured.GroupDraws(
            sample, place, used, self.groups.sizes[used], self.empty[used], priors
        )
        return Piece(data, self.kernel_model, draws, self.recoded)
