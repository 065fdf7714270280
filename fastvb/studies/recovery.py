"""`recover`: from a study file to its tables and report."""

import json
import tempfile
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastvb.batch.running import Runner
from fastvb.errors import ModelError, one_of, whole_number
from fastvb.io.csv_output import write_csv
from fastvb.io.layout import is_finished
from fastvb.io.outputs import PathLike
from fastvb.studies.design import Study
from fastvb.studies.folder import REPORT, TABLES, discard_partial, run_path, study_folder
from fastvb.studies.study_file import StudyLike, read_study
from fastvb.version import __version__

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Recovery:
    """A study's tables, as in the CSV files of the same names. One that has no rows is empty."""

    recovery: "pd.DataFrame"
    calibration: "pd.DataFrame"
    model_recovery: "pd.DataFrame"

    def overview(self) -> "pd.DataFrame":
        """A row a cell and method: how well the curves come back, and the rank checks' verdict."""
        rows = self.recovery[self.recovery["quantity"] == "probability"]
        table = rows.loc[:, :"method"].join(rows[["rmse", "coverage", "flagged", "failed"]])
        table = table.rename(columns={name: f"probability_{name}" for name in ("rmse", "coverage")})
        verdicts = {}
        if len(self.calibration):
            for place, checks in self.calibration.groupby(["cell", "method"]):
                failed = (checks["verdict"] == "fail").sum()
                verdicts[place] = f"fail ({failed} of {len(checks)})" if failed else "pass"
        places = zip(table["cell"], table["method"], strict=True)
        table["rank_checks"] = [verdicts.get(place, "not run") for place in places]
        return table.reset_index(drop=True)

    def matrix(
        self, kind: str = "confusion", cell: int = 0, method: str | None = None
    ) -> "pd.DataFrame":
        """A row a generating model and a column a selected one.

        kind: "confusion", P(selected | generating), or "inversion", P(generating | selected).
        """
        rows = self.model_recovery
        if not len(rows):
            raise ModelError("The study has no candidates, so there is no model recovery.")
        method = one_of("method", method or rows["method"].iloc[0], rows["method"].unique())
        rows = rows[rows["cell"] == whole_number("cell", cell, 0, rows["cell"].max())]
        rows = rows[rows["method"] == method]
        one_of("kind", kind, ("confusion", "inversion"))
        names = rows["selected"].unique()
        return rows.pivot(index="generating", columns="selected", values=kind).loc[names, names]

    def __repr__(self) -> str:
        return self.overview().to_string(index=False, float_format="{:.3g}".format)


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
    checked = read_study(study, runner.say)
    if output is not None:
        return _recover(checked, Path(output), runner, report)
    with tempfile.TemporaryDirectory(prefix="fastvb-") as folder:
        return _recover(checked, Path(folder), runner, False)


def _recover(study: Study, folder: Path, runner: Runner, report: bool) -> Recovery:
    # These import numba, pandas and SciPy, which a mistake in the study should not wait for.
    from fastvb.studies.cohort_runs import CohortRun
    from fastvb.studies.report import study_page
    from fastvb.studies.runs import runs_of
    from fastvb.studies.tables import Summary

    cohorts = [CohortRun(cell, study.settings) for cell in study.cells if cell.cohort]
    runs, summary = [*(cohorts or runs_of(study))], Summary()
    with study_folder(
        folder, [run.name for run in runs], _identity(study), study.paths, runner.restart
    ):
        for number, run in enumerate(runs, 1):
            job, path = run.job(study), run_path(folder, run.name)
            if done := is_finished(path, job.layout):
                discard_partial(path)
            if runner.progress:
                runner.say(f"{number} of {len(runs)}: {run}{': already done' * done}")
            if not done:
                runner.to_file(job, path)
            summary.add(run, path)
        tables = summary.tables()
        for name, table in tables.items():
            if len(table):
                write_csv([table], folder / f"{name}.csv", study.paths, TABLES[name])
        result = Recovery(**tables)
        if report:
            study_page(study, result, summary.curves, folder).save(folder / REPORT, study.paths)
    return result


def _identity(study: Study) -> Mapping[str, Any]:
    """All that decides the results, under the names that a refusal gives."""
    cells, settings = study.cells, study.settings_in_use()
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
