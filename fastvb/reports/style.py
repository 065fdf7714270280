"""How every figure looks. Nothing here touches pyplot or matplotlib's global settings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GREY, LIGHT_GREY = "#666666", "#DDDDDD"
SEQUENTIAL, DIVERGING = "Blues", "RdBu_r"
PANEL_INCHES = (3.0, 2.5)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def marker(index: int) -> str:
    """Paired with `colour`, this tells up to 56 series apart."""
    return MARKERS[index % len(MARKERS)]


def literal(text: object) -> str:
    """A user's label, kept from being read as mathtext."""
    return str(text).replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = PANEL_INCHES, **options: Any
) -> tuple["Figure", Any]:
    """A figure and its rows x columns array of axes. `options` go to `Figure.subplots`."""
    from matplotlib.figure import Figure

    figure = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.set_prop_cycle(color=PALETTE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, grid


def new_panels(count: int, most_columns: int = 4, **options: Any) -> tuple["Figure", list[Any]]:
    """A figure with `count` axes, wrapped into rows of about equal length."""
    rows = -(-count // most_columns)
    figure, grid = new_figure(rows, -(-count // rows), **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])
