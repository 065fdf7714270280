"""The sections of a study's report when each replicate is a cohort."""

import pandas as pd

from fastvb.reports.page import Page
from fastvb.reports.style import GREY, colour, marker, new_figure
from fastvb.studies.cohort_runs import CONTRAST
from fastvb.studies.design import Study

_MOST_CELLS = 6


def add_cohort_sections(page: Page, study: Study, rows: pd.DataFrame) -> None:
    level = study.settings.level
    page.text(
        f"{study.replicates:,} simulated cohorts in each cell. Each sequence is fitted by itself "
        "(separate), with the others of its subject and condition (shared), or with partial "
        f"pooling across subjects (pooled). Intervals are {100 * level:g}%."
    )
    if failed := rows["failed"].max():
        page.warning(f"Up to {failed:,} replicates lack an estimate; they count as misses.")
    for cell in study.cells[:_MOST_CELLS]:
        page.section(str(cell).capitalize())
        own = rows[rows["cell"] == cell.number]
        contrast = own["quantity"].str.startswith(CONTRAST)
        _dots(
            page,
            own[~contrast],
            "coverage",
            level,
            "The share of true values inside their intervals.",
        )
        page.table(_by_method(own[~contrast], "rmse"), "Root-mean-square errors")
        if contrast.any():
            words = "How often a contrast excludes zero: with no effect, the false-positive rate."
            _dots(page, own[contrast], "excludes_zero", 1 - level, words)
    if len(study.cells) > _MOST_CELLS:
        page.text(f"Only the first {_MOST_CELLS} cells are drawn; recovery.csv has them all.")


def _by_method(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    table = rows.pivot(index="quantity", columns="method", values=score)
    table = table.loc[rows["quantity"].unique(), rows["method"].unique()]
    return table.rename_axis(columns=None).reset_index()


def _dots(page: Page, rows: pd.DataFrame, score: str, goal: float, words: str) -> None:
    names = list(rows["quantity"].unique())
    figure, grid = new_figure(panel=(7.5, 0.9 + 0.3 * len(names)))
    axes = grid[0, 0]
    for number, (method, own) in enumerate(rows.groupby("method", sort=False)):
        places = [names.index(name) + 0.22 * (number - 1) for name in own["quantity"]]
        errors, style = 2 * own["coverage_mcse"], {"fmt": marker(number), "color": colour(number)}
        axes.errorbar(own[score], places, xerr=errors, label=method, markersize=4, **style)
    axes.axvline(goal, color=GREY, linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=score.replace("_", " "), ylim=(len(names) - 0.5, -0.5))
    axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    page.figure(figure, f"{words} Bars are two Monte Carlo errors each way.")
