"""`simulate`: data drawn from a model, in memory or in a file."""

import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastvb.batch.running import Job, Runner
from fastvb.data import MAX_TRIALS, Dataset
from fastvb.errors import ModelError, finite_number, whole_number
from fastvb.io.checks import MAX_SEQUENCES, checked_correct, numbered, offsets_of
from fastvb.io.layout import Layout
from fastvb.io.model_file import ModelLike, as_model, model_paths
from fastvb.io.outputs import PathLike
from fastvb.io.source import Source, digest
from fastvb.model import Model
from fastvb.results import TRUTH_FIELDS, Arrays, Field
from fastvb.settings import Settings

DEFAULT_CHOICES = 3
_FIELDS = {
    "choices": Field("trial", dtype=np.int8),
    **{f"truth/{name}": each for name, each in TRUTH_FIELDS.items()},
}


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
    output: an HDF5 file to stream to, whose path is then returned in place of the Dataset.
    threads, executor, progress, restart: how to run; see `fastvb.batch.running.Runner`.
    """
    runner, paths = Runner(threads, executor, progress, restart), model_paths(model)
    resolved, seed = as_model(model, DEFAULT_CHOICES), Settings(seed=seed).seed
    offsets, labels = _offsets(sessions, trials), numbered(resolved.choices or 0)
    missed = _missed(missed, int(offsets[-1]))
    if correct is not None:
        correct = checked_correct(correct, len(offsets) - 1, "correct", len(labels))
    source = Source(offsets, labels, {} if correct is None else {"correct": correct}, paths)

    def task(start: int, stop: int) -> Callable[[], Arrays]:
        return partial(
            _simulated,
            resolved,
            np.diff(offsets[start : stop + 1]),
            seed,
            start,
            missed if isinstance(missed, float) else missed[offsets[start] : offsets[stop]],
            None if correct is None else correct[start:stop],
        )

    attributes = {
        "model": json.dumps(resolved.to_dict()),
        "seed": seed,
        "missed": missed if isinstance(missed, float) else digest({"mask": missed}),
    }
    job = Job(Layout("simulation", source, _FIELDS, attributes), task)
    if output is not None:
        runner.to_file(job, output)
        return Path(output)
    return replace(source, columns={**source.columns, **runner.to_memory(job)}).dataset()


def _simulated(
    model: Model, lengths: NDArray[np.int64], seed: int, first: int, missed: Any, correct: Any
) -> Arrays:
    from fastvb.inference.simulation import simulate_arrays  # numba is slow to import

    data = simulate_arrays(model, lengths, seed, first, missed=missed, correct=correct, threads=1)
    return {"choices": data.choices, **{f"truth/{key}": each for key, each in data.truth.items()}}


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
        if not 0 <= (share := finite_number("missed", missed)) <= 1:
            raise ModelError(f"missed is {share:g}; it must be a share, from 0 to 1.")
        return share
    mask = np.ravel(missed)
    if mask.dtype != bool or len(mask) != trials:
        raise ModelError(f"missed must be a share, or {trials:,} booleans, one a trial.")
    return mask
