"""One HTML page about a fitted dataset. Each section is a function of the page and the fits."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastvb.errors import ModelError
from fastvb.fields import quantities_of
from fastvb.io.outputs import PathLike, checked_output
from fastvb.io.tables import describe
from fastvb.reports.cohort_sections import add_contrasts, add_populations
from fastvb.reports.dataset_panels import plot_average, plot_check, plot_learning_trials
from fastvb.reports.methods import methods_paragraph
from fastvb.reports.page import Page, is_page
from fastvb.reports.panels import choice_legend, plot_probability
from fastvb.reports.richer_sections import add_coupling, add_states
from fastvb.reports.style import new_figure, new_panels
from fastvb.results import checks
from fastvb.results.averages import agreement
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcome_counts, outcomes
from fastvb.results.selection import columns_in, label
from fastvb.status import STATUS_MEANINGS, Status

_LISTED, _DRAWN, _LABELS = 5, 6, 6
_MOSTLY_MISSED, _FAR_FROM_PRIOR = 0.3, 3.0


def report(
    fits: Fits,
    output: PathLike,
    *,
    by: str | None = None,
    subject: str | None = None,
    baseline: Any = None,
    title: str | None = None,
) -> None:
    """Write the page. `by` names a label that splits the average curve and the learning trials.

    Its values are contrasted as by `Fits.contrast`, which takes `subject` and `baseline`.
    """
    if by is None and (subject is not None or baseline is not None):
        raise ModelError("A subject or a baseline belongs to a contrast; name its label with --by.")
    checked_output(output, fits._source.paths, is_page)
    page = Page(title or "Learning curves")
    _what_was_read(page, fits)
    _average_curves(page, fits, by)
    _learning_trials(page, fits, by)
    add_contrasts(page, fits, by, subject, baseline)
    add_populations(page, fits)
    _parameters(page, fits)
    add_states(page, fits)
    add_coupling(page, fits)
    _predictive_checks(page, fits)
    _to_look_at(page, fits)
    page.section("Methods")
    page.text(methods_paragraph(fits))
    page.save(output, fits._source.paths)


def _table(page: Page, rows: Any) -> None:
    import pandas as pd

    page.table(pd.DataFrame(rows))


def _what_was_read(page: Page, fits: Fits) -> None:
    page.section("What was read")
    names = columns_in(fits, "labels")
    sessions = {name: label(fits, name) for name in names if name == "session_index"}
    page.bullets(describe(replace(fits._source.piece(0, len(fits)), labels=sessions)).splitlines())
    if names:
        page.text(f"Labels: {', '.join(names)}.")
    flagged = {status: count for status, count in fits.status_counts().items() if status}
    for status, count in flagged.items():
        page.warning(f"{count:,} flagged as {status.name.lower()}: {STATUS_MEANINGS[status]}.")
    if not flagged:
        page.text("No fit is flagged.")


def _average_curves(page: Page, fits: Fits, by: str | None) -> None:
    page.section("Average curves")
    if "probability/mean" not in fits.arrays:
        page.warning("The fitted curves were not kept; to see them, fit again with --keep all.")
    figure, grid = new_figure(panel=(7.5, 3.4))
    plot_average(fits, by, grid[0, 0])
    page.figure(
        figure,
        "Lines: the mean of the fitted curves. Points: the share observed. Dotted: chance. Missed "
        "trials are left out, and later trials come only from the longer sequences.",
    )


def _learning_trials(page: Page, fits: Fits, by: str | None) -> None:
    page.section("Learning trials")
    if not (counts := outcome_counts(fits)):
        page.text("These need the correct choice: fit with --correct, or --chance for 0/1 scores.")
        return
    page.text(
        "The learning trial is the first from which performance stays above chance with 95% "
        "certainty. “Never learned” means that this certainty is missing at the last response, "
        "which is common in short sequences. The curves use every trial, so a lucky first guess "
        "that is followed by correct choices counts as “knew from the start”."
    )
    trials = fits.learning_trial
    words, groups = outcomes(trials, fits.status), {"all": np.ones(len(fits), bool)}
    if by is not None:
        values = label(fits, by)
        levels, codes = np.unique(values, return_inverse=True)
        groups |= {f"{by} {level}": codes == code for code, level in enumerate(levels)}
    rows = []
    for name, within in groups.items():
        learned = trials[within & (words == LEARNED)]
        row = {"": name, "sequences": f"{within.sum():,}"}
        for outcome in counts:
            count = np.count_nonzero(words[within] == outcome)
            row[outcome] = f"{count:,} ({count / within.sum():.0%})"
        median = f"{np.median(learned):,g}" if len(learned) else ""
        rows.append(row | {"median trial, where learned": median})
    _table(page, rows)
    if LEARNED in counts:
        figure, grid = new_figure(panel=(7.5, 2.6))
        plot_learning_trials(fits, grid[0, 0])
        page.figure(figure, "When learning became certain, in the sequences that learned.")


def _listed_parameters(fits: Fits) -> Iterator[tuple[str, str, Any]]:
    """Each row's title, its quantity and its part of that: single values, and choices' weights."""
    for name, field in quantities_of(fits.model).items():
        if not field.axes:
            yield name, name, np.s_[:]
        elif name.startswith("weight_"):
            for number, choice in enumerate(fits.choice_labels):
                yield f"{name} on choice {choice}", name, np.s_[:, number]


def _parameters(page: Page, fits: Fits) -> None:
    rows = []
    for title, name, at in _listed_parameters(fits):
        means = fits.arrays[f"{name}/mean"][at] if f"{name}/mean" in fits.arrays else np.empty(0)
        usable = np.isfinite(means)
        fixed = f"{name}/sd" in fits.arrays and not fits.arrays[f"{name}/sd"][at][usable].any()
        if fixed or not usable.any():
            continue
        quartiles = np.quantile(means[usable], [0.25, 0.5, 0.75])
        row = {"": title, **dict(zip(("25%", "median", "75%"), quartiles, strict=True))}
        if (path := f"{name}/contraction") in fits.arrays:
            row["median contraction"] = np.median(fits.arrays[path][at][usable])
        rows.append(row)
    if rows:
        page.section("Parameters")
        page.text("Quartiles of the sequences' estimates.")
        _table(page, rows)
        if "median contraction" in rows[0]:
            page.text(
                "Contraction is the share of the prior's variance that the data removed: near 0, "
                "an estimate mostly repeats its prior."
            )


def _predictive_checks(page: Page, fits: Fits) -> None:
    page.section("Predictive checks")
    if not len(index := checks.checked_sequences(fits)):
        page.text(f"These need a fitted sequence of at most {checks.LONGEST:,} trials.")
        return
    name = "correct" if "correct" in fits.arrays else "favourite"
    whose = "every sequence" if len(index) == len(fits) else f"{len(index):,} random sequences"
    page.text(
        f"{checks.REPLICATES} datasets were simulated for {whose}. Along the fitted paths, they "
        "show whether the curves describe the choices. Afresh from the fitted parameters, they "
        "show whether the model would produce such learning by itself; without a drift, it has "
        "no reason to improve."
        + " A sequence's favourite is its most frequent choice."
        * (name == "favourite")
    )
    titles = "along the fitted paths", "afresh from the parameters"
    results = dict(zip(titles, checks.predictive_checks(fits, index), strict=True))
    figure, panels = new_panels(2, panel=(4.2, 3.0))
    rows: dict[str, dict[str, Any]] = {}
    for axes, (title, result) in zip(panels, results.items(), strict=True):
        plot_check(result, name, axes).set_title(title.capitalize(), fontsize=10)
        for key, values in result.statistics.items():
            if np.isfinite(values[0]):
                lower, upper = np.quantile(values[1:], [0.025, 0.975])
                mark = "" if lower <= values[0] <= upper else " *"
                row = {"share": key.format(target=name), "observed": f"{values[0]:.3f}"}
                rows.setdefault(key, row)[title] = f"{lower:.3f} to {upper:.3f}{mark}"
    page.figure(figure, "Points: the data. Bands: 95% of the simulated datasets.")
    _table(page, list(rows.values()))
    page.text("* The data lie outside the range of 95% of the simulated datasets.")


def _to_look_at(page: Page, fits: Fits) -> None:
    page.section("Sequences to look at")
    if not (reasons := _reasons(fits)):
        page.text("None stands out.")
        return
    table = fits.summary(list(reasons))
    labels = list(table)[1 : list(table).index("trials")]
    labels = [name for name in labels if name != "session_index"][:_LABELS]
    table = table[["sequence", *labels, "trials", *["outcome"] * ("outcome" in table)]]
    table.insert(table.shape[1], "why", list(reasons.values()), allow_duplicates=True)
    page.table(table)
    page.text("To draw any of them in full:")
    page.code(f"fastvb plot FITS.h5 --sequences {next(iter(reasons))} -o FIGURE.png")
    if "probability/mean" in fits.arrays:
        drawn = list(reasons)[:_DRAWN]
        figure, panels = new_panels(len(drawn), 3, panel=(3.6, 2.6))
        for sequence, axes in zip(drawn, panels, strict=True):
            plot_probability(fits, sequence, axes, legend=bool(fits.model.stimuli))
            axes.set_title(f"sequence {sequence}\n{axes.get_title()}".strip(), fontsize=9)
        if not fits.model.stimuli:
            choice_legend(fits, panels[-1], loc="upper left", bbox_to_anchor=(1, 1))
        page.figure(figure, "The probabilities and their intervals, for the first of these.")


def _reasons(fits: Fits) -> dict[int, str]:
    """The most extreme few sequences of each kind."""
    reasons: dict[int, str] = {}

    def note(scores: Any, least: float, words: Any) -> None:
        candidates = np.flatnonzero(scores > least)
        for index in candidates[np.argsort(-scores[candidates], kind="stable")[:_LISTED]].tolist():
            reasons[index] = "; ".join(filter(None, (reasons.get(index), words(index))))

    status, (missed, typical) = fits.status, agreement(fits)
    for code in filter(None, fits.status_counts()):
        note(1.0 * (status == code), 0, lambda i: STATUS_MEANINGS[Status(status[i])])
    note(-typical, -1, lambda i: f"among the least predictable: P(choice) about {typical[i]:.2f}")
    note(missed, _MOSTLY_MISSED, lambda i: f"{missed[i]:.0%} of the trials were missed")
    paths = [path for path in fits._fields if path.endswith("/shift")]
    shift = np.zeros(len(fits))
    for path in paths:
        shift = np.fmax(shift, np.abs(fits.arrays[path][:]).reshape(len(fits), -1).max(axis=1))
    note(shift, _FAR_FROM_PRIOR, lambda i: f"a parameter is {shift[i]:.1f} sd from its prior mean")
    return reasons
