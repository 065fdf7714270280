"""A study's report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fastvb.fields import quantities_of
from fastvb.reports.page import Page
from fastvb.studies import figures
from fastvb.studies.cohort_report import add_cohort_sections
from fastvb.studies.design import Cell, Study
from fastvb.studies.folder import run_path
from fastvb.studies.grid import plain
from fastvb.studies.runs import RecoveryRun
from fastvb.studies.tables import FALSE_ALARM, RankCurve, open_run

if TYPE_CHECKING:
    from fastvb.studies.recovery import Recovery

SAMPLE, POINTS = 5000, 500  # replicates behind the trade-offs, and dots in a panel
MOST_LINES, MOST_MATRICES, MOST_ROWS = 7, 6, 2000


def study_page(study: Study, result: "Recovery", curves: Sequence[RankCurve], folder: Path) -> Page:
    page = Page(study.title)
    if study.cells[0].cohort:
        add_cohort_sections(page, study, result.recovery)
        page.section("Every score")
        _table(page, result.recovery, "recovery")
        _settings(page, study)
        return page
    # Of the cells with the most trials, the last: the best that the design can do.
    cell = max(reversed(study.cells), key=lambda each: each.trials or 0)
    runs = [RecoveryRun(cell, settings) for settings in study.methods.values()]
    samples = {run.settings.method: _sample(run, run_path(folder, run.name)) for run in runs}
    _overview(page, study, result)
    page.section("True against recovered")
    page.figure(
        figures.recovered(
            {
                method: {
                    name: (true[:POINTS], mean[:POINTS]) for name, (true, mean) in pairs.items()
                }
                for method, pairs in samples.items()
            }
        ),
        f"Posterior means in {cell}, for the first {min(POINTS, study.replicates):,} replicates. "
        "Each gives one random trial, and its correct or else most frequent choice. A flat cloud "
        "means that the data say little and the prior answers.",
    )
    _error_and_coverage(page, study, result)
    _rank_checks(page, result, curves)
    _trade_offs(page, cell, samples)
    if cell.candidates:
        _model_recovery(page, study, result)
    _settings(page, study)
    return page


def _sample(run: RecoveryRun, path: Path) -> figures.Pairs:
    pairs = {}
    with open_run(path) as stored:
        choice = stored.array("probe/choice")[:SAMPLE]
        for name, each in {each.source: each for each in run.quantities}.items():
            paths = f"truth/{name}", f"{name}/mean"
            if each.per_trial:
                paths = f"probe/{name}/truth", f"probe/{name}/mean"
            true, mean = (stored.array(path)[:SAMPLE] for path in paths)
            at = np.arange(len(true)), 0 if each.per_trial else each.probed(choice, 0)
            pairs[name] = true.reshape(len(true), -1)[at], mean.reshape(len(true), -1)[at]
    return pairs


def _table(page: Page, table: pd.DataFrame, name: str) -> None:
    cut = f", first {MOST_ROWS:,} rows" * (len(table) > MOST_ROWS)
    page.table(table.head(MOST_ROWS), f"The numbers ({name}.csv{cut})")


def _overview(page: Page, study: Study, result: "Recovery") -> None:
    page.section("Overview")
    page.text(
        f"{study.replicates:,} simulated sessions in each cell. Coverage is the share of true "
        f"values inside their {study.settings.level * 100:g}% interval, and flagged is the share "
        "of fits whose status is not OK."
    )
    page.table(overview := result.overview())
    if failed := overview["failed"].sum():
        page.warning(
            f"{failed:,} fits failed. They count as misses in coverage, and have no estimate to "
            "enter the other scores."
        )


def _error_and_coverage(page: Page, study: Study, result: "Recovery") -> None:
    page.section("Error and coverage")
    rows, labels = result.recovery, study.cells[0].labels
    keys = sorted((key for key in labels if rows[key].nunique() > 1), key=lambda k: k != "trials")
    key, *others = keys or ["cell"]
    shown, note = rows[~rows["quantity"].isin(["correct_slope", "correct_intercept"])], ""
    lines = shown.groupby([*others, "method"], sort=False).ngroup()
    if lines.max() >= MOST_LINES:
        most = MOST_LINES - MOST_LINES % len(study.methods)
        shown, note = shown[lines < most], f" Only {most} of {lines.max() + 1} lines are drawn."
    if any(len(str(value)) >= 8 for value in rows[key]):
        values = rows[key].unique()
        values = np.sort(values) if pd.api.types.is_numeric_dtype(rows[key]) else values
        note += "".join(f" #{number}: {value}." for number, value in enumerate(values, 1))
    for score, goal, words in (
        ("rmse", 0.0, "Root-mean-square error of the posterior mean"),
        ("coverage", study.settings.level, "Coverage, with the intervals' level in grey"),
    ):
        figure = figures.against_grid(shown, score, key, others, goal)
        page.figure(figure, f"{words}. Bars are two Monte Carlo errors each way.{note}")
    _table(page, rows, "recovery")


def _rank_checks(page: Page, result: "Recovery", curves: Sequence[RankCurve]) -> None:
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
    note = f" Only the first {MOST_LINES} cells are drawn." * (len(cells) > MOST_LINES)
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


def _model_recovery(page: Page, study: Study, result: "Recovery") -> None:
    page.section("Model recovery")
    page.text(
        "Each candidate generates data, all are fitted, and the highest evidence is selected. A "
        "row of the confusion matrix says where one model's data go. A column of the inversion "
        "matrix says which model lies behind a selection, if all were equally likely beforehand."
    )
    if "meanfield" in study.methods:
        page.warning("Mean-field selects by its lower bound, not by the evidence itself.")
    places = [(cell, method) for cell in study.cells for method in study.methods]
    for cell, method in places[-MOST_MATRICES:]:
        tables = {k: result.matrix(k, cell.number, method) for k in ("confusion", "inversion")}
        page.figure(figures.matrices(tables, signed=False), f"{method}, {cell}.")
    if len(places) > MOST_MATRICES:
        page.text(f"Only the last {MOST_MATRICES} of {len(places)} pairs are drawn.")
    _table(page, result.model_recovery, "model_recovery")


def _settings(page: Page, study: Study) -> None:
    page.section("Settings")
    cell, settings = study.cells[0], study.settings_in_use()
    models = {"Fitted model": cell.models.fitted}
    if cell.models.truth != cell.models.fitted:
        models["Generating model"] = cell.models.truth
    models |= {f"Candidate {name}": each.fitted for name, each in cell.candidates.items()}
    tables = {f"{name} in {cell}": model.to_dict() for name, model in models.items()}
    for title, keys in {"Study": study.keys, "Fits": settings, **tables}.items():
        page.subsection(title)
        lines = (
            f"{key}: {json.dumps(value, default=plain, ensure_ascii=False)}"
            for key, value in keys.items()
            if value is not None
        )
        page.code("\n".join(lines))
