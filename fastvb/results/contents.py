"""All that a result holds, and the ways of reading it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError, suggest
from fastvb.fields import Arrays, Field
from fastvb.inference.fitting import fit_arrays
from fastvb.io.fits_file import fits_layout
from fastvb.io.layout import Layout, column_per
from fastvb.io.source import Column, Source
from fastvb.model.specification import Model
from fastvb.notes import working
from fastvb.results.selection import BLOCK_TRIALS, Indices, Selection, chosen, runs, trial_rows
from fastvb.settings import Settings

if TYPE_CHECKING:
    from fastvb.cohorts.pooling import Pooling
    from fastvb.cohorts.sharing import Cohort

MOST_LISTED = 12  # values in a message


class AbsentArray(DataError, KeyError, AttributeError):
    """A refusal, which is also what `fits[name]` and `hasattr(fits, name)` expect."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would add quotes


class _Arrays(dict[str, Column]):
    def __missing__(self, path: str) -> Column:
        raise AbsentArray(f"These fits have no {path!r}. If it was deleted, fit the data again.")


@dataclass(frozen=True, eq=False)
class FitContents:
    """What was fitted, how, and what came of it. Every answer is a function of one of these.

    fields, computed: the shape and the values of each array that the fit made, by its path.
    populations: a record for each population of a pooled fit.
    """

    source: Source
    model: Model
    settings: Settings
    fields: Mapping[str, Field]
    computed: Mapping[str, Column]
    populations: Sequence[Mapping[str, Any]] = ()

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def arrays(self) -> Mapping[str, Column]:
        """The computed arrays and the data's, by path."""
        return _Arrays({**self.computed, **self.source.columns})

    @cached_property
    def groups(self) -> frozenset[str]:
        """The first steps of the arrays' paths. The groups of labels exist even when empty."""
        named = {path.partition("/")[0] for path in self.arrays if "/" in path}
        return frozenset({*named, "labels", "trial_labels"})

    @property
    def offsets(self) -> Indices:
        return self.source.offsets

    @property
    def choice_labels(self) -> tuple[str, ...]:
        return self.source.choice_labels

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files that no output may replace."""
        return self.source.paths

    @property
    def correct_known(self) -> bool:
        return "correct" in self.source.columns

    @property
    def has_curves(self) -> bool:
        """Whether the per-trial results were kept."""
        return "probability/mean" in self.computed

    @property
    def layout(self) -> Layout:
        """The plan of the result file."""
        return fits_layout(self.source, self.model, self.settings, self.fields, self.populations)

    def chosen(self, sequences: Selection = None) -> Indices:
        """The indices that `sequences` stands for; all if left out."""
        return chosen(sequences, len(self))

    def lengths(self, index: Indices | None = None) -> Indices:
        """The number of trials in these sequences, or in all."""
        if index is None:
            return np.diff(self.offsets)
        return self.offsets[index + 1] - self.offsets[index]

    def per(self, path: str) -> str:
        """Whether an array has a row a "sequence" or a "trial"."""
        return self.fields[path].per if path in self.fields else column_per(path)

    def read(self, path: str, index: Indices) -> NDArray[Any]:
        """The rows of an array that belong to these sequences."""
        slices = list(runs(index, self.offsets))
        if self.per(path) == "trial":
            slices = [trial_rows(self.offsets, run) for run in slices]
        return np.concatenate([self.arrays[path][rows] for rows in slices])

    def pieces(self, index: Indices, trials: int = BLOCK_TRIALS) -> Iterator[tuple[slice, Dataset]]:
        """These sequences as runs of neighbours of about `trials` trials, each with its data."""
        for run in runs(index, self.offsets, trials):
            yield run, self.source.piece(run.start, run.stop)

    def correct_choices(self, index: Indices) -> NDArray[Any]:
        if not self.correct_known:
            raise DataError(
                "This needs the correct choice. Fit again with --correct, or --chance for 0/1 "
                "scores."
            )
        return self.read("correct", index)

    def label_paths(self, group: str = "labels") -> dict[str, str]:
        """The paths of "labels" or "trial_labels", by name."""
        prefix = f"{group}/"
        paths = [path for path in self.source.columns if path.startswith(prefix)]
        return {path.removeprefix(prefix): path for path in paths}

    def labels(self, index: Indices, group: str = "labels") -> Arrays:
        """These sequences' "labels" or "trial_labels", by name."""
        return {name: self.read(path, index) for name, path in self.label_paths(group).items()}

    def label(self, name: str) -> NDArray[Any]:
        """One label's value for every sequence."""
        paths = self.label_paths()
        if name not in paths:
            remedy = suggest(name, paths) if paths else "They have none; choose by number."
            raise DataError(f"These fits have no label {name!r}. {remedy}")
        return self.arrays[paths[name]][:]

    def where(self, wanted: Mapping[str, Any]) -> Indices:
        """The sequences whose labels have all these values, which may be given as text."""
        keep = np.ones(len(self), bool)
        for name, value in wanted.items():
            values = self.label(name)
            same = equal_to(value, values)
            if not (keep & same).any():
                among = "" if keep.all() else " among those"
                raise DataError(
                    f"No sequence{among} has {name} = {value}. It takes {_listed(values[keep])}."
                )
            keep &= same
        return np.flatnonzero(keep)

    @cached_property
    def cohort(self) -> "Cohort":
        """The groups as they were fitted."""
        return self.pooling.cohort if self.settings.pool else self._unpooled()

    @cached_property
    def pooling(self) -> "Pooling":
        """Learning the populations again gives the same ones."""
        from fastvb.cohorts.pooling import pool  # numba is slow to import

        with working("Pooling"):
            return pool(self._unpooled(), self.settings, None)

    def _unpooled(self) -> "Cohort":
        from fastvb.cohorts.sharing import Cohort

        return Cohort.of(self.source.labelled(), self.model, self.settings)

    def refit(self, data: Dataset, first: int, settings: Settings) -> Arrays:
        """Every array for `data`, standing for the sequences from `first` on, at other settings."""
        settings = replace(settings, keep="all")
        if settings.group_labels:
            return self.cohort.refit(data, first, settings)
        return fit_arrays(data, self.model, settings, first)


def equal_to(value: Any, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Compared as text or, failing that, as numbers."""
    same = values.astype(str) == str(value)
    if values.dtype.kind in "biuf" and not same.any():
        with suppress(TypeError, ValueError):
            same = values == float(value)
    return same


def _listed(values: NDArray[Any]) -> str:
    distinct = list(dict.fromkeys(values.astype(str).tolist()))
    if len(distinct) > MOST_LISTED:
        distinct[MOST_LISTED:] = ["..."]
    return ", ".join(distinct)
