"""The report's sections on the data, their learning curves, and differences between them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastvb.errors import FastvbError
from fastvb.io.tables import describe
from fastvb.model.parameters import parameters_of
from fastvb.model.specification import Model
from fastvb.reports import style
from fastvb.reports.dataset_panels import average_figure, plot_contrast, plot_learning_trials
from fastvb.reports.page import Page
from fastvb.reports.sequence_panels import plot_signal, plot_state
from fastvb.reports.titles import SESSION_INDEX
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcome_counts, outcomes
from fastvb.results.predictive_checks import checked_sequences
from fastvb.status import STATUS_MEANINGS, Status

_EXAMPLES = 3  # sequences whose states are drawn


def add_what_was_read(page: Page, fits: Fits) -> None:
    page.section("What was read")
    contents = fits.contents
    names = contents.label_paths()
    data = contents.source.piece(0, len(fits))
    if SESSION_INDEX in names:
        data = replace(data, labels={SESSION_INDEX: contents.label(SESSION_INDEX)})
    page.bullets(describe(data).splitlines())
    if names:
        page.text(f"Labels: {', '.join(names)}.")
    flagged = fits.status_counts()
    flagged.pop(Status.OK, None)
    for status, count in flagged.items():
        page.warning(f"{count:,} flagged as {status.name.lower()}: {STATUS_MEANINGS[status]}.")
    if not flagged:
        page.text("No fit is flagged.")


def add_average_curves(page: Page, fits: Fits, by: str | None) -> None:
    page.section("Average curves")
    if not fits.contents.has_curves:
        page.warning("The fitted curves were not kept; to see them, fit again with --keep all.")
    page.figure(
        average_figure(fits, by),
        "Lines: the mean of the fitted curves. Points: the share observed. Dotted: chance. Missed "
        "trials are left out, and later trials come only from the longer sequences.",
    )


def add_learning_trials(page: Page, fits: Fits, by: str | None) -> None:
    import pandas as pd

    page.section("Learning trials")
    occurring = list(outcome_counts(fits.contents))
    if not occurring:
        page.text("These need the correct choice: fit with --correct, or --chance for 0/1 scores.")
        return
    page.text(
        "The learning trial is the first from which performance stays above chance with 95% "
        "certainty. “Never learned” means that this certainty is missing at the last response, "
        "which is common in short sequences. The curves use every trial, so a lucky first guess "
        "that is followed by correct choices counts as “knew from the start”."
    )
    trials = fits.learning_trial
    sequences = pd.DataFrame({"trial": trials, "outcome": outcomes(trials, fits.status)})
    groups = {"all": sequences}
    if by is not None:
        for level, own in sequences.groupby(fits.contents.label(by), dropna=False):
            groups[f"{by} {level}"] = own
    page.table([_outcome_row(name, own, occurring) for name, own in groups.items()])
    if LEARNED in occurring:
        figure, axes = style.wide_figure(2.6)
        plot_learning_trials(fits, axes)
        page.figure(figure, "When learning became certain, in the sequences that learned.")


def _outcome_row(name: str, sequences: Any, occurring: list[str]) -> dict[str, str]:
    row = {"": name, "sequences": f"{len(sequences):,}"}
    for outcome in occurring:
        count = np.count_nonzero(sequences["outcome"] == outcome)
        row[outcome] = f"{count:,} ({count / len(sequences):.0%})"
    learned = sequences["trial"][sequences["outcome"] == LEARNED]
    row["median trial, where learned"] = f"{learned.median():,g}" if len(learned) else ""
    return row


def add_contrasts(
    page: Page, fits: Fits, by: str | None, subject: str | None, baseline: str | None
) -> None:
    """A contrast that was not asked for by its own options gives way to a note."""
    if by is None:
        return
    page.section("Group differences")
    try:
        contrast = fits.contrast(by, subject, baseline)
    except FastvbError as error:
        if subject is not None or baseline is not None:
            raise
        page.text(f"None are shown. {error}")
        return
    page.text(
        f"The unit is the {contrast.subject}, and differences are paired where the same ones have "
        f"both values of {contrast.by}. Each interval holds {100 * fits.settings.level:g}% by "
        "itself, with no correction for their number."
    )
    figure, axes = style.wide_figure(3.2)
    plot_contrast(contrast, axes)
    page.figure(figure, "The difference between the learning curves, with its interval.")
    page.table(contrast.table.rename(columns=lambda name: name.replace("_", " ")))
    page.text(
        "Accuracy is the mean P(correct) over the trials that everyone reached. The crossing trial "
        "is the first from which it stays above chance. They and the curve come from each "
        f"{contrast.subject}'s own fit, with sequences cut to lengths that match across levels. "
        "Any other rows compare the means of a population learned at each level: the logit drift "
        "is the expected first step in the log odds of the correct choice, and the logit step the "
        "sd of a step. A population that did not settle leaves their intervals blank."
    )


def add_states(page: Page, fits: Fits) -> None:
    """Shown if the fit has other parameters than the default model, whose state says no more
    than its probabilities do."""
    usual = parameters_of(Model(choices=fits.model.choices))
    if parameters_of(fits.model).keys() == usual.keys() or not fits.contents.has_curves:
        return
    index = checked_sequences(fits.contents)[:_EXAMPLES]
    if not len(index):
        return
    signals = fits.model.signals
    page.section("States and signals" if signals else "States")
    width = max(3.6, style.WIDE_INCHES / len(index))
    figure, grid = style.new_figure(1 + len(signals), len(index), (width, 2.4))
    for sequence, (top, *others) in zip(index, grid.T, strict=True):
        plot_state(fits, sequence, top)
        top.set_title(f"sequence {sequence}", fontsize=9)
        for signal, axes in zip(signals, others, strict=True):
            plot_signal(fits, sequence, axes, signal.name)
    caption = "Examples; `fastvb plot` draws any sequence."
    if fits.model.days:
        caption += " Grey lines part the days."
    if signals:
        caption += " A signal's line is its fitted mean, or a log-normal's median."
    page.figure(figure, caption)
