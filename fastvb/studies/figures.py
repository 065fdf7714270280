"""The figures of a study's report."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fastvb.methods import METHODS
from fastvb.reports import style
from fastvb.studies.design import spelt_out
from fastvb.studies.run_tables import RankCurve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pairs = Mapping[str, tuple[Any, Any]]  # each quantity's true and recovered values
_LOGARITHMIC = ("precision",)
_SHARES = ("coverage", "excludes_zero")
_SHOWN = (0.005, 0.995)  # a few far values would squeeze all the others into a corner
_DASHES = dict(zip(METHODS, itertools.cycle(style.DASHES), strict=False))
_PANEL = (2.7, 2.3)  # inches
_LEGEND_ROW = 0.22  # inches
_MOST_TICKS = 6
_LONGEST_TICK = 7  # characters; longer values are numbered, and listed in the caption


def recovered(samples: Mapping[str, Pairs]) -> "Figure":
    """A panel a quantity, and a colour a method."""
    names = list(next(iter(samples.values())))
    figure, panels = _panels(names, "true", "recovered")
    for axes, name in zip(panels, names, strict=True):
        scale = np.log10 if name in _LOGARITHMIC else np.asarray
        if name in _LOGARITHMIC:
            axes.set_title(f"log10 {name}", fontsize=10, y=1)
        values = scale(np.concatenate([each for pairs in samples.values() for each in pairs[name]]))
        low, high = np.quantile(values[np.isfinite(values)], _SHOWN)
        limits = np.array([low, high]) + np.array([-0.05, 0.05]) * (high - low or 1)
        axes.plot(limits, limits, color=style.GREY, linewidth=0.8)
        for number, (method, pairs) in enumerate(samples.items()):
            look = {"color": style.colour(number), "marker": style.marker(number), "mew": 0}
            axes.plot(*map(scale, pairs[name]), ls="", ms=2.5, alpha=0.45, label=method, **look)
        axes.set(xlim=limits, ylim=limits)
    return _finished(figure, panels, markerscale=3)


def against_grid(
    rows: pd.DataFrame, score: str, key: str, others: Sequence[str], goal: float
) -> "Figure":
    """A score against one grid key, with a line for each method and value of the `others`."""
    names = list(rows["quantity"].unique())
    values = grid_values(rows[key])
    ticks = [style.literal(each) for each in values]
    if are_numbered(values):
        ticks = [f"#{number}" for number in range(1, len(values) + 1)]
    step = math.ceil(len(values) / _MOST_TICKS)
    figure, panels = _panels(names, key, score)
    series = list(rows.groupby(["method", *others], sort=False))
    for axes, name in zip(panels, names, strict=True):
        axes.axhline(goal, color=style.GREY, linewidth=0.8)
        for number, ((method, *rest), own) in enumerate(series):
            own = own[own["quantity"] == name]
            places = np.array([values.index(value) for value in own[key]], int)
            order = places.argsort()
            places = places[order]
            mean = own[score].to_numpy()[order]
            error = own[f"{score}_mcse"].to_numpy()[order]
            look = _look(number, str(method), dict(zip(others, rest, strict=True)))
            axes.plot(places, mean, marker=style.marker(number), ms=4, **look)
            axes.vlines(places, *_bar_ends(score, mean, error), look["color"], linewidth=1)
        axes.set_xticks(range(0, len(values), step), ticks[::step])
        axes.set_xlim(-0.3, len(values) - 0.7)
    return _finished(figure, panels)


def _bar_ends(score: str, mean: Any, error: Any) -> Any:
    """Two Monte Carlo errors each way, as far as the score can go."""
    return np.clip([mean - 2 * error, mean + 2 * error], 0, 1 if score in _SHARES else None)


def grid_values(column: pd.Series) -> list[Any]:
    """A grid key's values, in their order along an axis."""
    values = list(column.unique())
    return sorted(values) if pd.api.types.is_numeric_dtype(column) else values


def are_numbered(values: Sequence[Any]) -> bool:
    return any(len(str(value)) > _LONGEST_TICK for value in values)


