"""The panel of a session's responses, and the legend of the choices."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.reports import style
from fastvb.reports.fonts import with_fallbacks
from fastvb.reports.titles import session_names, shortened
from fastvb.results.fits import Fits
from fastvb.results.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEGEND_ROWS = 7
_MOST_MARKERS = 300  # responses drawn one by one; more become a rug
_MOST_OPAQUE = 2000  # more are drawn fainter, so that a rug shows its density
_FAINTEST = 0.02


@with_fallbacks
def plot_responses(fits: Fits, sequences: Selection = 0, axes: "Axes | None" = None) -> "Axes":
    """A row of responses for each sequence, over the session's trials. Errors are hollow."""
    contents = fits.contents
    index = contents.chosen(sequences)
    axes = style.axes_or_new(axes)
    total = int(contents.lengths(index).sum())
    for row, sequence in enumerate(index):
        _draw_row(axes, row, fits, sequence, total)
        if row:
            axes.axhline(row - 0.5, color=style.LIGHT_GREY, linewidth=0.8)
    _, names = session_names(contents, index)
    axes.set_yticks(range(len(index)), [style.literal(name) for name in names])
    axes.set_ylim(len(index) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    note = " (errors are hollow)" if contents.correct_known and total <= _MOST_MARKERS else ""
    style.trial_axis(axes, f"Trial in the session{note}")
    any_missed = bool((contents.read("choices", index) == MISSED).any())
    choice_legend(fits, axes, any_missed, **style.BESIDE)
    return axes


def _draw_row(axes: "Axes", row: int, fits: Fits, sequence: int, total: int) -> None:
    """A line of markers for each choice, then one for the misses."""
    fit = fits[sequence]
    choices = fit.choices
    trials = np.arange(len(choices)) + 1
    if "session_trial" in fit.trial_labels:
        trials = fit.trial_labels.session_trial
    lines = len(fits.choice_labels) + 1
    is_rug = total > _MOST_MARKERS
    for choice in range(MISSED, len(fits.choice_labels)):
        if choice == MISSED:
            line, shade, shape = lines - 1, style.GREY, "x"
        else:
            line, shade, shape = choice, style.colour(choice), style.marker(choice)
        is_error = fits.contents.correct_known and choice != fit.correct
        height = row + 0.8 * (line + 0.5) / lines - 0.35
        own_trials = trials[choices == choice]
        axes.plot(
            own_trials,
            np.full(len(own_trials), height),
            linestyle="",
            marker="|" if is_rug else shape,
            markersize=4.5,
            markeredgewidth=0.4 if is_rug else 1.0,
            color=shade,
            markerfacecolor="none" if is_error else shade,
            alpha=np.clip(_MOST_OPAQUE / total, _FAINTEST, 1.0),
            rasterized=is_rug,
        )


def choice_legend(fits: Fits, axes: "Axes", missed: bool = False, **place: Any) -> None:
    from matplotlib.lines import Line2D

    names = [style.literal(shortened(each)) for each in fits.choice_labels]
    keys = [
        Line2D([], [], color=style.colour(choice), marker=style.marker(choice), ms=4)
        for choice in range(len(names))
    ]
    if missed:
        keys.append(Line2D([], [], color=style.GREY, marker="x", ms=4, linestyle=""))
        names.append("missed")
    columns = math.ceil(len(names) / LEGEND_ROWS)
    options = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "ncols": columns}
    axes.legend(keys, names, title="Choice", **options, **place)
