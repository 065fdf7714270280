"""Panels about many sequences. Each draws on the axes given, or on new ones, and returns them."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.fields import axis_labels
from fastvb.reports import style
from fastvb.reports.fonts import with_fallbacks
from fastvb.reports.titles import shortened
from fastvb.results.averages import TrialBins, average_curves
from fastvb.results.contrasts import Contrast
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcomes
from fastvb.results.predictive_checks import Checks, usual_range
from fastvb.results.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CURVES = 64
_LEGEND_ROWS = 16
_AVERAGE_INCHES = 3.4  # high
_MATRIX_TITLES = {"retention_matrix": "Retention", "noise_correlation": "Correlation of the steps"}
_MOST_NUMBERED = 8  # states, beyond which a matrix has only its colours


@with_fallbacks
def plot_average(fits: Fits, by: str | None = None, axes: "Axes | None" = None) -> "Axes":
    """The mean fitted curve (lines) and the share observed (points), for each value of `by`.

    It shows P(correct) if the correct choice is known, and otherwise every choice. With both a
    label and choices, colours tell the label's values apart, and dashes and markers the choices.
    """
    averages, levels, choices = _averages(fits, by)
    axes = style.axes_or_new(axes)
    colours = style.colours(len(choices if by is None else levels))
    keys = []
    for level, choice in np.ndindex(len(levels), len(choices)):
        look = {
            "color": colours[choice if by is None else level],
            "marker": style.marker(level if len(choices) == 1 else choice),
            "ls": "-" if by is None else style.DASHES[choice % len(style.DASHES)],
        }
        name = ", ".join(filter(None, (levels[level], choices[choice])))
        keys.append((name, _draw_average(axes, averages, level, choice, look)))
    _label_average(axes, fits)
    if len(keys) > 1:
        _legend(axes, keys, **style.BESIDE)
    return axes


def average_figure(fits: Fits, by: str | None) -> "Figure":
    """As `plot_average`, but with a panel for each choice where one panel would tangle them."""
    if by is None or fits.contents.correct_known:
        figure, axes = style.wide_figure(_AVERAGE_INCHES)
        plot_average(fits, by, axes)
        return figure
    averages, levels, choices = _averages(fits, by)
    figure, panels = style.new_panels(len(choices), sharey=True)
    for choice, axes in enumerate(panels):
        keys = []
        for level, colour in enumerate(style.colours(len(levels))):
            look = {"color": colour, "marker": style.marker(level), "ls": "-"}
            keys.append((levels[level], _draw_average(axes, averages, level, choice, look)))
        _label_average(axes, fits)
        axes.set_title(choices[choice], fontsize=9)
    _legend(figure, keys, loc="outside right upper")
    return figure


def _averages(fits: Fits, by: str | None) -> tuple[Any, list[str], list[str]]:
    """The curves, and the names of the label's values and of the choices. A lone name is empty."""
    contents = fits.contents
    labels = np.zeros(len(fits)) if by is None else contents.label(by)
    values, groups = np.unique(labels, return_inverse=True)
    levels = [""] if by is None else [f"{shortened(by)} {shortened(x)}" for x in values.tolist()]
    choices = [f"choice {shortened(each)}" for each in fits.choice_labels]
    if contents.correct_known:
        choices = [""]
    if len(levels) * len(choices) > MOST_CURVES:
        raise DataError(
            f"{by} has {len(levels):,} values, too many to draw; choose a label with fewer."
        )
    averages = average_curves(contents, groups)
    return averages, list(map(style.literal, levels)), list(map(style.literal, choices))


def _draw_average(
    axes: "Axes", averages: Any, level: int, choice: int, look: dict[str, Any]
) -> Any:
    """Returns its key for a legend."""
    line_look: dict[str, Any] = look | {"marker": ""}
    point_look: dict[str, Any] = look | {"ls": "", "markersize": 3, "alpha": 0.6, "zorder": 1}
    (line,) = axes.plot(averages.trial, averages.fitted[level, :, choice], **line_look)
    (points,) = axes.plot(averages.trial, averages.observed[level, :, choice], **point_look)
    return line, points


def _label_average(axes: "Axes", fits: Fits) -> None:
    style.reference_line(axes, fits.chance)
    axes.set_ylim(style.PROBABILITY_LIMITS)
    axes.set_ylabel("P(correct)" if fits.contents.correct_known else "Probability")
    style.trial_axis(axes, "Trial in the sequence")


def _legend(owner: "Axes | Figure", named_keys: list[tuple[str, Any]], **place: Any) -> None:
    names, keys = zip(*named_keys, strict=True)
    columns = math.ceil(len(keys) / _LEGEND_ROWS)
    owner.legend(keys, names, fontsize=8, frameon=False, ncols=columns, **place)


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


@with_fallbacks
def plot_contrast(contrast: Contrast, axes: "Axes | None" = None) -> "Axes":
    """Each level's P(correct) less the baseline's, with a band that holds trial by trial."""
    axes = style.axes_or_new(axes)
    by = shortened(contrast.by)
    keys = []
    names = []
    curves = contrast.curve.groupby("level", sort=False)
    colours = style.colours(len(curves))
    for number, (level, rows) in enumerate(curves):
        trial = rows["trial"]
        shade = colours[number]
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


@with_fallbacks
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
