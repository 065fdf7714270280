"""The report's sections on vector states, signals and coupling."""

import numpy as np

from fastvb.reports.page import Page
from fastvb.reports.panels import plot_state
from fastvb.reports.richer_panels import MATRICES, plot_coupling, plot_signal
from fastvb.reports.style import new_figure
from fastvb.results.checks import checked_sequences
from fastvb.results.fits import Fits

_DRAWN = 3


def add_states(page: Page, fits: Fits) -> None:
    if fits.model.is_plain or "state/mean" not in fits.arrays:
        return
    if not len(index := checked_sequences(fits)[:_DRAWN]):
        return
    signals = fits.model.signals
    page.section("States and signals" if signals else "States")
    figure, grid = new_figure(1 + len(signals), len(index), (max(3.6, 7.5 / len(index)), 2.4))
    for sequence, (state, *others) in zip(index, grid.T, strict=True):
        plot_state(fits, sequence, state).set_title(f"sequence {sequence}", fontsize=9)
        for signal, axes in zip(signals, others, strict=True):
            plot_signal(fits, sequence, axes, signal.name)
    page.figure(
        figure,
        "Examples; `fastvb plot` draws any sequence."
        + " Grey lines part the days." * bool(fits.model.days)
        + " A signal's line is its fitted mean, or a log-normal's median." * bool(signals),
    )


def add_coupling(page: Page, fits: Fits) -> None:
    if not fits.model.coupling:
        return
    page.section("Coupling")
    figure, grid = new_figure(1, len(MATRICES), (4.2, 3.6))
    for matrix, axes in zip(MATRICES, grid[0], strict=True):
        plot_coupling(fits, None, axes, matrix)
    whose = " A star marks an interval that excludes 0."
    if len(fits) > 1:
        whose = f" They are averaged over {np.isfinite(fits.log_evidence).sum():,} sequences."
    page.figure(
        figure,
        "Posterior means. Retention is the share of the column's state that is carried into the "
        f"row's on the next trial.{whose}",
    )
