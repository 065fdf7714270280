"""Panels about many sequences. Each draws on the axes given, or on new ones, and returns them."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.fields import axis_labels
from fastvb.reports import style
from fastvb.reports.titles import shortened
from fastvb.results.averages import TrialBins, average_curves
from fastvb.results.contrasts import Contrast
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcomes
from fastvb.results.predictive_checks import Checks, usual_range
from fastvb.results.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 64
_LEGEND_ROWS = 16
_MATRIX_TITLES = {"retention_matrix": "Retention", "noise_correlation": "Correlation of the steps"}
_MOST_NUMBERED = 8  # states, beyond which a matrix has only its colours


def plot_average(fits: Fits, by: str | None = None, axes: "Axes | None" = None) -> "Axes":
    """The mean fitted curve (lines) and the share observed (points), for each value of `by`.

    It shows P(correct) if the correct choice is known, and otherwise every choice.
    """
    contents = fits.contents
    values = np.zeros(len(fits)) if by is None else contents.label(by)
    levels, groups = np.unique(values, return_inverse=True)
    choices = [f"choice {shortened(each)}" for each in fits.choice_labels]
    if contents.correct_known:
        choices = [""]
    if len(levels) * len(choices) > MOST_CURVES:
        raise DataError(
            f"{by} has {len(levels):,} values, too many to draw; choose a label with fewer."
        )
    averages = average_curves(contents, groups)
    axes = style.axes_or_new(axes)
    keys = []
    names = []
    for number, (group, column) in enumerate(np.ndindex(len(levels), len(choices))):
        shade = style.colour(number)
        points: dict[str, Any] = {"ls": "", "marker": style.marker(number), "markersize": 4}
        axes.plot(averages.trial, averages.fitted[group, :, column], color=shade)
        keys += axes.plot(
            averages.trial, averages.observed[group, :, column], color=shade, **points
        )
        level = "" if by is None else f"{shortened(by)} {shortened(levels.tolist()[group])}"
        names.append(style.literal(", ".join(filter(None, (level, choices[column])))))
    style.reference_line(axes, fits.chance)
    axes.set_ylim(style.PROBABILITY_LIMITS)
    axes.set_ylabel("P(correct)" if contents.correct_known else "Probability")
    style.trial_axis(axes, "Trial in the sequence")
    if len(keys) > 1:
        columns = math.ceil(len(keys) / _LEGEND_ROWS)
        axes.legend(keys, names, fontsize=8, frameon=False, ncols=columns, **style.BESIDE)
    return axes


def plot_learning_trials(fits: Fits, axes: "Axes | None" = None) -> "Axes":
    """A histogram of the learning trial, over the sequences that learned after the first trial."""
    if "learning_trial" not in fits.arrays:
        raise DataError("A learning trial needs the correct choice; fit again with --correct.")
    axes = style.axes_or_new(axes)
    trials = fits.learning_trial
    trials = trials[outcomes(trials, fits.status) == LEARNED]
    last = int(trials.max(initial=2))
    width = TrialBins(last).width
    edges = np.arange(1.5, last + width, width)
    axes.hist(trials, edges.tolist(), color=style.colour(0), rwidth=0.9)
    axes.set_ylabel("Sequences")
    axes.locator_params(axis="y", integer=True)
    style.trial_axis(axes, "Learning trial")
    return axes


def plot_contrast(contrast: Contrast, axes: "Axes | None" = None) -> "Axes":
    """Each level's P(correct) less the baseline's, with a band that holds trial by trial."""
    axes = style.axes_or_new(axes)
    by = shortened(contrast.by)
    keys = []
    names = []
    for number, (level, rows) in enumerate(contrast.curve.groupby("level")):
        trial = rows["trial"]
        shade = style.colour(number)
        axes.fill_between(trial, rows["lower"], rows["upper"], color=shade, alpha=0.2, linewidth=0)
        keys += axes.plot(trial, rows["difference"], color=shade, marker=style.marker(number), ms=3)
        names.append(style.literal(f"{by} {shortened(str(level))}"))
    style.reference_line(axes, 0)
    baseline = shortened(str(contrast.curve["baseline"].iloc[0]))
    axes.set_ylabel(style.literal(f"P(correct) less that\nat {by} {baseline}"))
    style.trial_axis(axes, "Trial in the sequence")
    axes.legend(keys, names, fontsize=8, frameon=False, **style.BESIDE)
    return axes


def plot_check(checks: Checks, name: str, axes: "Axes") -> "Axes":
    """The observed share by trial, on the range of 95% of the replicates."""
    lower, upper = usual_range(checks.curve[:, 1:])
    axes.fill_between(checks.trial, lower, upper, color=style.colour(0), alpha=0.3, linewidth=0)
    axes.plot(checks.trial, checks.curve[:, 0], "o", color="black", markersize=3.5)
    axes.set(ylim=style.PROBABILITY_LIMITS, ylabel=f"Share {name}")
    style.trial_axis(axes, "Trial in the sequence")
    return axes


def coupling_matrices(fits: Fits) -> list[str]:
    """Those that these fits hold."""
    return [name for name in _MATRIX_TITLES if f"{name}/mean" in fits.arrays]


def plot_coupling(
    fits: Fits,
    sequences: Selection = 0,
    axes: "Axes | None" = None,
    matrix: str = "retention_matrix",
) -> "Axes":
    """The posterior mean of "retention_matrix" or "noise_correlation", averaged over sequences.

    The diagonal is left uncoloured. For one sequence, a star marks an interval that excludes 0.
    """
    matrices = coupling_matrices(fits)
    if not matrices:
        raise DataError("The model has no coupling to plot; add one to it, and fit again.")
    if matrix not in matrices:
        raise DataError(f"Unknown matrix {matrix!r}. {suggest(matrix, matrices)}")
    index = fits.contents.chosen(sequences)
    axes = style.axes_or_new(axes)
    means, lower, upper = (
        fits.contents.read(f"{matrix}/{each}", index) for each in ("mean", "lower", "upper")
    )
    mean: Any = np.ma.masked_invalid(means).mean(axis=0).filled(np.nan)
    size = len(mean)
    off_diagonal = ~np.eye(size, dtype=bool)
    between = np.where(off_diagonal, np.nan_to_num(mean), 0)
    # The intervals set the scale, so that estimates that are mere noise look pale.
    limit = np.nan_to_num(np.maximum(-lower, upper))[:, off_diagonal].max(initial=1e-6)
    axes.imshow(between, cmap=style.DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    excludes_zero = (lower[0] * upper[0] > 0) & (between != 0)
    for (row, column), value in np.ndenumerate(mean):
        text = f"{value:z.2f}" if size <= _MOST_NUMBERED else ""
        if len(index) == 1 and excludes_zero[row, column]:
            text += "*"
        shade = "white" if abs(between[row, column]) > style.DARK * limit else "black"
        points = 8 if size < 6 else 6
        axes.text(column, row, text, ha="center", va="center", fontsize=points, color=shade)
    states = axis_labels(fits.model, fits.choice_labels)["to"]
    names = [style.literal(shortened(each)) for each in states]
    axes.set_xticks(range(size), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(size), names)
    if matrix == "retention_matrix":
        axes.set(xlabel="From", ylabel="To")
    axes.set_title(_MATRIX_TITLES[matrix], fontsize=9)
    return axes
