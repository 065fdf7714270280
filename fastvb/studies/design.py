"""A study once it has been checked: its cells, and the trials of each replicate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED, Dataset
from fastvb.io.source import digest
from fastvb.model.specification import Model
from fastvb.settings import Settings


class Models(NamedTuple):
    """The model that generates the data, and the one that is fitted to them."""

    truth: Model
    fitted: Model


@dataclass(frozen=True)
class CohortDesign:
    """A replicate that is a whole experiment.

    `subjects` and `sequences` count those in each condition, and a subject's there.
    """

    subjects: int
    sequences: int
    conditions: str
    effect: tuple[float, ...]  # added to each of POOLED in the second condition
    fits: tuple[str, ...]
    drawn: bool  # whether each replicate draws its population, or takes [truth] for it

    @property
    def shape(self) -> tuple[int, int, int]:
        """Conditions, subjects and sequences."""
        conditions = 1 if self.conditions == "none" else 2
        return conditions, self.subjects, self.sequences


def spelt_out(labels: Mapping[str, Any]) -> list[str]:
    """A point of the grid in words, a key at a time."""
    return [f"{key} = {value}" for key, value in labels.items()]


@dataclass(frozen=True)
class Cell:
    """One point of the grid. `trials` is None where the lengths are copied from a dataset."""

    number: int
    labels: Mapping[str, Any]
    models: Models
    candidates: Mapping[str, Models]
    trials: int | None
    missed: float
    correct: int | None
    cohort: CohortDesign | None = None

    def __str__(self) -> str:
        if not self.labels:
            return f"cell {self.number}"
        return f"cell {self.number} ({', '.join(spelt_out(self.labels))})"


class Schedule(NamedTuple):
    """The trials of replicates `first`, `first` + 1, ... `missed` is a share or a flat mask."""

    first: int
    lengths: NDArray[np.int64]
    missed: float | NDArray[np.bool_]

    def split(self, trials: int) -> Iterator["Schedule"]:
        """Parts of about this many trials each."""
        offsets = np.append(0, np.cumsum(self.lengths))
        _, firsts = np.unique(offsets[:-1] // trials, return_index=True)
        starts = firsts.tolist()
        for start, stop in zip(starts, [*starts[1:], len(self.lengths)], strict=True):
            missed = self.missed
            if isinstance(missed, np.ndarray):
                missed = missed[offsets[start] : offsets[stop]]
            yield Schedule(self.first + start, self.lengths[start:stop], missed)


@dataclass(frozen=True, eq=False)
class Study:
    """`methods` holds each method's settings, and `template` the dataset whose trials are copied.

    `keys` are the study file's, and `paths` the files that were read.
    """

    title: str
    replicates: int
    methods: Mapping[str, Settings]
    cells: tuple[Cell, ...]
    template: Dataset | None
    keys: Mapping[str, Any]
    paths: tuple[Path, ...]

    @property
    def settings(self) -> Settings:
        """The first method's; the others differ in `method`, and in what only they read."""
        return next(iter(self.methods.values()))

    def settings_in_use(self) -> dict[str, Any]:
        """Every method's settings together, but for `method` itself."""
        every = (item for each in self.methods.values() for item in each.in_use().items())
        return {name: value for name, value in every if name != "method"}

    @cached_property
    def template_digest(self) -> str:
        """Stands for all that is copied from the dataset; empty without one."""
        if self.template is None:
            return ""
        return digest({"offsets": self.template.offsets, "missed": self.template.choices == MISSED})

    def lengths(self, cell: Cell, start: int, stop: int) -> NDArray[np.int64]:
        if self.template is None:
            return np.full(stop - start, cell.trials, np.int64)
        copied = self._copied(start, stop)
        offsets = self.template.offsets
        return offsets[copied + 1] - offsets[copied]

    def schedule(self, cell: Cell, start: int, stop: int) -> Schedule:
        lengths = self.lengths(cell, start, stop)
        if self.template is None:
            return Schedule(start, lengths, cell.missed)
        shifts = self.template.offsets[self._copied(start, stop) + 1] - np.cumsum(lengths)
        trials = np.repeat(shifts, lengths) + np.arange(lengths.sum())
        return Schedule(start, lengths, self.template.choices[trials] == MISSED)

    def _copied(self, start: int, stop: int) -> NDArray[np.int64]:
        return self._order[np.arange(start, stop) % len(self._order)]

    @cached_property
    def _order(self) -> NDArray[np.int64]:
        """Shuffled, or a study smaller than the dataset would copy only its first subjects."""
        return np.random.default_rng(self.settings.seed).permutation(len(self.template or ()))
