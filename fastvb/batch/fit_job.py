"""`fit`: from any input to results, in memory or in a file."""

import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

from fastvb.batch.checking import checked_source
from fastvb.batch.running import Job, Runner
from fastvb.cohorts.models import check_covered, with_cohort_defaults
from fastvb.data import Dataset
from fastvb.errors import one_of
from fastvb.fields import Arrays, result_fields
from fastvb.inference.fitting import fit_arrays
from fastvb.io.checks import numbered
from fastvb.io.fits_file import KIND, fits_layout
from fastvb.io.inputs import input_paths, open_input
from fastvb.io.model_file import Completion, ModelLike, as_model, before_data, model_paths
from fastvb.io.outputs import PathLike
from fastvb.io.source import Source, blocks
from fastvb.io.store import checked_hdf5_output
from fastvb.io.tables import TableOptions
from fastvb.model.specification import Model, choices_of
from fastvb.notes import showing
from fastvb.results.contents import FitContents
from fastvb.results.fits import Fits, load
from fastvb.settings import Settings

DIRECT_TRIALS = 5000  # too few to need a bar, so they are not cut into pieces
_SETTINGS = [each.name for each in fields(Settings)]
_TABLE_OPTIONS = [each.name for each in fields(TableOptions)]


def fit(
    data: Any,
    model: ModelLike = None,
    *,
    output: PathLike | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    restart: bool = False,
    **options: Any,
) -> Fits:
    """Fit every sequence in `data`.

    data: a Dataset, one sequence of choices, a sessions x trials array, a list of sequences, or
        one or more DataFrames or paths. In arrays, choices count from 0 and -1 or NaN is a miss.
    model: a Model, or a model file's path or keys.
    output: an HDF5 file to stream the results to. If interrupted, the same call continues.
    threads: how many cores to use; all the usable ones if left out.
    executor: a `concurrent.futures.Executor` to do the work instead.
    progress: show a bar at once (True), never (False) or after a second (None).
    restart: discard an unfinished run of `output` instead of continuing it.

    How to fit:

    method: "structured" (calibrated), "meanfield" (the paper's) or "em" (Smith and Brown's).
    seed: the same seed gives the same result.
    level, interval: the intervals' probability, and "equal" tails or "hpd".
    keep: "all", or "parameters" to leave out the per-trial arrays.
    draws: how many joint posterior draws to keep for each sequence.
    chance: the probability of a correct guess; 1 / choices if left out.
    share: labels, such as "subject,set_size"; sequences alike in all of them share parameters.
    pool: the label of the subjects to pool partially, within each value of the other shared labels.
    effort: scales the structured method's draws; Monte Carlo error falls as its square root.
    moment_draws: mean-field's Monte Carlo draws a trial, an even number.
    start: where the EM's curve starts, "free" or at "chance".

    How to read a table: where, from_name, session, stimulus, choice, correct, map, trial, day,
    missing, fill_gaps, choices, labels, columns, as_text, wide, match_case, empty_rows, sheet,
    encoding, variable, names and transpose, as in `fastvb fit --help`. Other data take two of them:

    correct: the correct choice's label as text, or its number from 0 for all or for each sequence.
    columns: the values of each column that the model reads, by name, laid out like the choices.
    """
    runner = Runner(threads, executor, progress, restart)
    for name in options:
        one_of("option", name, dict.fromkeys(_SETTINGS + _TABLE_OPTIONS))
    given = {name: value for name, value in options.items() if value is not None}
    settings = Settings(**{name: given[name] for name in _SETTINGS if name in given})
    table_options = {name: given[name] for name in _TABLE_OPTIONS if name in given}
    inputs = input_paths(data) + model_paths(model)
    scratch = None
    if output is not None:
        scratch = checked_hdf5_output(output, KIND, inputs).parent
    outline = before_data(model)
    choices_are_stated = isinstance(data, Dataset) or (model is not None and outline.choices)
    if settings.group_labels:
        check_covered(outline)
    with (
        showing(progress),
        open_input(data, table_options, scratch, runner.say, outline) as source,
    ):
        settings = replace(settings, chance=settings.chance or source.chance)
        defaults: Completion = dict
        if settings.group_labels:
            defaults = partial(with_cohort_defaults, correct_known="correct" in source.columns)
        model = as_model(model, len(source.choice_labels), defaults)
        source = source.with_choices(choices_of(model))
        if source.paths or not choices_are_stated:
            _note_counting(source, runner)
        source = replace(source, paths=tuple(path.resolve() for path in inputs))
        return _fit_source(checked_source(source, model, settings), model, settings, output, runner)


def _signature_with_options() -> inspect.Signature:
    """So that `help` and a notebook list the options, and complete their names."""
    signature = inspect.signature(fit)
    *named, _options = signature.parameters.values()
    defaults = dict.fromkeys(_SETTINGS + _TABLE_OPTIONS) | asdict(Settings())
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
    ]
    return signature.replace(parameters=[*named, *options])


vars(fit)["__signature__"] = _signature_with_options()


def _fit_source(
    source: Source, model: Model, settings: Settings, output: PathLike | None, runner: Runner
) -> Fits:
    def task(start: int, stop: int) -> Callable[[], Arrays]:
        return partial(fit_arrays, source.piece(start, stop), model, settings, start, runner.cores)

    results = result_fields(settings, "correct" in source.columns, model)
    populations: list[Any] = []
    job = Job(fits_layout(source, model, settings, results), task, runner.cores)
    if settings.group_labels:
        from fastvb.batch.shared_job import shared_job

        job, populations = shared_job(source, model, settings, runner)
    if output is not None:
        runner.to_file(job, output)
        return load(output)
    direct = source.offsets[-1] <= DIRECT_TRIALS and not settings.group_labels
    if direct and runner.executor is None and not runner.progress:
        arrays = fit_arrays(source.piece(0, len(source)), model, settings, 0, runner.threads)
    else:
        arrays = runner.to_memory(job)
    return Fits(FitContents(source, model, settings, job.layout.fields, arrays, populations))


def _note_counting(source: Source, runner: Runner) -> None:
    """Choices counted from 1 are valid, but would be fitted with one choice too many."""
    count = len(source.choice_labels)
    if count < 3 or source.choice_labels != numbered(count):
        return
    suspects = {0: "these count"}
    correct = source.columns.get("correct")
    if correct is not None and correct[:].max() == count - 1:
        suspects[count - 1] = "the correct choice counts"
    for choice, what in suspects.items():
        if not any((values == choice).any() for _, values in blocks(source.columns["choices"])):
            runner.say(
                f"Fitting {count} choices, though choice {choice} is never made. Choices count "
                f"from 0: if {what} from 1, subtract 1."
            )
