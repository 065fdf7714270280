"""One sequence's curves. Each panel draws on the axes given, or on new ones, and returns them."""

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.model.columns import is_stimulus
from fastvb.model.extensions import Stimuli
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.reports import style
from fastvb.reports.fonts import with_fallbacks
from fastvb.reports.response_panel import choice_legend
from fastvb.reports.titles import shortened
from fastvb.results.fit_view import Fit
from fastvb.results.fits import Fits
from fastvb.results.learning import LEARNED, outcomes
from fastvb.results.selection import Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 2000  # of a curve: more than any figure resolves
_MOST_BANDS = 6  # more would hide each other
_MARKERS_A_CURVE = 6
_SIGNAL_DRAWS = 200
_ESTIMATES = ("mean", "lower", "upper")


class _Shown(NamedTuple):
    """One sequence's fit, and the rows of it to draw."""

    fit: Fit
    rows: Indices

    @property
    def trials(self) -> Indices:
        return self.rows + 1

    def curve(self, path: str) -> Any:
        return self.fit[path][self.rows]


def _shown(fits: Fits, sequence: int) -> _Shown:
    if not fits.contents.has_curves:
        raise DataError("These fits kept no curves to plot; fit again with --keep all.")
    index = fits.contents.chosen(sequence)
    if len(index) > 1:
        raise DataError(f"A panel shows one sequence, not {len(index)}; fastvb.plot takes several.")
    length = int(fits.contents.lengths(index)[0])
    rows = np.linspace(0, length - 1, min(length, MOST_POINTS)).round().astype(int)
    return _Shown(fits[index[0]], rows)


@with_fallbacks
def plot_state(fits: Fits, sequence: int = 0, axes: "Axes | None" = None) -> "Axes":
    """The smoothed state with its interval and the filtered state, or else each of a vector's."""
    shown = _shown(fits, sequence)
    axes = style.axes_or_new(axes)
    if fits.state_labels:
        _draw_components(axes, fits, shown)
    else:
        _draw_smoothed_and_filtered(axes, shown)
    if fits.model.days:
        days = shown.fit.trial_labels[fits.model.days.column]
        last_trials = np.flatnonzero(days[1:] != days[:-1]) + 1
        for trial in last_trials[:MOST_POINTS]:
            axes.axvline(trial + 0.5, color=style.LIGHT_GREY, linewidth=0.6, zorder=0)
    axes.set_ylabel("State")
    style.trial_axis(axes, "Trial")
    return axes


def _draw_smoothed_and_filtered(axes: "Axes", shown: _Shown) -> None:
    trials = shown.trials
    mean, lower, upper = (shown.curve(f"state/{each}") for each in _ESTIMATES)
    style.band(axes, trials, lower, upper, style.GREY)
    axes.plot(trials, mean, color="black", marker="o" if len(trials) == 1 else "", label="smoothed")
    filtered = shown.curve("filtered_state/mean")
    axes.plot(trials, filtered, "--", color=style.GREY, lw=1, label="filtered")
    axes.legend(fontsize=8, frameon=False)


def _draw_components(axes: "Axes", fits: Fits, shown: _Shown) -> None:
    names = fits.state_labels
    mean, lower, upper = (shown.curve(f"state/{each}") for each in _ESTIMATES)
    for state, (name, look) in enumerate(zip(names, _state_looks(fits), strict=True)):
        if len(names) <= _MOST_BANDS:
            style.band(axes, shown.trials, lower[:, state], upper[:, state], style.colour(look))
        label = style.literal(shortened(name))
        axes.plot(shown.trials, mean[:, state], label=label, **_line(look, shown.trials))
    axes.legend(fontsize=7, frameon=False, ncols=math.ceil(len(names) / 4))


def _state_looks(fits: Fits) -> list[int]:
    """Each state's colour and marker. A choice's own state takes that choice's; no other does."""
    of_choice = {f"choice {label}": number for number, label in enumerate(fits.choice_labels)}
    spare = itertools.count(len(of_choice))
    return [of_choice[name] if name in of_choice else next(spare) for name in fits.state_labels]


