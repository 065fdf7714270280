"""The result of a fit, in memory or read from its file as it is used."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import suggest
from fastvb.fields import Field, state_labels
from fastvb.io import store
from fastvb.io.arrays import checked_dataset
from fastvb.io.csv_output import write_csv
from fastvb.io.fits_file import fits_layout, read_fits
from fastvb.io.hdf5 import open_hdf5
from fastvb.io.layout import column_per
from fastvb.io.model_file import write_model
from fastvb.io.outputs import PathLike
from fastvb.io.source import Column, Source
from fastvb.model.specification import Model
from fastvb.results import cohorts, contrasts, exports, learning, predictions, selection, tables
from fastvb.results.draws import DRAWS, Draws, sample
from fastvb.results.selection import Indices, Sequences, chosen
from fastvb.settings import Settings
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd
    import xarray

    from fastvb.cohorts.sharing import Cohort

SUMMARY_ROWS = 20_000  # written at a time


class Fits:
    """The fits of S sequences, as `fastvb.fit` and `fastvb.load` return them.

    `fits[i].probability.mean` is one sequence's array, `fits.precision.mean` is everyone's, and
    `fits.arrays["precision/mean"]` is the same under its path, to slice without reading it all.
    """

    def __init__(
        self,
        source: Source,
        model: Model,
        settings: Settings,
        fields: Mapping[str, Field],
        arrays: Mapping[str, Column],
        populations: Sequence[Any] = (),
    ) -> None:
        self._source, self._fields, self._populations = source, fields, populations
        self.model, self.settings = model, settings
        self.offsets, self.choice_labels = source.offsets, source.choice_labels
        self.arrays: Mapping[str, Column] = {**arrays, **source.columns}
        self._open = ExitStack()

    @cached_property
    def data(self) -> Dataset:
        """The data that were fitted, in memory."""
        return checked_dataset(self._source.dataset())

    @cached_property
    def _cohort(self) -> "Cohort":
        """The groups that share parameters, with their priors."""
        return cohorts.reopened(self)

    @property
    def chance(self) -> float:
        """The probability of a correct guess."""
        return self.settings.chance_level(len(self.choice_labels))

    @property
    def state_labels(self) -> tuple[str, ...]:
        """What each column of a vector state stands for; empty for a single state."""
        return state_labels(self.model, self.choice_labels)

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int | slice | str) -> Any:
        if isinstance(index, str):
            return Fit(self, None)[index]
        if isinstance(index, slice):
            return [Fit(self, each) for each in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no sequence {index}; they run from 0 to {len(self) - 1}.")
        return Fit(self, int(index) % len(self))

    def __iter__(self) -> Iterator["Fit"]:
        return (Fit(self, index) for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(Fit(self, None), name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Fit(self, None)]

    def __repr__(self) -> str:
        return (
            f"<Fits of {len(self):,} sequences, {self.offsets[-1]:,} trials and "
            f"{len(self.choice_labels)} choices by {self.settings.method}>"
        )

    def _per(self, path: str) -> str:
        """Whether an array has a row a "sequence" or a "trial"."""
        return self._fields[path].per if path in self._fields else column_per(path)

    def status_counts(self) -> dict[Status, int]:
        """How many sequences have each status that occurs."""
        codes, counts = np.unique(self.arrays["status"][:], return_counts=True)
        return {Status(code): int(count) for code, count in zip(codes, counts, strict=True)}

    def where(self, /, **labels: Any) -> Indices:
        """The sequences with these labels, as in `fits.where(subject=3)`."""
        return selection.where(self, labels)

    def summary(self, sequences: Sequences = None) -> "pd.DataFrame":
        """A row a sequence: its labels, then every result that has one value a sequence.

        Here and below, `sequences` is one index, several, a slice or a mask; all if left out.
        """
        return tables.by_sequence(self, chosen(self, sequences))

    def trials(self, sequences: Sequences = None) -> "pd.DataFrame":
        """A row a trial: its labels, its row in the input, the choice and the curves."""
        return tables.by_trial(self, chosen(self, sequences))

    def save_summary(self, path: PathLike) -> None:
        """Write `summary()` as CSV, without holding it all in memory."""
        starts = range(0, len(self), SUMMARY_ROWS)
        parts = (self.summary(slice(start, start + SUMMARY_ROWS)) for start in starts)
        write_csv(parts, path, self._source.paths, ("sequence", "trials", "status_name"))

    def save_trials(self, path: PathLike) -> None:
        """Write `trials()` as CSV, without holding it all in memory."""
        parts = map(self.trials, selection.runs(chosen(self, None), self.offsets, SUMMARY_ROWS))
        write_csv(parts, path, self._source.paths, ("sequence", "sequence_trial", "choice"))

    def sample(
        self, draws: int = DRAWS, sequences: Sequences = None, *, seed: int | None = None
    ) -> Draws:
        """Joint posterior draws of parameters and paths. The seed is the fit's by default."""
        return sample(self, draws, sequences, seed)

    def replicate(
        self,
        draws: int = DRAWS,
        sequences: Sequences = None,
        *,
        afresh: bool = False,
        seed: int | None = None,
    ) -> NDArray[np.int8]:
        """Posterior predictive choices (trials, draws), missed wherever the data are.

        They follow the fitted paths or, with `afresh`, new paths from the fitted parameters.
        """
        return predictions.replicate(self, draws, sequences, afresh, seed)

    def forecast(
        self,
        trials: int = 1,
        sequences: Sequences = None,
        *,
        columns: Mapping[str, Any] | None = None,
    ) -> predictions.Forecast:
        """Each choice's probability on the next trials, with its interval.

        `columns` gives the model's covariates and stimuli on those trials, and any new day.
        """
        return predictions.forecast(self, trials, sequences, columns)

    def one_step_ahead(
        self, sequences: Sequences = None, *, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Each choice's probability (trials, choices), given only the sequence's earlier trials."""
        return predictions.one_step_ahead(self, sequences, threads)

    def probability_better(
        self,
        trial: int,
        than: int,
        sequences: Sequences = None,
        *,
        choice: Any = None,
        draws: int = DRAWS,
    ) -> NDArray[np.float64]:
        """For each sequence, the probability that P(correct) is higher at `trial` than at `than`.

        Trials count from 1, and -1 is the last; a sequence that lacks either gets NaN. `choice`
        is the label of another choice to ask about.
        """
        return learning.probability_better(self, trial, than, sequences, choice, draws)

    def given_up(self, sequences: Sequences = None, *, draws: int = DRAWS) -> "pd.DataFrame":
        """A row for each wrong choice of each sequence: when it was given up, and if first.

        `trial` is the first from which it stays below chance with 95% certainty, or -1.
        `probability_first` is the share of paths on which it is the first to stay below chance.
        """
        return learning.given_up(self, sequences, draws)

    def contrast(
        self, by: str, subject: str | None = None, baseline: Any = None
    ) -> contrasts.Contrast:
        """Each value of the label `by` less the baseline (the first), with the subject as the unit.

        `subject` names that label; it is the pooled one, or "subject", if left out.
        """
        return contrasts.contrast(self, by, subject, baseline)

    def population(self) -> "pd.DataFrame":
        """After partial pooling, a row for each population and parameter: its mean and its sd."""
        return cohorts.population_table(self)

    def learned_prior(self, /, **labels: Any) -> Model:
        """After partial pooling, the model of a new subject. Labels choose the population."""
        return cohorts.learned_prior(self, labels)

    def save_prior(self, path: PathLike, /, **labels: Any) -> None:
        """Write `learned_prior` as a model file."""
        write_model(self.learned_prior(**labels), path, self._source.paths)

    def to_xarray(self, sequences: Sequences = None) -> "xarray.Dataset":
        """Every result, over the dimensions sequence, trial and choice."""
        return exports.to_xarray(self, sequences)

    def to_arviz(
        self, draws: int = DRAWS, sequences: Sequences = None, *, seed: int | None = None
    ) -> "xarray.DataTree":
        """Posterior and predictive draws, as one chain in ArviZ's layout."""
        return exports.to_arviz(self, draws, sequences, seed)

    def save(self, path: PathLike) -> None:
        """Write the HDF5 file that `fit(..., output=path)` would have written."""
        layout = fits_layout(
            self._source, self.model, self.settings, self._fields, self._populations
        )
        store.save(path, layout, self.arrays)

    def close(self) -> None:
        """Release the file, if these fits are read from one."""
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Fit:
    """One sequence's results, or a group of them, by attribute or by key."""

    def __init__(self, fits: Fits, index: int | None, prefix: str = "") -> None:
        self._fits, self._index, self._prefix = fits, index, prefix

    def __iter__(self) -> Iterator[str]:
        prefix = self._prefix
        inside = [path[len(prefix) :] for path in self._fits.arrays if path.startswith(prefix)]
        return iter(inside if prefix else dict.fromkeys(path.split("/")[0] for path in inside))

    def keys(self) -> list[str]:
        return list(self)

    def __getitem__(self, name: str) -> Any:
        fits, index, path = self._fits, self._index, f"{self._prefix}{name}"
        if path not in fits.arrays:
            group = Fit(fits, index, f"{path}/")
            if group.keys() or path in ("labels", "trial_labels"):
                return group
            hint = "Per-trial arrays were not kept. " * (fits.settings.keep == "parameters")
            raise KeyError(f"These fits have no {path!r}. {hint}{suggest(str(name), self)}")
        if index is None:
            return fits.arrays[path][:]
        if fits._per(path) == "trial":
            return fits.arrays[path][fits.offsets[index] : fits.offsets[index + 1]]
        value = fits.arrays[path][index]
        return Status(value) if path == "status" else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __dir__(self) -> list[str]:
        return self.keys()

    def __repr__(self) -> str:
        whose = "all sequences" if self._index is None else f"sequence {self._index}"
        return f"<{self._prefix.rstrip('/') or 'Fit'} of {whose}: {', '.join(self)}>"


def load(path: PathLike) -> Fits:
    """Open a saved result. Arrays are read when they are used, so its size does not matter."""
    with ExitStack() as stack:
        fits = Fits(*read_fits(stack.enter_context(open_hdf5(Path(path))), Path(path).absolute()))
        fits._open = stack.pop_all()
    return fits
