"""A model spelt out: the row of every parameter, and the terms and states that they drive."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import ModelError
from fastvb.kernels.rows import (
    CHANGES_SIGN,
    DRIFT,
    INITIAL,
    IS_SLOPE,
    KEEPS_SIGN,
    NEW_DAY,
    ONE,
    ONES,
    PRECISION,
    RETENTION,
    SLOPES,
    UNKNOWN,
    ZERO,
)
from fastvb.model.extensions import HISTORY, MAX_STATES, Covariate, Signal, column_of
from fastvb.model.priors import Gamma, mean_and_sd
from fastvb.model.specification import Model

Term = tuple[int, int, int, int, int, int]  # see `kernels.terms`


@dataclass
class Structure:
    """priors: a (mean, sd, correlation, role) for each row of a parameter vector.
    rows, axes: each named parameter's rows, and the names of their axes.
    columns: what fills each column after ONES and NEW_DAY: a (column's name, its use).
    states: each state's name; `groups` lists those that are reported centred together.
    retention, mixing: the rows of the transition's entries, by (to, from), where not ZERO.
    own: each state's (drift row, log step row, initial mean, initial sd).
    """

    choices: int
    priors: list[tuple[float, float, float, int]] = field(default_factory=list)
    rows: dict[str, NDArray[np.intp]] = field(default_factory=dict)
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    columns: list[tuple[str, Any]] = field(default_factory=list)
    effects: list[Term] = field(default_factory=list)
    loadings: list[Term] = field(default_factory=list)
    signals: list[tuple[Signal, int, int]] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    groups: list[list[int]] = field(default_factory=list)
    retention: dict[tuple[int, int], int] = field(default_factory=dict)
    mixing: dict[tuple[int, int], int] = field(default_factory=dict)
    own: list[tuple[int, int, float, float]] = field(default_factory=list)

    @property
    def extras(self) -> int:
        return len(self.priors) - SLOPES - 2 * self.choices

    def parameter(self, prior: Any, role: int = KEEPS_SIGN, correlation: float = 0.0) -> int:
        """Append a row, and return it."""
        mean, sd = mean_and_sd(prior)
        self.priors.append((mean, sd, correlation, role if not self.loadings else KEEPS_SIGN))  # type: ignore[arg-type]
        return len(self.priors) - 1

    def name(self, name: str, rows: Any, *axes: str) -> None:
        if name in self.rows:
            raise ModelError(f"Two parameters would be called {name!r}; rename one.")
        self.rows[name], self.axes[name] = np.array(rows), axes

    def column(self, name: str, use: Any = None) -> int:
        if (name, use) not in self.columns:
            self.columns.append((name, use))
        return NEW_DAY + 1 + self.columns.index((name, use))

    def state(self, name: str, retention: int, drift: int, step: int, initial: Any) -> int:
        index = len(self.states)
        self.states.append(name)
        self.retention[index, index], self.mixing[index, index] = retention, ONE
        self.own.append((drift, step, *mean_and_sd(initial)))  # type: ignore[arg-type]
        return index


def _term(
    target: int, source: int, column: int = ONES, history: tuple[int, int] | None = None
) -> Term:
    return (target, source, column, history is not None, *(history or (UNKNOWN, False)))


@lru_cache(maxsize=64)
def structure_of(model: Model) -> Structure:
    if model.choices is None:
        raise ModelError("The model does not say how many choices there are; set choices.")
    built = Structure(model.choices)
    _add_states(built, model)
    _add_core(built, model)
    if model.coupling:
        _add_coupling(built, model)
    if model.days:
        built.name("day_log_ratio", row := built.parameter(model.days.log_ratio))
        built.effects.append(_term(PRECISION, row, NEW_DAY))
    for covariate in model.covariates:
        _add_covariate(built, model, covariate)
    for signal in model.signals:
        built.name(f"{signal.name}_slope", row := built.parameter(signal.slope, CHANGES_SIGN))
        built.name(f"{signal.name}_intercept", built.parameter(signal.intercept))
        if signal.kind == "poisson":
            built.parameter(0.0)
        else:
            built.name(f"{signal.name}_log_spread", built.parameter(signal.log_spread))
        built.signals.append((signal, row, built.column(signal.name, signal)))
    if len(built.states) > MAX_STATES:
        raise ModelError(f"This model has {len(built.states)} states; the limit is {MAX_STATES}.")
    return built


def _free_choices(model: Model) -> list[int]:
    return [choice for choice in range(model.choices or 0) if choice != model.reference]


def _add_states(built: Structure, model: Model) -> None:
    own = (RETENTION, DRIFT, ZERO, model.initial)
    if model.stimuli:
        answers = model.stimuli.answers or [UNKNOWN] * len(model.stimuli.labels)
        for label, answer in zip(model.stimuli.labels, answers, strict=True):
            column = built.column(model.stimuli.column, label)
            built.loadings.append(_term(answer, built.state(f"stimulus {label}", *own), column))
    elif model.states == "per_choice":
        for choice in _free_choices(model):
            built.loadings.append(_term(choice, built.state(f"choice {choice}", *own)))
        if model.reference is None:
            built.groups.append(list(range(built.choices)))
    else:
        built.state("state", *own)


def _add_core(built: Structure, model: Model) -> None:
    if isinstance(prior := model.precision, Gamma):
        # The sd of the log only sets scales, so the trigamma's first terms are enough.
        log_sd = math.sqrt(1 / prior.shape**2 + 1 / (prior.shape + 0.5))
        built.priors.append((math.log(prior.shape / prior.rate), log_sd, prior.shape, KEEPS_SIGN))
    else:
        built.parameter(math.log(prior))
    built.parameter(model.initial, CHANGES_SIGN)
    built.parameter(model.retention)
    built.parameter(model.drift, CHANGES_SIGN, model.transition_correlation)
    values = (*mean_and_sd(model.slope), *mean_and_sd(model.intercept), model.choice_correlation)  # type: ignore[arg-type]
    by_choice = np.column_stack([np.broadcast_to(each, built.choices) for each in values])
    by_choice *= np.isin(np.arange(built.choices), _free_choices(model))[:, None]
    for slope, slope_sd, intercept, intercept_sd, correlation in by_choice:
        built.priors.append((slope, slope_sd, 0.0, KEEPS_SIGN if built.loadings else IS_SLOPE))
        built.priors.append((intercept, intercept_sd, correlation, KEEPS_SIGN))
    slopes = SLOPES + 2 * np.arange(built.choices)
    built.name("precision", PRECISION)
    if not model.coupling:
        built.name("retention", RETENTION)
    built.name("drift", DRIFT)
    if not built.loadings:
        built.name("initial", INITIAL)
        built.name("slope", slopes, "choice")
    built.name("intercept", slopes + 1, "choice")


def _add_coupling(built: Structure, model: Model) -> None:
    assert model.coupling is not None
    size = len(built.states)
    retention, mixing = np.zeros((2, size, size), int)
    zero = built.parameter(0.0)
    for i, j in np.ndindex(size, size):
        prior = model.coupling.own if i == j else model.coupling.between
        built.retention[i, j] = retention[i, j] = built.parameter(prior)
        if j < i:
            built.mixing[i, j] = built.mixing[j, i] = built.parameter(model.coupling.noise)
        mixing[i, j] = mixing[j, i] = built.mixing[i, j] if j < i else zero
    built.name("retention_matrix", retention, "to", "from")
    built.name("noise_matrix", mixing, "to", "from")


def _add_covariate(built: Structure, model: Model, covariate: Covariate) -> None:
    name, source = covariate.name, column_of(covariate)
    column, lagged = ONES if source is None else built.column(source), name in HISTORY
    if_correct = name == "previous_reward" and source is None
    if covariate.on == "state":
        built.name(f"push_{name}", row := built.parameter(covariate.weight, CHANGES_SIGN))
        built.effects.append(_term(DRIFT, row, column, (UNKNOWN, if_correct) if lagged else None))
        return
    # A history term has one weight, whichever choice it favours; any other has one for each choice.
    choices = range(built.choices) if lagged else _free_choices(model)
    if covariate.drifts:
        built.name(f"log_step_{name}", step := built.parameter(covariate.log_step))
        names = [name] if lagged else [f"{name} on choice {choice}" for choice in choices]
        sources = [built.state(each, ONE, ZERO, step, covariate.weight) for each in names]
        if len(sources) == built.choices:
            built.groups.append(sources)
    elif lagged:
        sources = [built.parameter(covariate.weight)]
        built.name(f"weight_{name}", sources[0])
    else:
        rows = [
            built.parameter(covariate.weight if c in choices else 0.0) for c in range(built.choices)
        ]
        built.name(f"weight_{name}", rows, "choice")
        sources = [rows[choice] for choice in choices]
    for choice, row in zip(choices, sources * len(choices) if lagged else sources, strict=True):
        history = (choice, if_correct) if lagged else None
        if covariate.drifts:
            built.loadings.append(_term(choice, row, column, history))
        else:
            built.effects.append(_term(SLOPES + 2 * choice + 1, row, column, history))