def by_quantity(rows: pd.DataFrame, score: str, goal: float) -> "Figure":
    """A score that is a share, with a line of the figure a quantity and a colour a method."""
    names = list(rows["quantity"].unique())
    figure, axes = style.wide_figure(0.9 + 0.3 * len(names))
    methods = rows.groupby("method", sort=False)
    for number, (method, own) in enumerate(methods):
        shift = 0.22 * (number - (len(methods) - 1) / 2)
        places = [names.index(name) + shift for name in own["quantity"]]
        look: dict[str, Any] = {
            "fmt": style.marker(number),
            "color": style.colour(number),
            "markersize": 4,
        }
        share = own[score].to_numpy()
        ends = _bar_ends(score, share, own["coverage_mcse"].to_numpy())
        axes.errorbar(share, places, xerr=abs(ends - share), label=method, **look)
    axes.axvline(goal, color=style.GREY, linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=score.replace("_", " "), ylim=(len(names) - 0.5, -0.5))
    axes.legend(fontsize=8, frameon=False, **style.BESIDE)
    return figure


def rank_curves(curves: Sequence[RankCurve]) -> "Figure":
    """A panel a quantity, and a line a cell."""
    names = list(dict.fromkeys(each.quantity for each in curves))
    cells = list(dict.fromkeys(each.run.cell.number for each in curves))
    figure, panels = _panels(names, "rank, as a share of the draws", "excess cumulative share")
    for axes, name in zip(panels, names, strict=True):
        own = [each for each in curves if each.quantity == name]
        shares = np.linspace(0, 1, len(own[0].excess) + 1)
        widest = max(own, key=lambda each: each.upper.max())
        edges = np.append(0, widest.lower), np.append(0, widest.upper)
        axes.fill_between(shares, *edges, color=style.LIGHT_GREY, linewidth=0)
        for each in own:
            cell = each.run.cell
            look = _look(cells.index(cell.number), each.run.settings.method, cell.labels)
            axes.plot(shares, np.append(0, each.excess), **look)
    return _finished(figure, panels)


def matrices(tables: Mapping[str, pd.DataFrame], signed: bool) -> "Figure":
    """Each table as a heat map with its numbers: correlations if `signed`, or else shares."""
    size = max(len(table) for table in tables.values())
    side = 1.8 + 0.5 * size
    figure, grid = style.new_figure(1, len(tables), (side + 0.3, side))
    colours, low = (style.DIVERGING, -1) if signed else (style.SEQUENTIAL, 0)
    for axes, (title, table) in zip(grid.flat, tables.items(), strict=True):
        axes.imshow(table.to_numpy(float), cmap=colours, vmin=low, vmax=1)
        labels = [style.literal(name)[:24] for name in table.columns]
        axes.set_xticks(range(len(table)), labels, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(table)), labels)
        axes.set(xlabel=table.columns.name, ylabel=table.index.name)
        axes.set_title(title, fontsize=10, y=1)
        for (row, column), value in np.ndenumerate(table.to_numpy(float)):
            look = {"color": "white" if abs(value) > style.DARK else "black", "in_layout": False}
            text = f"{value:z.2f}" if np.isfinite(value) else "–"
            axes.text(column, row, text, ha="center", va="center", fontsize=8, **look)
    return figure


def _look(number: int, method: str, labels: Mapping[str, Any]) -> dict[str, Any]:
    text = ", ".join([method, *spelt_out(labels)])
    dashes = _DASHES[method]
    return {"color": style.colour(number), "ls": dashes, "lw": 1.3, "label": style.literal(text)}


def _panels(names: Sequence[str], across: str, up: str) -> tuple["Figure", list[Any]]:
    figure, panels = style.new_panels(len(names), panel=_PANEL)
    figure.set_layout_engine(None)  # measuring the labels would double the time of a report
    figure.supxlabel(across, fontsize=10, y=0.08 / figure.get_figheight())
    figure.supylabel(up, fontsize=10, x=0.08 / figure.get_figwidth())
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(style.literal(name), fontsize=10, y=1)
        axes.locator_params(nbins=4)
    return figure, panels


def _finished(figure: "Figure", panels: Sequence[Any], **options: Any) -> "Figure":
    """Add one legend above the panels, and set the margins in inches."""
    lines = {line.get_label(): line for axes in panels for line in axes.lines}
    lines = {label: line for label, line in lines.items() if not label.startswith("_")}
    width = figure.get_figwidth()
    entry_width = 0.8 + 0.07 * max(map(len, lines))
    columns = max(1, int(width / entry_width))
    top = 0.4 + _LEGEND_ROW * math.ceil(len(lines) / columns)
    height = figure.get_figheight() + top
    figure.set_figheight(height)
    figure.legend(
        handles=lines.values(),
        loc="upper center",
        ncols=columns,
        frameon=False,
        fontsize=9,
        **options,
    )
    figure.subplots_adjust(
        left=0.8 / width,
        bottom=0.6 / height,
        right=1 - 0.15 / width,
        top=1 - top / height,
        wspace=0.28,
        hspace=0.35,
    )
    return figure
