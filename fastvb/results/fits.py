"""The result of a fit, in memory or read from its file as it is used."""

import html
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.fields import state_labels
from fastvb.io import store
from fastvb.io.arrays import checked_dataset
from fastvb.io.checked_hdf5 import open_hdf5
from fastvb.io.csv_output import write_csv
from fastvb.io.fits_file import read_fits
from fastvb.io.model_file import write_model
from fastvb.io.open_results import note_open
from fastvb.io.outputs import PathLike
from fastvb.model.specification import Model
from fastvb.notes import showing, working
from fastvb.results import contrasts, exports, learning, populations, predictions, tables
from fastvb.results.contents import FitContents
from fastvb.results.draws import DRAWS, Draws, sample
from fastvb.results.fit_view import Fit
from fastvb.results.overview import first_rows, overview, status_counts
from fastvb.results.selection import Indices, Selection, runs
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd
    import xarray


SUMMARY_ROWS = 20_000  # written at a time


class Fits:
    """The fits of S sequences, as `fastvb.fit` and `fastvb.load` return them.

    `fits[i].probability.mean` is one sequence's array, `fits.precision.mean` is everyone's, and
    `fits.arrays["precision/mean"]` is the same under its path, to slice without reading it all.
    """

    def __init__(self, contents: FitContents, close: Callable[[], None] | None = None) -> None:
        self.contents = contents
        self.model = contents.model
        self.settings = contents.settings
        self.arrays = contents.arrays
        self.offsets = contents.offsets
        self.choice_labels = contents.choice_labels
        self._close = close

    @cached_property
    def data(self) -> Dataset:
        """The data that were fitted, in memory."""
        return checked_dataset(self.contents.source.dataset())

    @property
    def chance(self) -> float:
        """The probability of a correct guess."""
        return self.settings.chance_level(len(self.choice_labels))

    @property
    def state_labels(self) -> tuple[str, ...]:
        """What each column of a vector state stands for; empty for a single state."""
        return state_labels(self.model, self.choice_labels)

    def __len__(self) -> int:
        return len(self.contents)

    def __getitem__(self, index: str | Selection) -> Any:
        """An array by its name, one sequence's fit, or a list of those of several."""
        if isinstance(index, str):
            return Fit(self.contents, None)[index]
        if isinstance(index, slice):
            return [Fit(self.contents, each) for each in range(len(self))[index]]
        if np.ndim(index):
            return [Fit(self.contents, each) for each in self.contents.chosen(index).tolist()]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no sequence {index}; they run from 0 to {len(self) - 1}.")
        return Fit(self.contents, int(index) % len(self))

    def __iter__(self) -> Iterator[Fit]:
        return (Fit(self.contents, index) for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "contents":  # not yet set while unpickling
            raise AttributeError(name)
        return getattr(Fit(self.contents, None), name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Fit(self.contents, None)]

    def __repr__(self) -> str:
        return (
            f"<Fits of {len(self):,} sequences, {self.offsets[-1]:,} trials and "
            f"{len(self.choice_labels)} choices by {self.settings.method}>"
        )

    def _repr_html_(self) -> str | None:
        """In a notebook: the overview, and the first rows of the summary."""
        try:
            text = html.escape(overview(self.contents))
            rows = first_rows(self.contents, by_trial=False)
        except DataError:  # its file has been closed
            return None
        return f"<pre>{text}</pre>{rows.to_html(index=False, float_format='{:.4g}'.format)}"

    def status_counts(self) -> dict[Status, int]:
        """How many sequences have each status that occurs."""
        return status_counts(self.contents)

    def where(self, /, **labels: Any) -> Indices:
        """The sequences with these labels, as in `fits.where(subject=3)`."""
        return self.contents.where(labels)

    def summary(self, sequences: Selection = None) -> "pd.DataFrame":
        """A row a sequence: its labels, then every result that has one value a sequence.

        Here and below, `sequences` is one index, several, a slice or a mask; all if left out.
        """
        return tables.by_sequence(self.contents, self.contents.chosen(sequences))

    def trials(self, sequences: Selection = None) -> "pd.DataFrame":
        """A row a trial: its labels, its row in the input, the choice and the curves."""
        return tables.by_trial(self.contents, self.contents.chosen(sequences))

    def save_summary(self, path: PathLike, *, progress: bool | None = None) -> None:
        """Write `summary()` as CSV, without holding it all in memory."""
        starts = range(0, len(self), SUMMARY_ROWS)
        parts = (self.summary(slice(start, start + SUMMARY_ROWS)) for start in starts)
        marks = ("sequence", "trials", "status_name")
        with showing(progress):
            write_csv(parts, path, self.contents.inputs, marks, len(self))

    def save_trials(self, path: PathLike, *, progress: bool | None = None) -> None:
        """Write `trials()` as CSV, without holding it all in memory."""
        parts = map(self.trials, runs(self.contents.chosen(), self.offsets, SUMMARY_ROWS))
        marks = ("sequence", "sequence_trial", "choice")
        with showing(progress):
            write_csv(parts, path, self.contents.inputs, marks, int(self.offsets[-1]))

    def sample(
        self, draws: int = DRAWS, sequences: Selection = None, *, seed: int | None = None
    ) -> Draws:
        """Joint posterior draws of parameters and paths. The seed is the fit's by default."""
        return sample(self.contents, draws, sequences, seed)

    def replicate(
        self,
        draws: int = DRAWS,
        sequences: Selection = None,
        *,
        afresh: bool = False,
        seed: int | None = None,
    ) -> NDArray[np.int8]:
        """Posterior predictive choices (trials, draws), missed wherever the data are.

        They follow the fitted paths or, with `afresh`, new paths from the fitted parameters.
        """
        return predictions.replicate(self.contents, draws, sequences, afresh, seed)

    def forecast(
        self,
        trials: int = 1,
        sequences: Selection = None,
        *,
        columns: Mapping[str, Any] | None = None,
    ) -> predictions.Forecast:
        """Each choice's probability on the next trials, with its interval.

        `columns` gives the model's covariates and stimuli on those trials, and any new day.
        """
        return predictions.forecast(self.contents, trials, sequences, columns)

    def one_step_ahead(
        self, sequences: Selection = None, *, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Each choice's probability (trials, choices), given only the sequence's earlier trials."""
        return predictions.one_step_ahead(self.contents, sequences, threads)

    def probability_better(
        self,
        trial: int,
        than: int,
        sequences: Selection = None,
        *,
        choice: Any = None,
        draws: int = DRAWS,
    ) -> NDArray[np.float64]:
        """For each sequence, the probability that P(correct) is higher at `trial` than at `than`.

        Trials count from 1, and -1 is the last; a sequence that lacks either gets NaN. `choice`
        is the label of another choice to ask about.
        """
        return learning.probability_better(self.contents, trial, than, sequences, choice, draws)

    def given_up(self, sequences: Selection = None, *, draws: int = DRAWS) -> "pd.DataFrame":
        """A row for each wrong choice of each sequence: when it was given up, and if first.

        `trial` is the first from which it stays below chance with 95% certainty, or -1.
        `probability_first` is the share of paths on which it is the first to stay below chance.
        """
        return learning.given_up(self.contents, sequences, draws)

    def contrast(
        self, by: str | Sequence[str], subject: str | None = None, baseline: Any = None
    ) -> contrasts.Contrast:
        """Each value of the label `by` less the baseline (the first), with the subject as the unit.

        `subject` names that label; it is the pooled one, or "subject", if left out. If `by`
        lists several labels, their combinations are the values, and `baseline` lists one of each.
        """
        with working("Contrasting"):
            return contrasts.contrast(self.contents, by, subject, baseline)

    def population(self) -> "pd.DataFrame":
        """After partial pooling, a row for each population and parameter: its mean and its sd."""
        return populations.population_table(self.contents)

    def learned_prior(self, /, **labels: Any) -> Model:
        """After partial pooling, the model of a new subject. Labels choose the population."""
        return populations.learned_prior(self.contents, labels)

    def save_prior(self, path: PathLike, /, **labels: Any) -> None:
        """Write `learned_prior` as a model file."""
        write_model(self.learned_prior(**labels), path, self.contents.inputs)

    def to_xarray(self, sequences: Selection = None) -> "xarray.Dataset":
        """Every result, over the dimensions sequence, trial and choice."""
        return exports.to_xarray(self.contents, sequences)

    def to_arviz(
        self, draws: int = DRAWS, sequences: Selection = None, *, seed: int | None = None
    ) -> Any:
        """Posterior and predictive draws, as one chain in ArviZ's layout.

        That is an `xarray.DataTree`, or an `InferenceData` if ArviZ 0.x is installed.
        """
        return exports.to_arviz(self.contents, draws, sequences, seed)

    def save(self, path: PathLike) -> None:
        """Write the HDF5 file that `fit(..., output=path)` would have written."""
        store.save(path, self.contents.layout, self.arrays)

    def close(self) -> None:
        """Release the file, if these fits are read from one."""
        if self._close is not None:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(path: PathLike) -> Fits:
    """Open a saved result. Arrays are read when they are used, so its size does not matter."""
    with ExitStack() as stack:
        file = stack.enter_context(open_hdf5(Path(path)))
        contents = FitContents(*read_fits(file, Path(path).absolute()))
        note_open(contents, file)
        return Fits(contents, close=stack.pop_all().close)
