"""Panels about a whole dataset. Each draws on the axes given, or on new ones, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError
from fastvb.reports.naming import shortened
from fastvb.reports.panels import axes_or_new, trial_axis
from fastvb.reports.style import GREY, colour, literal, marker
from fastvb.results.averages import MOST_BINS, average_curves
from fastvb.results.checks import Checks
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcomes
from fastvb.results.selection import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 64


def plot_average(fits: Fits, by: str | None = None, axes: "Axes | None" = None) -> "Axes":
    """The mean fitted curve (lines) and the share observed (points), for each value of `by`.

    It shows P(correct) if the correct choice is known, and otherwise every choice.
    """
    values = np.zeros(len(fits)) if by is None else label(fits, by)
    levels, groups = np.unique(values, return_inverse=True)
    known = "correct" in fits.arrays
    choices = [""] if known else [f"choice {shortened(each)}" for each in fits.choice_labels]
    if len(levels) * len(choices) > MOST_CURVES:
        raise DataError(
            f"{by} has {len(levels):,} values, too many to draw; choose a label with fewer."
        )
    averages, axes = average_curves(fits, groups), axes_or_new(axes)
    lines, names = [], []
    for number, (group, column) in enumerate(np.ndindex(len(levels), len(choices))):
        style: dict[str, Any] = {"color": colour(number), "marker": marker(number), "markersize": 4}
        axes.plot(averages.trial, averages.fitted[group, :, column], color=colour(number))
        lines += axes.plot(averages.trial, averages.observed[group, :, column], ls="", **style)
        level = "" if by is None else f"{shortened(by)} {shortened(levels.tolist()[group])}"
        names.append(literal(", ".join(filter(None, (level, choices[column])))))
    axes.axhline(fits.chance, color=GREY, linestyle=":", linewidth=1)
    axes.set(ylim=(-0.02, 1.02), ylabel="P(correct)" if known else "Probability")
    trial_axis(axes, "Trial in the sequence")
    if len(lines) > 1:
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "ncols": -(-len(lines) // 16),
        }
        axes.legend(lines, names, fontsize=8, frameon=False, **place)
    return axes


def plot_learning_trials(fits: Fits, axes: "Axes | None" = None) -> "Axes":
    """A histogram of the learning trial, over the sequences that learned after the first trial."""
    if "learning_trial" not in fits.arrays:
        raise DataError("A learning trial needs the correct choice; fit again with --correct.")
    trials, axes = fits.learning_trial, axes_or_new(axes)
    trials = trials[outcomes(trials, fits.status) == LEARNED]
    last = int(trials.max(initial=2))
    width = -(-last // MOST_BINS)
    axes.hist(trials, np.arange(1.5, last + width, width).tolist(), color=colour(0), rwidth=0.9)
    axes.set_ylabel("Sequences")
    axes.locator_params(axis="y", integer=True)
    trial_axis(axes, "Learning trial")
    return axes


def plot_check(checks: Checks, name: str, axes: "Axes") -> "Axes":
    """The observed share by trial, on the range of 95% of the replicates."""
    lower, upper = np.quantile(checks.curve[:, 1:], [0.025, 0.975], axis=1)
    axes.fill_between(checks.trial, lower, upper, color=colour(0), alpha=0.3, linewidth=0)
    axes.plot(checks.trial, checks.curve[:, 0], "o", color="black", markersize=3.5)
    axes.set(ylim=(-0.02, 1.02), ylabel=f"Share {name}")
    trial_axis(axes, "Trial in the sequence")
    return axes
