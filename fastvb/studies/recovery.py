"""`recover`: from a study file to its tables and report."""

import json
import tempfile
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastvb.batch.running import Runner
from fastvb.data import Dataset
from fastvb.errors import ModelError, suggest, whole_number
from fastvb.fits import Fits
from fastvb.io.csv_output import write_csv
from fastvb.io.layout import is_finished
from fastvb.io.outputs import PathLike
from fastvb.io.source import Source
from fastvb.results import result_fields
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
        method = _known("method", method or rows["method"].iloc[0], rows["method"].unique())
        rows = rows[rows["cell"] == whole_number("cell", cell, 0, rows["cell"].max())]
        rows, kind = (
            rows[rows["method"] == method],
            _known("kind", kind, ("confusion", "inversion")),
        )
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


def regenerate(
    study: StudyLike, replicate: int, cell: int = 0, method: str | None = None
) -> tuple[Dataset, Fits]:
    """One replicate alone: its data with their truth, and the very fit that the study scored."""
    from fastvb.studies.cohort_runs import CohortRun  # numba is slow to import
    from fastvb.studies.runs import RecoveryRun

    checked = read_study(study)
    replicate = whole_number("replicate", replicate, 0, checked.replicates - 1)
    chosen = checked.cells[whole_number("cell", cell, 0, len(checked.cells) - 1)]
    if chosen.cohort:
        whole, fits = CohortRun(chosen, checked.settings), chosen.cohort.fits
        data = whole.experiment(replicate)
        return data, whole.fit(data, replicate, _known("method", method or fits[-1], fits))
    run = RecoveryRun(
        chosen,
        checked.methods[_known("method", method or checked.settings.method, checked.methods)],
    )
    data = run.simulate(checked.schedule(run.cell, replicate, replicate + 1))
    settings, arrays = run.fit_settings, run.fit(data, replicate)
    model = run.models.fitted
    fields = result_fields(settings, data.correct is not None, model)
    return data, Fits(Source.of(data).for_model(model), model, settings, fields, arrays)


def _known(name: str, value: str, known: Any) -> str:
    if value not in list(known):
        raise ModelError(f"Unknown {name} {value!r}. {suggest(str(value), known)}")
    return value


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