def _line(look: int, trials: Indices) -> dict[str, Any]:
    return {
        "color": style.colour(look),
        "marker": style.marker(look),
        "markersize": 4,
        "markevery": max(1, len(trials) // _MARKERS_A_CURVE),
    }


@with_fallbacks
def plot_probability(
    fits: Fits, sequence: int = 0, axes: "Axes | None" = None, legend: bool = True
) -> "Axes":
    """Each choice's probability with its interval; chance is dotted, the learning trial dashed.

    With a state for each stimulus, there is a curve for each stimulus's answer instead.
    """
    shown = _shown(fits, sequence)
    axes = style.axes_or_new(axes)
    if fits.model.stimuli:
        _draw_answers(axes, fits, shown.fit, fits.model.stimuli, legend)
    else:
        _draw_choices(axes, fits, shown, legend)
    style.reference_line(axes, fits.chance)
    if fits.contents.correct_known:
        _mark_outcome(axes, fits, shown.fit)
    axes.set_ylim(style.PROBABILITY_LIMITS)
    style.trial_axis(axes, "Trial")
    return axes


def _draw_choices(axes: "Axes", fits: Fits, shown: _Shown, legend: bool) -> None:
    statistic = "median" if "probability/median" in fits.arrays else "mean"
    centre, lower, upper = (
        shown.curve(f"probability/{each}") for each in (statistic, "lower", "upper")
    )
    count = len(fits.choice_labels)
    is_jagged = any(each.on == "choice" for each in fits.model.covariates)
    for choice in range(count):
        is_correct = fits.contents.correct_known and choice == shown.fit.correct
        if count <= _MOST_BANDS or is_correct:
            style.band(axes, shown.trials, lower[:, choice], upper[:, choice], style.colour(choice))
        width = 2.2 if is_correct else 1.2
        if is_jagged:
            width *= 0.4
        axes.plot(shown.trials, centre[:, choice], linewidth=width, **_line(choice, shown.trials))
    axes.set_ylabel("Probability")
    if legend:
        choice_legend(fits, axes)


def _draw_answers(axes: "Axes", fits: Fits, fit: Fit, stimuli: Stimuli, legend: bool) -> None:
    """A curve for each stimulus, over its own trials and in its state's colour."""
    presented = fit.trial_labels[stimuli.column]
    looks = _state_looks(fits)
    for state, stimulus in enumerate(stimuli.labels):
        rows = np.flatnonzero(is_stimulus(presented, stimulus))
        if not len(rows):
            continue
        shown = _Shown(fit, rows[:: 1 + len(rows) // MOST_POINTS])
        answer = stimuli.answers[state] if stimuli.answers else fit.correct
        mean, lower, upper = (shown.curve(f"probability/{each}")[:, answer] for each in _ESTIMATES)
        if len(stimuli.labels) <= _MOST_BANDS:
            style.band(axes, shown.trials, lower, upper, style.colour(looks[state]))
        label = style.literal(shortened(fits.state_labels[state]))
        axes.plot(shown.trials, mean, label=label, **_line(looks[state], shown.trials))
    axes.set_ylabel("P(stimulus's answer)")
    if legend:
        axes.legend(fontsize=7, frameon=False)


def _mark_outcome(axes: "Axes", fits: Fits, fit: Fit) -> None:
    (words,) = outcomes(np.array([fit.learning_trial]), np.array([fit.status]))
    if words == LEARNED:
        axes.axvline(fit.learning_trial, color="black", linestyle="--", linewidth=1)
        words = f"learned at trial {fit.learning_trial:,}"
    answer = style.literal(shortened(fits.choice_labels[fit.correct]))
    axes.set_title(f"correct: {answer}; {words}", fontsize=9)


@with_fallbacks
def plot_signal(
    fits: Fits, sequence: int = 0, axes: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """A signal's values, and its fitted mean (a log-normal's median) with that curve's interval.

    `name` is the first signal's if left out. The deadline is dotted.
    """
    signals = {each.name: each for each in fits.model.signals}
    if not signals:
        raise DataError("The model has no signals to plot; add one to it, and fit again.")
    name = name or next(iter(signals))
    if name not in signals:
        raise DataError(f"The model has no signal {name!r}. {suggest(name, signals)}")
    deadline = signals[name].deadline
    shown = _shown(fits, sequence)
    axes = style.axes_or_new(axes)
    drawn = fits.sample(_SIGNAL_DRAWS, sequence).arrays
    level = drawn[f"{name}_slope"] * drawn["state"][shown.rows] + drawn[f"{name}_intercept"]
    tail = (1 - fits.settings.level) / 2
    typical_value = SIGNAL_KINDS[signals[name].kind].typical_value
    lower, middle, upper = typical_value(np.quantile(level, [tail, 0.5, 1 - tail], axis=1))
    values = np.minimum(shown.curve(f"trial_labels/{name}"), deadline or np.inf)
    axes.plot(shown.trials, values, ".", color=style.GREY, markersize=3, alpha=0.6)
    style.band(axes, shown.trials, lower, upper, style.colour(0))
    axes.plot(shown.trials, middle, color=style.colour(0))
    if deadline:
        style.reference_line(axes, deadline)
    # Where every time is censored, the band's top says only that the prior is wide.
    largest = np.nanmax(values, initial=0)
    if largest > 0:
        axes.set_ylim(-0.05 * largest, min(axes.get_ylim()[1], 1.5 * largest))
    axes.set_ylabel(style.literal(shortened(name)))
    style.trial_axis(axes, "Trial")
    return axes
