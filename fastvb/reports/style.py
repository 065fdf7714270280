"""How every figure looks. Nothing here touches matplotlib's global settings."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.reports.fonts import drawable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", ":", "-.")
GREY = "#666666"
LIGHT_GREY = "#DDDDDD"
SEQUENTIAL = "Blues"
ORDERED = "viridis"
_PALEST = 0.9  # of that scale; its end is too faint on white
DIVERGING = "RdBu_r"
DARK = 0.6  # of a colour scale, beyond which text on it is white
PANEL_INCHES = (3.0, 2.5)
WIDE_INCHES = 7.5  # of a figure that spans a report's text
PROBABILITY_LIMITS = (-0.02, 1.02)
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}  # a legend's place


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def colours(count: int) -> list[Any]:
    """All different: the palette if it has enough, and otherwise a scale from dark to light."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    from matplotlib import colormaps

    return list(colormaps[ORDERED](np.linspace(0, _PALEST, count)))


def marker(index: int) -> str:
    """Paired with `colour`, this tells up to 56 series apart."""
    return MARKERS[index % len(MARKERS)]


def literal(text: object) -> str:
    """A user's label, kept from being read as mathtext or drawn as empty boxes."""
    return drawable(str(text)).replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = PANEL_INCHES, **options: Any
) -> tuple["Figure", Any]:
    """A figure and its rows x columns array of axes. `options` go to `Figure.subplots`."""
    from matplotlib.figure import Figure

    figure = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.set_prop_cycle(color=PALETTE)
        tidy(axes)
    return figure, grid


def wide_figure(height: float) -> tuple["Figure", "Axes"]:
    """One panel across a report."""
    figure, grid = new_figure(panel=(WIDE_INCHES, height))
    return figure, grid[0, 0]


def new_panels(count: int, most_columns: int = 4, **options: Any) -> tuple["Figure", list[Any]]:
    """A figure with `count` axes, wrapped into rows of about equal length."""
    figure, grid = new_figure(*wrapped(count, most_columns), **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def wrapped(count: int, most_columns: int) -> tuple[int, int]:
    """The rows and columns that hold `count` panels most evenly."""
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def axes_or_new(axes: "Axes | None") -> "Axes":
    if axes is not None:
        return axes
    from matplotlib import pyplot  # so that a notebook or `pyplot.show` displays it

    return pyplot.subplots(layout="constrained")[1]


def tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)


def band(axes: "Axes", trials: Any, lower: Any, upper: Any, shade: str) -> None:
    """An interval by trial. That of a lone trial is given some width."""
    if len(trials) == 1:
        trials = trials[0] + np.array([-0.1, 0.1])
    axes.fill_between(trials, lower, upper, color=shade, alpha=0.18, linewidth=0)


def reference_line(axes: "Axes", height: float) -> None:
    axes.axhline(height, color=GREY, linestyle=":", linewidth=1)


def trial_axis(axes: "Axes", name: str) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.set_xlabel(name)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
