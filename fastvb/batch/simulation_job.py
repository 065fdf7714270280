"""`simulate`: data drawn from a model, in memory or in a file."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastvb.batch.running import Job, Runner
from fastvb.data import MAX_TRIALS, Dataset
from fastvb.errors import ModelError, share, suggest, whole_number
from fastvb.fields import Arrays, Field, state_labels, truth_fields
from fastvb.io.arrays import read_columns
from fastvb.io.checks import MAX_SEQUENCES, checked_correct, numbered, offsets_of
from fastvb.io.layout import Layout
from fastvb.io.model_file import ModelLike, as_model, model_paths
from fastvb.io.outputs import PathLike
from fastvb.io.source import Column, Source, digest
from fastvb.model.columns import needed_columns, usual_design
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

DEFAULT_CHOICES = 3


@overload
def simulate(model: ModelLike = None, *, output: None = None, **options: Any) -> Dataset: ...
@overload
def simulate(model: ModelLike = None, *, output: PathLike, **options: Any) -> Path: ...
def simulate(  # type: ignore[misc]
    model: ModelLike = None,
    *,
    sessions: int | None = None,
    trials: Any,
    seed: int = 0,
    missed: Any = 0.0,
    correct: Any = None,
    columns: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    restart: bool = False,
) -> Dataset | Path:
    """Draw each session's parameters from the model's priors, then its states and choices.

    model: a Model, or a model file's path or keys; it has 3 choices unless it says otherwise.
    trials: one number, or one a session, in which case `sessions` may be left out.
    missed: the probability that a trial is missed, or a boolean mask over all the trials.
    correct: the correct choice, counted from 0: one for all, or one a session.
    columns: values for the model's covariates, days and stimuli: a row a session, or one row for
        all. Otherwise covariates are standard normal, a day has 50 trials and stimuli come in turn.
    output: an HDF5 file to stream to, whose path is then returned in place of the Dataset.
    threads, executor, progress, restart: how to run, as for `fastvb.fit`.
    """
    runner = Runner(threads, executor, progress, restart)
    resolved = as_model(model, DEFAULT_CHOICES)
    seed = Settings(seed=seed).seed
    offsets = _offsets(sessions, trials)
    labels = numbered(choices_of(resolved))
    missed = _missed(missed, int(offsets[-1]))
    if correct is not None:
        correct = checked_correct(correct, len(offsets) - 1, "correct", len(labels))
    design = _design(resolved, offsets, {} if columns is None else columns)
    known: dict[str, Column] = {} if correct is None else {"correct": correct}
    known |= {f"trial_labels/{name}": each for name, each in design.items()}
    source = Source(offsets, labels, known, model_paths(model))
    drawn = [name for name in needed_columns(resolved) if name not in design]
    fields = {
        "choices": Field("trial", dtype=np.int8),
        **{f"trial_labels/{name}": Field("trial") for name in drawn},
        **{f"truth/{name}": each for name, each in truth_fields(resolved).items()},
    }

    def task(start: int, stop: int) -> Callable[[], Arrays]:
        rows = slice(int(offsets[start]), int(offsets[stop]))
        return partial(
            _simulated,
            resolved,
            np.diff(offsets[start : stop + 1]),
            seed,
            start,
            missed if isinstance(missed, float) else missed[rows],
            None if correct is None else correct[start:stop],
            {name: each[rows] for name, each in design.items()},
        )

    attributes = {
        "model": json.dumps(resolved.to_dict()),
        "seed": seed,
        "missed": missed if isinstance(missed, float) else digest({"mask": missed}),
    }
    states = state_labels(resolved, labels)
    job = Job(Layout("simulation", source, fields, attributes, states=states), task)
    if output is not None:
        runner.to_file(job, output)
        return Path(output)
    return replace(source, columns={**source.columns, **runner.to_memory(job)}).dataset()


def _simulated(
    model: Model,
    lengths: NDArray[np.int64],
    seed: int,
    first: int,
    missed: Any,
    correct: Any,
    columns: Arrays,
) -> Arrays:
    from fastvb.inference.simulation import simulate_arrays  # numba is slow to import

    data = simulate_arrays(
        model, lengths, seed, first, missed=missed, correct=correct, columns=columns, threads=1
    )
    return {
        "choices": data.choices,
        **{f"trial_labels/{n}": each for n, each in data.trial_labels.items() if n not in columns},
        **{f"truth/{name}": each for name, each in data.truth.items()},
    }


@dataclass(frozen=True, eq=False)
class _UsualColumn:
    """A column of `usual_design`, made as it is sliced so that a large simulation streams."""

    model: Model
    name: str
    offsets: NDArray[np.int64]

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.offsets[-1]),)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:0].dtype

    def __getitem__(self, index: slice) -> NDArray[Any]:
        rows = np.arange(*index.indices(self.shape[0]))
        starts = self.offsets[np.searchsorted(self.offsets, rows, "right") - 1]
        return usual_design(self.model, rows - starts)[self.name]


def _design(model: Model, offsets: NDArray[np.int64], columns: Any) -> dict[str, Column]:
    """The columns that are settled before anything is drawn."""
    given = read_columns(columns, offsets)
    signals = [each.name for each in model.signals]
    allowed = [name for name in needed_columns(model) if name not in signals]
    for name in given:
        if name not in allowed:
            remedy = suggest(name, allowed) if allowed else "Leave out columns."
            raise ModelError(f"{name!r} is not a covariate, day or stimulus of the model. {remedy}")
    usual = {name: _UsualColumn(model, name, offsets) for name in usual_design(model, offsets[:0])}
    return {**usual, **given}


def _offsets(sessions: int | None, trials: Any) -> NDArray[np.int64]:
    if np.ndim(trials) == 0:
        count = whole_number("sessions", 1 if sessions is None else sessions, 1, MAX_SEQUENCES)
        return np.arange(count + 1, dtype=np.int64) * whole_number("trials", trials, 1, MAX_TRIALS)
    lengths = np.asarray(trials)
    if lengths.ndim != 1 or lengths.dtype.kind not in "iu" or sessions not in (None, len(lengths)):
        raise ModelError("trials must be one whole number, or a list with one for each session.")
    return offsets_of(lengths, "trials")


def _missed(missed: Any, trials: int) -> float | NDArray[np.bool_]:
    if np.ndim(missed) == 0:
        return share("missed", missed)
    mask = np.ravel(missed)
    if mask.dtype != bool or len(mask) != trials:
        raise ModelError(f"missed must be a share, or {trials:,} booleans, one a trial.")
    return mask
