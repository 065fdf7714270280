"""A model spelt out: its states, and the terms through which the columns act on each trial."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from fastvb.errors import ModelError
from fastvb.model.extensions import HISTORY, MAX_STATES, Covariate, column_of
from fastvb.model.parameters import Entry, covariate_parameter
from fastvb.model.specification import Model, choices_of, free_choices, is_vector


class ColumnUse(NamedTuple):
    """Numbers, one a trial, read from a column. `detail` is a stimulus's label, or a Signal."""

    column: str
    use: Literal["day", "covariate", "stimulus", "signal"]
    detail: Any = None


class Value(NamedTuple):
    """What a term multiplies on each trial: a reading, or else 1.

    A `lagged` value is that of the trial before, if its choice was `after_choice` (any, if None)
    and, with `if_correct`, was correct. It is 0 on a day's first trial and after a miss.
    """

    reading: ColumnUse | None = None
    lagged: bool = False
    after_choice: int | None = None
    if_correct: bool = False


class Effect(NamedTuple):
    """Adds source × value to a parameter. For the precision, it adds to the log of the step sd."""

    target: Entry
    source: Entry
    value: Value


class Loading(NamedTuple):
    """Adds state × value to a choice's logit; None is the correct choice."""

    choice: int | None
    state: int
    value: Value


class State(NamedTuple):
    """One with a `log_step` of its own is a plain random walk, whatever the others do."""

    name: str
    initial: Any
    log_step: Entry | None = None


@dataclass
class Structure:
    """`centred` lists the sets of states that are reported as differences from their mean."""

    states: list[State] = field(default_factory=list)
    centred: list[list[int]] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    loadings: list[Loading] = field(default_factory=list)
    readings: list[ColumnUse] = field(default_factory=list)

    def read(self, reading: ColumnUse) -> ColumnUse:
        if reading not in self.readings:
            self.readings.append(reading)
        return reading

    def add_state(self, state: State) -> int:
        self.states.append(state)
        return len(self.states) - 1


@lru_cache(maxsize=64)
def structure_of(model: Model) -> Structure:
    built = Structure()
    _add_states(built, model)
    if model.days:
        new_day = Value(built.read(ColumnUse(model.days.column, "day")))
        built.effects.append(Effect(Entry("precision"), Entry("day_log_ratio"), new_day))
    for covariate in model.covariates:
        _add_covariate(built, model, covariate)
    for signal in model.signals:
        built.read(ColumnUse(signal.name, "signal", signal))
    if len(built.states) > MAX_STATES:
        raise ModelError(f"This model has {len(built.states)} states; the limit is {MAX_STATES}.")
    return built


def _add_states(built: Structure, model: Model) -> None:
    if not is_vector(model):
        built.add_state(State("state", model.initial))
    elif stimuli := model.stimuli:
        for place, label in enumerate(stimuli.labels):
            state = built.add_state(State(f"stimulus {label}", model.initial))
            shown = Value(built.read(ColumnUse(stimuli.column, "stimulus", label)))
            answer = stimuli.answers[place] if stimuli.answers else None
            built.loadings.append(Loading(answer, state, shown))
    else:
        for choice in free_choices(model):
            state = built.add_state(State(f"choice {choice}", model.initial))
            built.loadings.append(Loading(choice, state, Value()))
        if model.reference is None:
            built.centred.append(free_choices(model))


def _add_covariate(built: Structure, model: Model, covariate: Covariate) -> None:
    name = covariate_parameter(covariate)
    column = column_of(covariate)
    value = Value(
        None if column is None else built.read(ColumnUse(column, "covariate")),
        lagged=covariate.name in HISTORY,
        if_correct=covariate.name == "previous_reward" and column is None,
    )
    if covariate.on == "state":
        built.effects.append(Effect(Entry("drift"), Entry(name), value))
    elif covariate.drifts:
        _add_drifting_weight(built, model, covariate, value)
    elif value.lagged:
        for choice in range(choices_of(model)):
            repeated = value._replace(after_choice=choice)
            built.effects.append(Effect(Entry("intercept", (choice,)), Entry(name), repeated))
    else:
        for choice in free_choices(model):
            weight = Entry(name, (choice,))
            built.effects.append(Effect(Entry("intercept", (choice,)), weight, value))


def _add_drifting_weight(
    built: Structure, model: Model, covariate: Covariate, value: Value
) -> None:
    weight = State(covariate.name, covariate.weight, Entry(covariate_parameter(covariate)))
    if value.lagged:
        state = built.add_state(weight)
        for choice in range(choices_of(model)):
            built.loadings.append(Loading(choice, state, value._replace(after_choice=choice)))
        return
    states = []
    for choice in free_choices(model):
        states.append(built.add_state(weight._replace(name=f"{covariate.name} on choice {choice}")))
        built.loadings.append(Loading(choice, states[-1], value))
    if model.reference is None:
        built.centred.append(states)
