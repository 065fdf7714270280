"""The panels of the paper's figure. Each draws on the axes given, or new ones, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.errors import DataError
from fastvb.model.columns import is_stimulus
from fastvb.model.extensions import Stimuli
from fastvb.reports.naming import session_names, shortened
from fastvb.reports.style import GREY, LIGHT_GREY, colour, literal, marker
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcomes
from fastvb.results.selection import Sequences, chosen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 2000  # of a curve: more than any figure resolves
LEGEND_ROWS = 7
_MOST_MARKERS = 300  # responses drawn one by one; more become a rug
_MOST_BANDS = 6  # beyond this many choices, only the correct one gets a band


def plot_responses(fits: Fits, sequences: Sequences = 0, axes: "Axes | None" = None) -> "Axes":
    """A row of responses for each sequence, over the session's trials. Errors are hollow."""
    index, axes, count = chosen(fits, sequences), axes_or_new(axes), len(fits.choice_labels)
    total = int(np.diff(fits.offsets)[index].sum())
    crowded = total > _MOST_MARKERS
    for row, fit in enumerate(fits[each] for each in index):
        made, labels = fit.choices, fit.trial_labels
        trials = labels.session_trial if "session_trial" in labels else np.arange(len(made)) + 1
        for choice in range(MISSED, count):
            at = trials[made == choice]
            shade, shape = (GREY, "x") if choice == MISSED else (colour(choice), marker(choice))
            wrong = "correct" in fits.arrays and choice != fit.correct
            height = (
                row + 0.8 * ((choice if choice != MISSED else count) + 0.5) / (count + 1) - 0.35
            )
            axes.plot(
                at,
                np.full(len(at), height),
                linestyle="",
                marker="|" if crowded else shape,
                markersize=4.5,
                markeredgewidth=0.4 if crowded else 1.0,
                color=shade,
                markerfacecolor="none" if wrong else shade,
                alpha=min(max(MOST_POINTS / total, 0.02), 1.0),  # a dense rug shows its density
                rasterized=crowded,
            )
        if row:
            axes.axhline(row - 0.5, color=LIGHT_GREY, linewidth=0.8)
    names = [literal(each) for each in session_names(fits, index)[1]]
    axes.set_yticks(range(len(index)), names)
    axes.set_ylim(len(index) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    hollow = " (errors are hollow)" * ("correct" in fits.arrays and not crowded)
    trial_axis(axes, f"Trial in the session{hollow}")
    missed = any((fits[each].choices == MISSED).any() for each in index)
    choice_legend(fits, axes, missed, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def plot_state(fits: Fits, sequence: int = 0, axes: "Axes | None" = None) -> "Axes":
    """The smoothed state with its interval and the filtered state, or else each of a vector's."""
    fit, trials, rows = curves(fits, sequence)
    axes, names = axes_or_new(axes), fits.state_labels
    mean, lower, upper = (fit.state[each][rows] for each in ("mean", "lower", "upper"))
    if names:
        # A choice's own state takes that choice's colour, and no other state does.
        count, reference = len(fits.choice_labels), fits.model.reference
        looks = [n for n in range(count) if n != reference and not fits.model.stimuli]
        for state, look in enumerate([*looks, *range(count, count + len(names))][: len(names)]):
            if len(names) <= _MOST_BANDS:
                band(axes, trials, lower[:, state], upper[:, state], colour(look))
            name = literal(shortened(names[state]))
            axes.plot(trials, mean[:, state], label=name, **_line(look, trials))
        axes.legend(fontsize=7, frameon=False, ncols=-(-len(names) // 4))
    else:
        band(axes, trials, lower, upper, GREY)
        dot = "o" if len(trials) == 1 else ""
        axes.plot(trials, mean, color="black", marker=dot, label="smoothed")
        axes.plot(trials, fit.filtered_state.mean[rows], "--", color=GREY, lw=1, label="filtered")
        axes.legend(fontsize=8, frameon=False)
    if fits.model.days:
        days = fit.trial_labels[fits.model.days.column]
        for edge in np.flatnonzero(days[1:] != days[:-1])[:MOST_POINTS] + 1.5:
            axes.axvline(edge, color=LIGHT_GREY, linewidth=0.6, zorder=0)
    axes.set_ylabel("State")
    trial_axis(axes, "Trial")
    return axes


def _line(number: int, trials: Any) -> dict[str, Any]:
    every = max(1, len(trials) // 6)
    return {"color": colour(number), "marker": marker(number), "markersize": 4, "markevery": every}


def plot_probability(
    fits: Fits, sequence: int = 0, axes: "Axes | None" = None, legend: bool = True
) -> "Axes":
    """Each choice's probability with its interval; chance is dotted, the learning trial dashed.

    With a state for each stimulus, there is a curve for each stimulus's answer instead.
    """
    fit, trials, rows = curves(fits, sequence)
    axes, count, known = axes_or_new(axes), len(fits.choice_labels), "correct" in fits.arrays
    centre = fit.probability["median" if fits.settings.method == "em" else "mean"][rows]
    lower, upper = fit.probability.lower[rows], fit.probability.upper[rows]
    jagged = any(each.on == "choice" for each in fits.model.covariates)
    if stimuli := fits.model.stimuli:
        _answers(axes, fits, fit, stimuli)
    for choice in range(0 if stimuli else count):
        is_correct = known and choice == fit.correct
        if count <= _MOST_BANDS or is_correct:
            band(axes, trials, lower[:, choice], upper[:, choice], colour(choice))
        width = (2.2 if is_correct else 1.2) * (0.4 if jagged else 1)
        axes.plot(trials, centre[:, choice], linewidth=width, **_line(choice, trials))
    axes.axhline(fits.chance, color=GREY, linestyle=":", linewidth=1)
    if known:
        (words,) = outcomes(np.array([fit.learning_trial]), np.array([fit.status]))
        if words == LEARNED:
            axes.axvline(fit.learning_trial, color="black", linestyle="--", linewidth=1)
            words = f"learned at trial {fit.learning_trial:,}"
        answer = literal(shortened(fits.choice_labels[fit.correct]))
        axes.set_title(f"correct: {answer}; {words}", fontsize=9)
    axes.set(ylim=(-0.02, 1.02), ylabel="P(stimulus's answer)" if stimuli else "Probability")
    trial_axis(axes, "Trial")
    if legend and stimuli:
        axes.legend(fontsize=7, frameon=False)
    elif legend:
        choice_legend(fits, axes)
    return axes


def _answers(axes: "Axes", fits: Fits, fit: Any, stimuli: Stimuli) -> None:
    """A curve for each stimulus, over its own trials and in its state's colour."""
    shown, statistics = fit.trial_labels[stimuli.column], ("mean", "lower", "upper")
    for state, label in enumerate(stimuli.labels):
        rows = np.flatnonzero(is_stimulus(shown, label))
        if not len(rows := rows[:: 1 + len(rows) // MOST_POINTS]):
            continue
        answer = stimuli.answers[state] if stimuli.answers else fit.correct
        mean, lower, upper = (fit.probability[each][rows, answer] for each in statistics)
        look, name = len(fits.choice_labels) + state, fits.state_labels[state]
        if len(stimuli.labels) <= _MOST_BANDS:
            band(axes, rows + 1, lower, upper, colour(look))
        axes.plot(rows + 1, mean, label=literal(shortened(name)), **_line(look, rows))


def choice_legend(fits: Fits, axes: "Axes", missed: bool = False, **place: Any) -> None:
    from matplotlib.lines import Line2D

    names = [literal(shortened(each)) for each in fits.choice_labels]
    keys = [Line2D([], [], color=colour(n), marker=marker(n), ms=4) for n in range(len(names))]
    if missed:
        keys.append(Line2D([], [], color=GREY, marker="x", ms=4, linestyle=""))
        names.append("missed")
    columns = -(-len(names) // LEGEND_ROWS)
    options = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "ncols": columns}
    axes.legend(keys, names, title="Choice", **options, **place)


def axes_or_new(axes: "Axes | None") -> "Axes":
    if axes is not None:
        return axes
    from matplotlib import pyplot  # so that a notebook or `pyplot.show` displays it

    return pyplot.subplots(layout="constrained")[1]


def curves(fits: Fits, sequence: int) -> tuple[Any, Any, Any]:
    """One sequence's fit, and the numbers and rows of the trials to draw."""
    if "probability/mean" not in fits.arrays:
        raise DataError("These fits kept no curves to plot; fit again with --keep all.")
    index = chosen(fits, sequence)
    if len(index) > 1:
        raise DataError(f"A panel shows one sequence, not {len(index)}; fastvb.plot takes several.")
    length = int(fits.offsets[index[0] + 1] - fits.offsets[index[0]])
    rows = np.linspace(0, length - 1, min(length, MOST_POINTS)).round().astype(int)
    return fits[index[0]], rows + 1, rows


def band(axes: "Axes", trials: Any, lower: Any, upper: Any, shade: str) -> None:
    trials = trials if len(trials) > 1 else trials[0] + np.array([-0.1, 0.1])
    axes.fill_between(trials, lower, upper, color=shade, alpha=0.18, linewidth=0)


def trial_axis(axes: "Axes", name: str) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.set_xlabel(name)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
