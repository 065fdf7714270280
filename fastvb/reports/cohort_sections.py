"""The report's sections on populations and on differences between conditions."""

from typing import TYPE_CHECKING

from fastvb.errors import FastvbError
from fastvb.reports.naming import shortened
from fastvb.reports.page import Page
from fastvb.reports.panels import axes_or_new, trial_axis
from fastvb.reports.style import GREY, colour, literal, marker, new_figure
from fastvb.results.contrasts import Contrast
from fastvb.results.fits import Fits

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_contrast(contrast: Contrast, axes: "Axes | None" = None) -> "Axes":
    """Each level's P(correct) less the baseline's, with a band that holds trial by trial."""
    axes, name = axes_or_new(axes), shortened(contrast.by)
    lines, names = [], []
    for number, (level, rows) in enumerate(contrast.curve.groupby("level")):
        trial, tint = rows["trial"], colour(number)
        axes.fill_between(trial, rows["lower"], rows["upper"], color=tint, alpha=0.2, linewidth=0)
        lines += axes.plot(trial, rows["difference"], color=tint, marker=marker(number), ms=3)
        names.append(literal(f"{name} {shortened(str(level))}"))
    axes.axhline(0, color=GREY, linestyle=":", linewidth=1)
    baseline = shortened(str(contrast.curve["baseline"].iloc[0]))
    axes.set_ylabel(literal(f"P(correct) less that\nat {name} {baseline}"))
    trial_axis(axes, "Trial in the sequence")
    axes.legend(lines, names, fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def add_populations(page: Page, fits: Fits) -> None:
    if not fits._populations:
        return
    page.section("Populations")
    page.text(
        f"The mean and the sd of each parameter over {fits.settings.pool}, with "
        f"{100 * fits.settings.level:g}% intervals. The intercept is the correct choice's."
    )
    table = fits.population().drop(columns="new_subject_sd")
    for name in ("mean", "sd"):
        values = zip(
            table[name], table.pop(f"{name}_lower"), table.pop(f"{name}_upper"), strict=True
        )
        table[name] = ["{:.3g} ({:.3g} to {:.3g})".format(*each) for each in values]
    page.table(table)


def add_contrasts(
    page: Page, fits: Fits, by: str | None, subject: str | None, baseline: str | None
) -> None:
    """A contrast that was not asked for by its own options gives way to a note."""
    if by is None:
        return
    page.section("Group differences")
    try:
        contrast = fits.contrast(by, subject, baseline)
    except FastvbError as error:
        if subject is not None or baseline is not None:
            raise
        page.text(f"None are shown. {error}")
        return
    page.text(
        f"The unit is the {contrast.subject}, and differences are paired where the same ones have "
        f"both values of {contrast.by}. Each "
        f"interval holds {100 * fits.settings.level:g}% by itself, with no correction for their "
        "number."
    )
    figure, grid = new_figure(panel=(7.5, 3.2))
    plot_contrast(contrast, grid[0, 0])
    page.figure(figure, "The difference between the learning curves, with its interval.")
    page.table(contrast.table.rename(columns=lambda name: name.replace("_", " ")))
    page.text(
        "Accuracy is the mean P(correct) over the trials that everyone reached. The crossing trial "
        "is the first from which it stays above chance. They and the curve come from each "
        f"{contrast.subject}'s own fit, with sequences cut to lengths that match across levels. "
        "Any other rows compare the means of a population learned at each level: the logit drift "
        "is the expected first step in the log odds of the correct choice, and the logit step the "
        "sd of a step. A population that did not settle leaves their intervals blank."
    )
