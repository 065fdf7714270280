"""`recover`: from a study file to its tables and report."""

import json
import tempfile
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from fastvb.batch.running import Job, Runner
from fastvb.io.csv_output import write_csv
from fastvb.io.layout import is_finished
from fastvb.io.outputs import PathLike
from fastvb.notes import showing
from fastvb.studies.design import Study
from fastvb.studies.folder import REPORT, TABLES, discard_partial, run_path, study_folder
from fastvb.studies.recovery_tables import Recovery
from fastvb.studies.study_file import StudyLike, read_study
from fastvb.version import __version__


def recover(
    study: StudyLike,
    output: PathLike | None = None,
    *,
    report: bool = True,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    restart: bool = False,
) -> Recovery:
    """Simulate, fit and score every cell of a study.

    study: a study file's path, or its keys.
    output: a folder for the tables, the report and each replicate's estimates. If interrupted, the
        same call continues. Without it, only the tables are returned.
    report: whether to draw report.html.
    threads, executor, progress, restart: how to run, as for `fastvb.fit`.
    """
    runner = Runner(threads, executor, progress, restart)
    with showing(progress):
        checked = read_study(study, runner.say)
        if output is not None:
            return _recover(checked, Path(output), runner, report)
        with tempfile.TemporaryDirectory(prefix="fastvb-") as folder:
            return _recover(checked, Path(folder), runner, False)


def _recover(study: Study, folder: Path, runner: Runner, report: bool) -> Recovery:
    # These import numba, pandas and SciPy, which a mistake in the study should not wait for.
    from fastvb.studies.cohort_runs import CohortRun
    from fastvb.studies.run_tables import TableRows
    from fastvb.studies.runs import runs_of
    from fastvb.studies.study_report import study_page

    cohort_runs = [CohortRun(cell, study.settings) for cell in study.cells if cell.cohort]
    runs = [*(cohort_runs or runs_of(study))]
    names = [run.name for run in runs]
    rows = TableRows()
    with study_folder(folder, names, _identity(study), study.paths, runner.restart):
        for number, run in enumerate(runs, 1):
            path = run_path(folder, run.name)
            _complete(run.job(study), path, runner, f"{number} of {len(runs)}: {run}")
            rows.add(run, path)
        tables = rows.tables()
        for name, table in tables.items():
            if len(table):
                write_csv([table], folder / f"{name}.csv", study.paths, TABLES[name])
        result = Recovery(**tables)
        if report:
            study_page(study, result, rows.curves, folder).save(folder / REPORT, study.paths)
    return result


def _complete(job: Job, path: Path, runner: Runner, title: str) -> None:
    done = is_finished(path, job.layout)
    if runner.progress:
        runner.say(f"{title}: already done" if done else title)
    if done:
        discard_partial(path)
    else:
        runner.to_file(job, path)


def _identity(study: Study) -> Mapping[str, Any]:
    """All that decides the results, under the names that a refusal gives."""
    cells = study.cells
    settings = study.settings_in_use()
    parts = {
        "fastvb_version": __version__,
        "seed": settings.pop("seed"),
        "replicates": study.replicates,
        "methods": list(study.methods),
        "settings": settings,
        "data": study.template_digest,
        "design": [(cell.trials, cell.missed, cell.correct) for cell in cells],
        "model": dict.fromkeys(repr(cell.models.fitted) for cell in cells),
        "truth": dict.fromkeys(repr(cell.models.truth) for cell in cells),
        "candidates": dict.fromkeys(repr(cell.candidates) for cell in cells),
        "cohort": [repr(cell.cohort) for cell in cells],
        "grid": [cell.labels for cell in cells],
    }
    return {name: json.dumps(part) for name, part in parts.items()}
