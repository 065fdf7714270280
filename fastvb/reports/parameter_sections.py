"""The report's sections on the parameters: of populations, of sequences, and of coupling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastvb.fields import quantities_of
from fastvb.model.parameters import covariate_parameter
from fastvb.reports import style
from fastvb.reports.dataset_panels import coupling_matrices, plot_coupling
from fastvb.reports.page import Page
from fastvb.results.fits import Fits

_QUARTILES = {"25%": 0.25, "median": 0.5, "75%": 0.75}
_CONTRACTION = "median contraction"


def add_populations(page: Page, fits: Fits) -> None:
    if not fits.contents.populations:
        return
    page.section("Populations")
    page.text(
        f"The mean and the sd of each parameter over {fits.settings.pool}, with "
        f"{100 * fits.settings.level:g}% intervals. The intercept is the correct choice's."
    )
    table = fits.population().drop(columns="new_subject_sd")
    for name in ("mean", "sd"):
        lower, upper = table.pop(f"{name}_lower"), table.pop(f"{name}_upper")
        table[name] = list(map("{:.3g} ({:.3g} to {:.3g})".format, table[name], lower, upper))
    page.table(table)


def add_parameters(page: Page, fits: Fits) -> None:
    rows = list(_parameter_rows(fits))
    if not rows:
        return
    page.section("Parameters")
    page.text("Quartiles of the sequences' estimates.")
    page.table(rows)
    if _CONTRACTION in rows[0]:
        page.text(
            "Contraction is the share of the prior's variance that the data removed: near 0, "
            "an estimate mostly repeats its prior."
        )


def _parameter_rows(fits: Fits) -> Iterator[dict[str, Any]]:
    """One for each that was learned."""
    for title, name, part in _listed_parameters(fits):
        values = {
            statistic: fits.arrays[f"{name}/{statistic}"][part]
            for statistic in ("mean", "sd", "contraction")
            if f"{name}/{statistic}" in fits.arrays
        }
        usable = np.isfinite(values.get("mean", []))
        is_fixed = "sd" in values and not values["sd"][usable].any()
        if is_fixed or not usable.any():
            continue
        quartiles = np.quantile(values["mean"][usable], list(_QUARTILES.values()))
        row = {"": title, **dict(zip(_QUARTILES, quartiles, strict=True))}
        if "contraction" in values:
            row[_CONTRACTION] = np.median(values["contraction"][usable])
        yield row


def _listed_parameters(fits: Fits) -> Iterator[tuple[str, str, Any]]:
    """Each row's title, its quantity and its part of that: single values, and choices' weights."""
    weights = set(map(covariate_parameter, fits.model.covariates))
    for name, field in quantities_of(fits.model).items():
        if not field.axes:
            yield name, name, np.s_[:]
        elif name in weights:
            for number, choice in enumerate(fits.choice_labels):
                yield f"{name} on choice {choice}", name, np.s_[:, number]


def add_coupling(page: Page, fits: Fits) -> None:
    matrices = coupling_matrices(fits)
    if not matrices:
        return
    page.section("Coupling")
    figure, grid = style.new_figure(1, len(matrices), (4.2, 3.6))
    for matrix, axes in zip(matrices, grid[0], strict=True):
        plot_coupling(fits, None, axes, matrix)
    if len(fits) == 1:
        note = "A star marks an interval that excludes 0."
    else:
        note = f"They are averaged over {np.isfinite(fits.log_evidence).sum():,} sequences."
    page.figure(
        figure,
        "Posterior means. Retention is the share of the column's state that is carried into the "
        f"row's on the next trial. {note}",
    )
