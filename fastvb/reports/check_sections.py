"""The report's sections on what may be wrong: predictive checks, and sequences that stand out."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.reports import style
from fastvb.reports.dataset_panels import plot_check
from fastvb.reports.page import Page
from fastvb.reports.response_panel import choice_legend
from fastvb.reports.sequence_panels import plot_probability
from fastvb.reports.titles import SESSION_INDEX
from fastvb.results.averages import agreement
from fastvb.results.fits import Fits
from fastvb.results.predictive_checks import (
    LONGEST,
    REPLICATES,
    checked_sequences,
    predictive_checks,
    usual_range,
)
from fastvb.status import STATUS_MEANINGS, Status

_LISTED = 5  # sequences for each reason
_DRAWN = 6  # sequences in all
_MOST_LABELS = 6  # columns, which fit across the page
_MOSTLY_MISSED = 0.3  # a share of the trials
_FAR_FROM_PRIOR = 3.0  # prior sds


def add_predictive_checks(page: Page, fits: Fits) -> None:
    page.section("Predictive checks")
    index = checked_sequences(fits.contents)
    if not len(index):
        page.text(f"These need a fitted sequence of at most {LONGEST:,} trials.")
        return
    whose = "every sequence" if len(index) == len(fits) else f"{len(index):,} random sequences"
    opening = (
        f"{REPLICATES} datasets were simulated for {whose}. Along the fitted paths, they "
        "show whether the curves describe the choices. Afresh from the fitted parameters, they "
        "show whether the model would produce such learning by itself; without a drift, it has "
        "no reason to improve."
    )
    target = "correct"
    if not fits.contents.correct_known:
        target = "favourite"
        opening += " A sequence's favourite is its most frequent choice."
    page.text(opening)
    titles = ("along the fitted paths", "afresh from the parameters")
    figure, panels = style.new_panels(len(titles), panel=(4.2, 3.0))
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    results = predictive_checks(fits.contents, index)
    for axes, title, checks in zip(panels, titles, results, strict=True):
        plot_check(checks, target, axes)
        axes.set_title(title.capitalize(), fontsize=10)
        for name, values in checks.statistics.items():
            observed = values[0]
            if not np.isfinite(observed):
                continue
            lower, upper = usual_range(values[1:])
            mark = "" if lower <= observed <= upper else " *"
            rows[name]["share"] = name.format(target=target)
            rows[name]["observed"] = f"{observed:.3f}"
            rows[name][title] = f"{lower:.3f} to {upper:.3f}{mark}"
    page.figure(figure, "Points: the data. Bands: 95% of the simulated datasets.")
    page.table(list(rows.values()))
    page.text("* The data lie outside the range of 95% of the simulated datasets.")


def add_sequences_to_look_at(page: Page, fits: Fits) -> None:
    page.section("Sequences to look at")
    reasons = _reasons(fits)
    if not reasons:
        page.text("None stands out.")
        return
    sequences = list(reasons)
    summary = fits.summary(sequences)
    labels = summary.columns[1 : summary.columns.get_loc("trials")]
    labels = labels.drop(SESSION_INDEX, errors="ignore")[:_MOST_LABELS]
    table = summary.filter(["sequence", *labels, "trials", "outcome"])
    why = ["; ".join(each) for each in reasons.values()]
    table.insert(table.shape[1], "why", why, allow_duplicates=True)
    page.table(table)
    page.text("To draw any of them in full:")
    page.code(f"fastvb plot FITS.h5 --sequences {sequences[0]} -o FIGURE.png")
    if fits.contents.has_curves:
        _draw(page, fits, sequences[:_DRAWN])


def _draw(page: Page, fits: Fits, sequences: list[int]) -> None:
    figure, panels = style.new_panels(len(sequences), 3, panel=(3.6, 2.6))
    own_legends = bool(fits.model.stimuli)  # a sequence may lack some stimuli
    for sequence, axes in zip(sequences, panels, strict=True):
        plot_probability(fits, sequence, axes, legend=own_legends)
        axes.set_title(f"sequence {sequence}\n{axes.get_title()}".strip(), fontsize=9)
    if not own_legends:
        choice_legend(fits, panels[-1], **style.BESIDE)
    page.figure(figure, "The probabilities and their intervals, for the first of these.")


def _reasons(fits: Fits) -> dict[int, list[str]]:
    """The most extreme few sequences of each kind, and why each is listed."""
    reasons = defaultdict(list)
    for status in fits.status_counts():
        if status != Status.OK:
            for sequence in np.flatnonzero(fits.status == status)[:_LISTED].tolist():
                reasons[sequence].append(STATUS_MEANINGS[status])
    missed, typical = agreement(fits.contents)
    for sequence in _highest(-typical, above=-1):
        words = f"among the least predictable: P(choice) about {typical[sequence]:.2f}"
        reasons[sequence].append(words)
    for sequence in _highest(missed, above=_MOSTLY_MISSED):
        reasons[sequence].append(f"{missed[sequence]:.0%} of the trials were missed")
    shift = _largest_shift(fits)
    for sequence in _highest(shift, above=_FAR_FROM_PRIOR):
        reasons[sequence].append(f"a parameter is {shift[sequence]:.1f} sd from its prior mean")
    return reasons


def _highest(scores: NDArray[Any], above: float) -> list[int]:
    candidates = np.flatnonzero(scores > above)
    order = np.argsort(-scores[candidates], kind="stable")
    return candidates[order[:_LISTED]].tolist()


def _largest_shift(fits: Fits) -> NDArray[np.float64]:
    """How far each sequence's most surprising parameter lies from its prior mean, in prior sds."""
    largest = np.zeros(len(fits))
    for path in fits.contents.fields:
        if path.endswith("/shift"):
            shifts = np.abs(fits.arrays[path][:]).reshape(len(fits), -1)
            largest = np.fmax(largest, shifts.max(axis=1))
    return largest
