"""Joint posterior draws, made by fitting the stored data again: a fit is deterministic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.answers.selection import BLOCK_TRIALS, Fitted, Indices, Sequences, chosen, runs
from fastvb.data import MISSED
from fastvb.errors import suggest, whole_number
from fastvb.results import Arrays
from fastvb.settings import MAX_DRAWS, Settings

DRAWS = 500
_DRAWS_PER_EFFORT, _MOST_EFFORT = 512, 100.0  # the structured method's parameter sets
_BLOCK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Draws:
    """Joint draws for S sequences of T trials in all. Draw d of every array belongs together.

    By attribute: `state` (T, draws); `precision`, `retention`, `drift`, `initial` and
    `log_likelihood` (S, draws); `slope`, `intercept` and `logit_step` (S, draws, L).
    """

    sequences: Indices  # their numbers in the fit
    offsets: Indices  # into the rows of `state`
    arrays: Arrays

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
        owner = np.searchsorted(self.offsets, np.arange(len(self.state))[rows], "right") - 1
        logits = self.slope[owner] * self.state[rows][..., None] + self.intercept[owner]
        logits -= logits.max(axis=-1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))

    @property
    def probability(self) -> NDArray[np.float64]:
        """(T, draws, L)"""
        return np.exp(self.log_probability())


def refit(fits: Fitted, run: slice, settings: Settings, extra_trials: int = 0) -> Arrays:
    """A run of sequences fitted with other settings, each followed by that many missed trials."""
    from fastvb.inference.fitting import fit_arrays  # numba is slow to import

    data = fits.source.piece(run.start, run.stop)
    data = replace(
        data,
        choices=np.insert(data.choices, np.repeat(data.offsets[1:], extra_trials), MISSED),
        offsets=data.offsets + extra_trials * np.arange(len(data) + 1),
    )
    if settings.group_labels:
        return fits.cohort.refit(data, run.start, replace(settings, keep="all"))
    return fit_arrays(data, fits.model, replace(settings, keep="all"), run.start)


def drawing_settings(fits: Fitted, draws: int, seed: int | None) -> Settings:
    """The fit's settings, with enough effort that parameter sets are not simply repeated."""
    draws, settings = whole_number("draws", draws, 1, MAX_DRAWS), fits.settings
    effort = max(settings.effort, min(draws / _DRAWS_PER_EFFORT, _MOST_EFFORT))
    return replace(
        settings, draws=draws, effort=effort, seed=settings.seed if seed is None else seed
    )


def blocks_of_draws(fits: Fitted, index: Indices, settings: Settings) -> Iterator[Draws]:
    """The draws of these sequences, a few megabytes at a time."""
    offsets = fits.source.offsets
    values = settings.draws * len(fits.source.choice_labels)
    for run in runs(index, offsets, min(_BLOCK_VALUES // values, BLOCK_TRIALS)):
        arrays = refit(fits, run, settings)
        yield Draws(
            np.arange(run.start, run.stop),
            offsets[run.start : run.stop + 1] - offsets[run.start],
            {
                path.removeprefix("draws/"): each
                for path, each in arrays.items()
                if path.startswith("draws/")
            },
        )


def sample(fits: Fitted, draws: int, sequences: Sequences, seed: int | None) -> Draws:
    index = chosen(fits, sequences)
    parts = list(blocks_of_draws(fits, index, drawing_settings(fits, draws, seed)))
    return Draws(
        index,
        np.concatenate([[0], np.cumsum(np.diff(fits.source.offsets)[index])]),
        {name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays},
    )
