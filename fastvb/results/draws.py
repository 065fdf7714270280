"""Joint posterior draws, made by fitting the stored data again: a fit is deterministic."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import suggest, whole_number
from fastvb.fields import Arrays, Field, result_fields, state_labels
from fastvb.inference.logits import logits_at
from fastvb.io.store import check_fits_memory
from fastvb.model.specification import Model
from fastvb.results.contents import FitContents
from fastvb.results.selection import (
    BLOCK_TRIALS,
    Indices,
    Selection,
    trial_rows,
)
from fastvb.settings import MAX_DRAWS, MAX_EFFORT, Settings

DRAWS = 500
FEWER_DRAWS = "Ask for fewer draws, or for some `sequences` at a time."
_DRAWS_PER_EFFORT = 512  # the parameter sets that a sampler keeps at effort 1
_BLOCK_VALUES = 2_000_000  # trials × draws × choices at a time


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

    def rows(self, place: int) -> slice:
        """The rows of `state` that belong to the sequence at this place in `sequences`."""
        return trial_rows(self.offsets, slice(place, place + 1))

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
        from scipy.special import log_softmax  # slow to import

        rows = np.arange(len(self.state))[rows]
        check_fits_memory(len(rows) * self.intercept[0].nbytes, FEWER_DRAWS)
        logits = logits_at(self.data, self.model, self.arrays, self.state[rows], rows)
        return log_softmax(logits, axis=-1)

    @property
    def probability(self) -> NDArray[np.float64]:
        """(T, draws, L)"""
        return np.exp(self.log_probability())


def drawing_settings(contents: FitContents, draws: int, seed: int | None) -> Settings:
    """The fit's settings, with enough effort that parameter sets are not simply repeated."""
    draws = whole_number("draws", draws, 1, MAX_DRAWS)
    settings = replace(contents.settings, draws=draws)
    if seed is not None:
        settings = replace(settings, seed=seed)
    if settings.fitter.samples:
        needed = min(draws / _DRAWS_PER_EFFORT, MAX_EFFORT)
        settings = replace(settings, effort=max(settings.effort, needed))
    return settings


def blocks_of_draws(contents: FitContents, index: Indices, settings: Settings) -> Iterator[Draws]:
    """The draws of these sequences, a few megabytes at a time."""
    states = state_labels(contents.model, contents.choice_labels)
    values_a_trial = settings.draws * max(len(contents.choice_labels), len(states))
    for run, data in contents.pieces(index, min(_BLOCK_VALUES // values_a_trial, BLOCK_TRIALS)):
        drawn = {
            path.removeprefix("draws/"): values
            for path, values in contents.refit(data, run.start, settings).items()
            if path.startswith("draws/")
        }
        yield Draws(np.arange(run.start, run.stop), drawn, data, contents.model)


def check_draws_fit(
    contents: FitContents, index: Indices, draws: int, with_probabilities: bool = False
) -> None:
    settings = drawing_settings(contents, draws, None)
    fields = result_fields(replace(settings, keep="all"), contents.correct_known, contents.model)
    held = [field for path, field in fields.items() if path.startswith("draws/")]
    if with_probabilities:
        held.append(Field("trial", ("draw", "choice")))
    sizes = len(index), int(contents.lengths(index).sum()), len(contents.choice_labels), draws
    size = sum(math.prod(each.shape(*sizes)) * np.dtype(each.dtype).itemsize for each in held)
    check_fits_memory(size, FEWER_DRAWS)


def sample(contents: FitContents, draws: int, sequences: Selection, seed: int | None) -> Draws:
    index = contents.chosen(sequences)
    check_draws_fit(contents, index, draws)
    parts = list(blocks_of_draws(contents, index, drawing_settings(contents, draws, seed)))
    arrays = {
        name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays
    }
    data = Dataset(
        choices=contents.read("choices", index),
        offsets=np.append(0, np.cumsum(contents.lengths(index))),
        choice_labels=contents.choice_labels,
        correct=contents.read("correct", index) if contents.correct_known else None,
        trial_labels={
            name: contents.read(f"trial_labels/{name}", index) for name in contents.source.modelled
        },
    )
    return Draws(index, arrays, data, contents.model)
