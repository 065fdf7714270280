"""Joint posterior draws, made by fitting the stored data again: a fit is deterministic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import suggest, whole_number
from fastvb.fields import Arrays
from fastvb.inference.logits import logits_at
from fastvb.model.specification import Model
from fastvb.model.structure import structure_of
from fastvb.results.selection import BLOCK_TRIALS, Fitted, Indices, Sequences, chosen, read, runs
from fastvb.settings import MAX_DRAWS, Settings

DRAWS = 500
_DRAWS_PER_EFFORT, _MOST_EFFORT = 512, 100.0  # the structured method's parameter sets
_BLOCK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Draws:
    """Joint draws for S sequences of T trials in all. Draw d of every array belongs together.

    By attribute: `state` (T, draws); `precision`, `retention`, `drift`, `initial` and
    `log_likelihood` (S, draws); `slope`, `intercept` and `logit_step` (S, draws, L). A richer
    model's arrays follow its results' shapes in the same way, with the draws second.
    """

    sequences: Indices  # their numbers in the fit
    arrays: Arrays
    data: Dataset  # their choices, and the columns that the model reads
    model: Model

    @property
    def offsets(self) -> Indices:
        """Into the rows of `state`."""
        return self.data.offsets

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name == "arrays":
            raise AttributeError(name)
        if name not in self.arrays:
            raise AttributeError(f"The draws have no {name!r}. {suggest(name, self.arrays)}")
        return self.arrays[name]

    def __repr__(self) -> str:
        count = f"{self.state.shape[1]:,} draws for {len(self.sequences):,} sequences"
        return f"<{count}: {', '.join(self.arrays)}>"

    def log_probability(self, rows: Any = slice(None)) -> NDArray[np.float64]:
        """The log of each choice's probability at these rows of `state`: (rows, draws, L)."""
        rows = np.arange(len(self.state))[rows]
        logits = logits_at(self.data, self.model, self.arrays, self.state[rows], rows)
        logits -= logits.max(axis=-1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))

    @property
    def probability(self) -> NDArray[np.float64]:
        """(T, draws, L)"""
        return np.exp(self.log_probability())


def refit(fits: Fitted, run: slice, settings: Settings, data: Dataset | None = None) -> Arrays:
    """A run of sequences fitted with other settings, and perhaps with `data` for their own."""
    from fastvb.inference.fitting import fit_arrays  # numba is slow to import

    data = data or fits._source.piece(run.start, run.stop)
    if settings.group_labels:
        return fits._cohort.refit(data, run.start, replace(settings, keep="all"))
    return fit_arrays(data, fits.model, replace(settings, keep="all"), run.start)


def drawing_settings(fits: Fitted, draws: int, seed: int | None) -> Settings:
    """The fit's settings, with enough effort that parameter sets are not simply repeated."""
    draws, settings = whole_number("draws", draws, 1, MAX_DRAWS), fits.settings
    if settings.method == "structured":
        effort = max(settings.effort, min(draws / _DRAWS_PER_EFFORT, _MOST_EFFORT))
        settings = replace(settings, effort=effort)
    return replace(settings, draws=draws, seed=settings.seed if seed is None else seed)


def blocks_of_draws(fits: Fitted, index: Indices, settings: Settings) -> Iterator[Draws]:
    """The draws of these sequences, a few megabytes at a time."""
    offsets = fits.offsets
    values = settings.draws * max(len(fits.choice_labels), len(structure_of(fits.model).states))
    for run in runs(index, offsets, min(_BLOCK_VALUES // values, BLOCK_TRIALS)):
        data = fits._source.piece(run.start, run.stop)
        arrays = refit(fits, run, settings, data)
        drawn = {p.removeprefix("draws/"): v for p, v in arrays.items() if p.startswith("draws/")}
        yield Draws(np.arange(run.start, run.stop), drawn, data, fits.model)


def sample(fits: Fitted, draws: int, sequences: Sequences, seed: int | None) -> Draws:
    index = chosen(fits, sequences)
    parts = list(blocks_of_draws(fits, index, drawing_settings(fits, draws, seed)))
    arrays = {n: np.concatenate([part.arrays[n] for part in parts]) for n in parts[0].arrays}
    data = Dataset(
        read(fits, "choices", index),
        np.concatenate([[0], np.cumsum(np.diff(fits.offsets)[index])]),
        fits.choice_labels,
        read(fits, "correct", index) if "correct" in fits.arrays else None,
        trial_labels={n: read(fits, f"trial_labels/{n}", index) for n in fits._source.modelled},
    )
    return Draws(index, arrays, data, fits.model)
