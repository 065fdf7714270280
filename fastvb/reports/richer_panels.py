"""Panels for what a richer model adds: its signals, and the coupling of its states."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.fields import axis_labels
from fastvb.reports.naming import shortened
from fastvb.reports.panels import axes_or_new, band, curves, trial_axis
from fastvb.reports.style import DIVERGING, GREY, colour, literal
from fastvb.results.draws import sample
from fastvb.results.fits import Fits
from fastvb.results.selection import Sequences, chosen, read

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MATRICES = {"retention_matrix": "Retention", "noise_correlation": "Correlation of the steps"}
_MOST_NUMBERED = 8  # states, beyond which a matrix has only its colours


def plot_signal(
    fits: Fits, sequence: int = 0, axes: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """A signal's values, and exp(level) with its interval: its mean, or a log-normal's median.

    `name` is the first signal's if left out. The deadline is dotted.
    """
    signals = {each.name: each for each in fits.model.signals}
    if not signals:
        raise DataError("The model has no signals to plot; add one to it, and fit again.")
    if (name := name or next(iter(signals))) not in signals:
        raise DataError(f"The model has no signal {name!r}. {suggest(name, signals)}")
    (fit, trials, rows), signal, axes = curves(fits, sequence), signals[name], axes_or_new(axes)
    drawn = sample(fits, 200, sequence, None).arrays
    level = drawn[f"{name}_slope"] * drawn["state"][rows] + drawn[f"{name}_intercept"]
    tail = (1 - fits.settings.level) / 2
    lower, middle, upper = np.exp(np.quantile(level, [tail, 0.5, 1 - tail], axis=1))
    values = np.minimum(fit.trial_labels[name][rows], signal.deadline or np.inf)
    axes.plot(trials, values, ".", color=GREY, markersize=3, alpha=0.6)
    band(axes, trials, lower, upper, colour(0))
    axes.plot(trials, middle, color=colour(0))
    if signal.deadline:
        axes.axhline(signal.deadline, color=GREY, linestyle=":", linewidth=1)
    # Where every time is censored, the band's top says only that the prior is wide.
    if (largest := np.nanmax(values, initial=0)) > 0:
        axes.set_ylim(-0.05 * largest, min(axes.get_ylim()[1], 1.5 * largest))
    axes.set_ylabel(literal(shortened(name)))
    trial_axis(axes, "Trial")
    return axes


def plot_coupling(
    fits: Fits,
    sequences: Sequences = 0,
    axes: "Axes | None" = None,
    matrix: str = "retention_matrix",
) -> "Axes":
    """The posterior mean of "retention_matrix" or "noise_correlation", averaged over sequences.

    The diagonal is left uncoloured. For one sequence, a star marks an interval that excludes 0.
    """
    if not fits.model.coupling:
        raise DataError("The model has no coupling to plot; add one to it, and fit again.")
    if matrix not in MATRICES:
        raise DataError(f"Unknown matrix {matrix!r}. {suggest(matrix, MATRICES)}")
    index, axes = chosen(fits, sequences), axes_or_new(axes)
    means, lower, upper = (read(fits, f"{matrix}/{n}", index) for n in ("mean", "lower", "upper"))
    mean: Any = np.ma.masked_invalid(means).mean(axis=0).filled(np.nan)
    between = np.where(np.eye(len(mean), dtype=bool), 0, np.nan_to_num(mean))
    # The intervals set the scale, so that estimates that are mere noise look pale.
    reach = np.nan_to_num(np.maximum(-lower, upper))[:, ~np.eye(len(mean), dtype=bool)]
    limit = reach.max(initial=1e-6)
    axes.imshow(between, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    clear = (lower[0] * upper[0] > 0) & (between != 0) & (len(index) == 1)
    for (to, source), value in np.ndenumerate(mean):
        text = f"{value:z.2f}" * (len(mean) <= _MOST_NUMBERED) + "*" * int(clear[to, source])
        shade = "white" if abs(between[to, source]) > 0.6 * limit else "black"
        size = 8 if len(mean) < 6 else 6
        axes.text(source, to, text, ha="center", va="center", fontsize=size, color=shade)
    names = [literal(shortened(n)) for n in axis_labels(fits.model, fits.choice_labels)["to"]]
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    if matrix == "retention_matrix":
        axes.set(xlabel="From", ylabel="To")
    axes.set_title(MATRICES[matrix], fontsize=9)
    return axes
