"""A study's report."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fastvb.fields import quantities_of
from fastvb.reports.page import Page
from fastvb.reports.style import PALETTE
from fastvb.studies import figures
from fastvb.studies.cohort_runs import CONTRAST
from fastvb.studies.design import Cell, Study
from fastvb.studies.folder import run_path
from fastvb.studies.grid import plain
from fastvb.studies.recovery_tables import Recovery
from fastvb.studies.run_tables import FALSE_ALARM, RankCurve, open_run
from fastvb.studies.runs import RecoveryRun

SAMPLE = 5000  # replicates behind the trade-offs
POINTS = 500  # dots in a panel
MOST_LINES = len(PALETTE)
MOST_CELLS = 6  # with figures of their own
MOST_ROWS = 2000
_BARS = "Bars are two Monte Carlo errors each way."


def study_page(study: Study, result: Recovery, curves: Sequence[RankCurve], folder: Path) -> Page:
    page = Page(study.title)
    if study.cells[0].cohort:
        _cohorts(page, study, result.recovery)
    else:
        _sessions(page, study, result, curves, folder)
    _settings(page, study)
    return page


def _sessions(
    page: Page, study: Study, result: Recovery, curves: Sequence[RankCurve], folder: Path
) -> None:
    """The sections of a study in which a replicate is one session."""
    # Of the cells with the most trials, the last: the best that the design can do.
    cell = max(reversed(study.cells), key=lambda each: each.trials or 0)
    runs = [RecoveryRun(cell, settings) for settings in study.methods.values()]
    samples = {run.settings.method: _sample(run, run_path(folder, run.name)) for run in runs}
    _overview(page, study, result)
    _true_against_recovered(page, study, cell, samples)
    _error_and_coverage(page, study, result)
    _rank_checks(page, result, curves)
    _trade_offs(page, cell, samples)
    if cell.candidates:
        _model_recovery(page, study, result)


def _cohorts(page: Page, study: Study, rows: pd.DataFrame) -> None:
    """The sections of a study in which a replicate is a whole cohort."""
    level = study.settings.level
    page.text(
        f"{study.replicates:,} simulated cohorts in each cell. Each sequence is fitted by itself "
        "(separate), with the others of its subject and condition (shared), or with partial "
        f"pooling across subjects (pooled). Intervals are {100 * level:g}%."
    )
    failed = rows["failed"].max()
    if failed:
        page.warning(f"Up to {failed:,} replicates lack an estimate; they count as misses.")
    for cell in study.cells[:MOST_CELLS]:
        page.section(str(cell).capitalize())
        own = rows[rows["cell"] == cell.number]
        is_contrast = own["quantity"].str.startswith(CONTRAST)
        page.figure(
            figures.by_quantity(own[~is_contrast], "coverage", level),
            f"The share of true values inside their intervals. {_BARS}",
        )
        page.table(_by_method(own[~is_contrast], "rmse"), "Root-mean-square errors")
        if is_contrast.any():
            page.figure(
                figures.by_quantity(own[is_contrast], "excludes_zero", 1 - level),
                "How often a contrast excludes zero: with no effect, the false-positive rate. "
                + _BARS,
            )
    if len(study.cells) > MOST_CELLS:
        page.text(f"Only the first {MOST_CELLS} cells are drawn; recovery.csv has them all.")
    page.section("Every score")
    _table(page, rows, "recovery")


def _by_method(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    table = rows.pivot(index="quantity", columns="method", values=score)
    table = table.loc[rows["quantity"].unique(), rows["method"].unique()]
    return table.rename_axis(columns=None).reset_index()


def _sample(run: RecoveryRun, path: Path) -> figures.Pairs:
    """One true and one recovered value of each quantity, from each of the first replicates."""
    pairs = {}
    with open_run(path) as stored:
        choice = stored.array("probe/choice")[:SAMPLE]
        count = len(choice)
        for name, quantity in {each.source: each for each in run.quantities}.items():
            if quantity.per_trial:
                paths = (f"probe/{name}/truth", f"probe/{name}/mean")
                entry = np.zeros(count, np.int64)
            else:
                paths = (f"truth/{name}", f"{name}/mean")
                entry = quantity.probed(choice, 0)
            true, mean = (stored.array(path)[:SAMPLE].reshape(count, -1) for path in paths)
            pairs[name] = (true[np.arange(count), entry], mean[np.arange(count), entry])
    return pairs


def _true_against_recovered(
    page: Page, study: Study, cell: Cell, samples: dict[str, figures.Pairs]
) -> None:
    page.section("True against recovered")
    shown = {
        method: {name: (true[:POINTS], mean[:POINTS]) for name, (true, mean) in pairs.items()}
        for method, pairs in samples.items()
    }
    page.figure(
        figures.recovered(shown),
        f"Posterior means in {cell}, for the first {min(POINTS, study.replicates):,} replicates. "
        "Each gives one random trial, and its correct or else most frequent choice. A flat cloud "
        "means that the data say little and the prior answers.",
    )


def _table(page: Page, table: pd.DataFrame, name: str) -> None:
    cut = f", first {MOST_ROWS:,} rows" if len(table) > MOST_ROWS else ""
    page.table(table.head(MOST_ROWS), f"The numbers ({name}.csv{cut})")


def _overview(page: Page, study: Study, result: Recovery) -> None:
    page.section("Overview")
    page.text(
        f"{study.replicates:,} simulated sessions in each cell. Coverage is the share of true "
        f"values inside their {study.settings.level * 100:g}% interval, and flagged is the share "
        "of fits whose status is not OK."
    )
    overview = result.overview()
    page.table(overview)
    failed = overview["failed"].sum()
    if failed:
        page.warning(
            f"{failed:,} fits failed. They count as misses in coverage, and have no estimate to "
            "enter the other scores."
        )


def _error_and_coverage(page: Page, study: Study, result: Recovery) -> None:
    page.section("Error and coverage")
    rows = result.recovery
    varied = [key for key in study.cells[0].labels if rows[key].nunique() > 1]
    varied.sort(key=lambda key: key != "trials")  # the trials go along the axis, if they vary
    key, *others = varied or ["cell"]
    shown = rows[~rows["quantity"].isin(["correct_slope", "correct_intercept"])]
    note = ""
    lines = shown.groupby([*others, "method"], sort=False).ngroup()
    if lines.max() >= MOST_LINES:
        most = MOST_LINES - MOST_LINES % len(study.methods)
        shown = shown[lines < most]
        note = f" Only {most} of {lines.max() + 1} lines are drawn."
    values = figures.grid_values(rows[key])
    if figures.are_numbered(values):
        note += "".join(f" #{number}: {value}." for number, value in enumerate(values, 1))
    for score, goal, words in (
        ("rmse", 0.0, "Root-mean-square error of the posterior mean"),
        ("coverage", study.settings.level, "Coverage, with the intervals' level in grey"),
    ):
        figure = figures.against_grid(shown, score, key, others, goal)
        page.figure(figure, f"{words}. {_BARS}{note}")
    _table(page, rows, "recovery")


def _rank_checks(page: Page, result: Recovery, curves: Sequence[RankCurve]) -> None:
    page.section("Rank checks")
    if not curves:
        page.text("Not run: they need draws, and a truth that is drawn from the fitted prior.")
        return
    page.text(
        "If the posterior is right, the truth's rank among its draws is uniform, and each line "
        f"stays inside the grey band. A right method fails a cell by chance at most "
        f"{FALSE_ALARM:.0%} of the time. A line that is high on the left and low on the right "
        "means intervals that are too narrow; a hump or a dip means bias."
    )
    cells = list(dict.fromkeys(each.run.cell.number for each in curves))
    note = f" Only the first {MOST_LINES} cells are drawn." if len(cells) > MOST_LINES else ""
    figure = figures.rank_curves([c for c in curves if c.run.cell.number in cells[:MOST_LINES]])
    page.figure(figure, f"The ranks' cumulative distribution, less the uniform one.{note}")
    failed = result.calibration[result.calibration["verdict"] == "fail"]
    for method, rows in failed.groupby("method", sort=False):
        page.warning(f"{method} fails on: {', '.join(rows['quantity'].unique())}.")
    _table(page, result.calibration, "calibration")


def _trade_offs(page: Page, cell: Cell, samples: dict[str, figures.Pairs]) -> None:
    page.section("Trade-offs")
    parameters = quantities_of(cell.models.fitted)
    tables = {
        method: pd.DataFrame(
            {name: mean - true for name, (true, mean) in pairs.items() if name in parameters}
        ).corr("spearman")
        for method, pairs in samples.items()
    }
    if any(len(table) < 2 for table in tables.values()):
        page.text("The model learns fewer than two parameters.")
        return
    page.figure(
        figures.matrices(tables, signed=True),
        f"Rank correlations between the errors of the estimates in {cell}, over at most "
        f"{SAMPLE:,} replicates. Far from 0, one parameter stands in for the other.",
    )


def _model_recovery(page: Page, study: Study, result: Recovery) -> None:
    page.section("Model recovery")
    page.text(
        "Each candidate generates data, all are fitted, and the highest evidence is selected. A "
        "row of the confusion matrix says where one model's data go. A column of the inversion "
        "matrix says which model lies behind a selection, if all were equally likely beforehand."
    )
    for settings in study.methods.values():
        if settings.fitter.caution:
            page.warning(settings.fitter.caution)
    places = [(cell, method) for cell in study.cells for method in study.methods]
    for cell, method in places[-MOST_CELLS:]:
        tables = {k: result.matrix(k, cell.number, method) for k in ("confusion", "inversion")}
        page.figure(figures.matrices(tables, signed=False), f"{method}, {cell}.")
    if len(places) > MOST_CELLS:
        page.text(f"Only the last {MOST_CELLS} of {len(places)} pairs are drawn.")
    _table(page, result.model_recovery, "model_recovery")


def _settings(page: Page, study: Study) -> None:
    page.section("Settings")
    cell = study.cells[0]
    models = {"Fitted model": cell.models.fitted}
    if cell.models.truth != cell.models.fitted:
        models["Generating model"] = cell.models.truth
    models |= {f"Candidate {name}": each.fitted for name, each in cell.candidates.items()}
    tables = {f"{name} in {cell}": model.to_dict() for name, model in models.items()}
    for title, keys in {"Study": study.keys, "Fits": study.settings_in_use(), **tables}.items():
        page.subsection(title)
        lines = (
            f"{key}: {json.dumps(value, default=plain, ensure_ascii=False)}"
            for key, value in keys.items()
            if value is not None
        )
        page.code("\n".join(lines))
