"""The job of a fit with shared parameters: the groups are drawn first, and kept in memory."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastvb.batch.running import Job, Runner
from fastvb.cohorts.groups import Indices
from fastvb.cohorts.pooling import pool
from fastvb.cohorts.sharing import Batch, Cohort, Piece
from fastvb.errors import DataError
from fastvb.fields import Arrays, Field, result_fields
from fastvb.inference.packed_groups import thetas_shape
from fastvb.inference.sampling import Sample
from fastvb.io.fits_file import fits_layout
from fastvb.io.layout import Layout
from fastvb.io.source import Source
from fastvb.model.priors import mean_and_sd
from fastvb.model.specification import Model
from fastvb.notes import working
from fastvb.settings import Settings
from fastvb.status import Status

MAX_DRAW_BYTES = 4 * 10**9


def shared_job(
    source: Source, model: Model, settings: Settings, runner: Runner
) -> tuple[Job, list[dict[str, Any]]]:
    """The job that finishes each sequence, and the populations' records if there are any."""
    cohort = Cohort.of(source.labelled(), model, settings)
    if (
        size := 4 * math.prod(thetas_shape(cohort.kernel_model, settings)) * len(cohort.groups)
    ) > MAX_DRAW_BYTES:
        raise DataError(
            f"The draws of {len(cohort.groups):,} groups take {size / 1e9:,.0f} GB, and at most "
            f"{MAX_DRAW_BYTES / 1e9:.0f} are held. Share more widely, or fit the data in parts."
        )
    if not np.any(mean_and_sd(model.drift)):
        runner.say("This model has no drift, so a group's expected curve does not rise.")
    unsettled, records = np.zeros(len(cohort.groups), bool), []
    if settings.pool:
        with working("Pooling"):
            pooling = pool(cohort, settings, runner.threads)
        cohort, unsettled = pooling.cohort, pooling.unsettled
        records = pooling.records(settings.level)
        if unsettled.any():
            runner.say("A population did not settle, so its fits are flagged. Try --effort 4.")
    sample = _draw_groups(cohort, settings, runner)
    if settings.pool:
        sample = pooling.with_whole_evidence(sample)

    def task(start: int, stop: int) -> Callable[[], Arrays]:
        piece, own = (
            cohort.piece(source.piece(start, stop), start, sample),
            cohort.groups.of[start:stop],
        )
        return partial(_finish, piece, settings, start, own, unsettled[own])

    fields = result_fields(settings, "correct" in source.columns, model)
    return Job(fits_layout(source, model, settings, fields, records), task), records


def _draw_groups(cohort: Cohort, settings: Settings, runner: Runner) -> Sample:
    def task(start: int, stop: int) -> Callable[[], Arrays]:
        return partial(_draw, cohort.batch(settings.seed, start, stop), settings)

    trials: Indices = cohort.groups.total(cohort.data.lengths).astype(np.int64)
    source = Source(np.append(0, np.cumsum(trials)), cohort.data.choice_labels, {})
    shape = thetas_shape(cohort.kernel_model, settings)
    fields = dict.fromkeys(Sample._fields, Field("sequence"))
    fields["thetas"] = Field("sequence", ("draw",), np.float32)
    job = Job(Layout("groups", source, fields, draws=math.prod(shape)), task)
    sample = Sample(**replace(runner, unit="groups").to_memory(job))
    return sample._replace(thetas=sample.thetas.reshape(-1, *shape))


def _draw(batch: Batch, settings: Settings) -> Arrays:
    sample = batch.draw(settings)
    return sample._replace(thetas=sample.thetas.reshape(len(sample.thetas), -1))._asdict()


def _finish(piece: Piece, settings: Settings, first: int, group: Indices, unsettled: Any) -> Arrays:
    arrays = piece.complete(settings, first)
    arrays["status"][unsettled & (arrays["status"] == Status.OK)] = Status.NOT_CONVERGED
    return arrays | {"group": group}
