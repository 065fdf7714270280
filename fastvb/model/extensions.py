"""What a richer model adds to the paper's. Columns are named as in `Dataset.trial_labels`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from fastvb.errors import ModelError, suggest, whole_number
from fastvb.model.priors import Normal, checked_normal, checked_positive, from_table
from fastvb.model.signal_table import SIGNAL_KINDS

HISTORY = ("previous_choice", "previous_reward")
MAX_STATES = MAX_TERMS = 16


@dataclass(frozen=True)
class Covariate:
    """A column's effect on the "choice" (a weight for each logit) or the "state" (its step).

    Two names are built from the history: "previous_choice" favours repeating the last choice, and
    "previous_reward" repeating a rewarded one or, on the state, is the last reward. The reward is
    `column` or, without one, whether the choice was correct. Any other covariate's `column` is its
    name unless given. A weight that `drifts` is a random walk from `weight`, with log step sd
    `log_step`.
    """

    name: str
    on: str = "choice"
    column: str | None = None
    weight: Normal | float = Normal(0.0, 1.0)
    drifts: bool = False
    log_step: Normal | float = Normal(-4.0, 1.5)


def column_of(covariate: Covariate) -> str | None:
    """The column that it reads, if any."""
    return covariate.column or (None if covariate.name in HISTORY else covariate.name)


@dataclass(frozen=True)
class Signal:
    """A column that also observes the state, through its level: slope x + intercept.

    "lognormal" has that mean of its log, and sd `spread`; "gamma" has mean exp(level) and
    coefficient of variation `spread`; "poisson" has mean exp(level). A time at or past `deadline`
    is censored.
    """

    name: str
    kind: str
    slope: Normal | float = Normal(0.0, 0.3)
    intercept: Normal | float = Normal(0.0, 2.0)
    log_spread: Normal | float = Normal(-1.0, 0.5)
    deadline: float | None = None


@dataclass(frozen=True)
class Days:
    """Where `column` changes, the step's sd is exp(log_ratio) times the usual one."""

    column: str
    log_ratio: Normal | float = Normal(1.5, 0.6)


@dataclass(frozen=True)
class Stimuli:
    """A state for each of `labels` in `column`, which raises the logit of that stimulus's answer.

    `answers` counts choices from 0. Left out, every answer is the sequence's correct choice.
    """

    column: str
    labels: Sequence[str | float]
    answers: Sequence[int] | None = None


@dataclass(frozen=True)
class Coupling:
    """Priors for a retention matrix's diagonal (`own`) and other entries, and for shared noise.

    The step is (I + noise) z / sqrt(precision), with `noise` symmetric and 0 on its diagonal.
    """

    own: Normal | float = Normal(0.92, 0.02)
    between: Normal | float = Normal(0.0, 0.02)
    noise: Normal | float = Normal(0.0, 0.2)


def checked_extensions(model: Any, choices: int | None) -> dict[str, Any]:
    """A model's last five fields in their canonical form."""
    checked = {
        "stimuli": _part("stimuli", Stimuli, model.stimuli),
        "coupling": _part("coupling", Coupling, model.coupling),
        "days": _part("days", Days, model.days),
        "covariates": tuple(map(_covariate, _parts("covariates", Covariate, model.covariates))),
        "signals": tuple(map(_signal, _parts("signals", Signal, model.signals))),
    }
    if (model.states == "per_stimulus") != (model.stimuli is not None):
        raise ModelError("states = 'per_stimulus' and stimuli go together; give both or neither.")
    if checked["stimuli"]:
        checked["stimuli"] = _stimuli(checked["stimuli"], choices)
    if model.states == "scalar" and (
        model.coupling is not None or any(c.drifts for c in checked["covariates"])
    ):
        raise ModelError(
            "Coupling and drifting weights need a vector state; set states = 'per_choice'."
        )
    if model.states != "scalar" and checked["signals"]:
        raise ModelError("Signals observe a single state; set states = 'scalar'.")
    if model.coupling is not None and model.retention != 1:
        raise ModelError("coupling.own takes the place of retention; leave retention out.")
    for group, keys in (
        ("covariates", [(each.name, each.on) for each in checked["covariates"]]),
        ("signals", [each.name for each in checked["signals"]]),
    ):
        if len(set(keys)) < len(keys):
            raise ModelError(f"{group} lists one name twice.")
    return checked


def _part(name: str, kind: Any, value: Any) -> Any:
    """One dataclass, from itself or a table, with its priors and names checked."""
    if value is None:
        return None
    if not isinstance(value := from_table(name, kind, value), kind):
        raise ModelError(f"{name} is {value!r}; it must be a table or a fastvb.{kind.__name__}.")
    changed = {}
    for field in fields(kind):
        given = getattr(value, field.name)
        place = f"{name}.{field.name}"
        if isinstance(field.default, Normal):
            changed[field.name] = checked_normal(place, given)
        elif field.name in ("name", "column") and given is not field.default:
            is_text = isinstance(given, str) and given
            if not is_text or (field.name == "name" and "/" in given):
                raise ModelError(f"{place} is {given!r}; it must be text, and a name has no '/'.")
    return replace(value, **changed)


def _parts(name: str, kind: Any, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple) or len(values) > MAX_TERMS or None in values:
        raise ModelError(
            f"{name} must be a list of at most {MAX_TERMS} tables, as [[{name}]] gives."
        )
    return [_part(f"{name}[{i}]", kind, value) for i, value in enumerate(values)]


def _covariate(covariate: Covariate) -> Covariate:
    name = f"Covariate {covariate.name!r}"
    places = ("choice", "state")
    if covariate.on not in places:
        raise ModelError(f"{name} is on {covariate.on!r}. {suggest(str(covariate.on), places)}")
    if not isinstance(covariate.drifts, bool):
        raise ModelError(f"{name} has drifts = {covariate.drifts!r}; it must be true or false.")
    if covariate.on == "state" and (covariate.drifts or covariate.name == "previous_choice"):
        raise ModelError(
            f"{name} cannot be on the state: neither previous_choice nor a drifting weight can."
        )
    return covariate


def _signal(signal: Signal) -> Signal:
    name = f"Signal {signal.name!r}"
    if signal.kind not in list(SIGNAL_KINDS):
        raise ModelError(
            f"{name} has kind {signal.kind!r}. {suggest(str(signal.kind), SIGNAL_KINDS)}"
        )
    if signal.deadline is None:
        return signal
    if SIGNAL_KINDS[signal.kind].is_discrete:
        raise ModelError(f"{name} is a count, which has no deadline.")
    return replace(signal, deadline=checked_positive(f"{name}'s deadline", signal.deadline))


def _stimuli(stimuli: Stimuli, choices: int | None) -> Stimuli:
    labels = stimuli.labels
    answers = stimuli.answers
    listed = isinstance(labels, list | tuple) and all(
        isinstance(x, str | int | float) for x in labels
    )
    if not listed or not 1 <= len(set(labels)) == len(labels) <= MAX_STATES:
        raise ModelError(f"stimuli.labels must list 1 to {MAX_STATES} different names or numbers.")
    if answers is not None:
        if not isinstance(answers, list | tuple) or len(answers) != len(labels):
            raise ModelError("stimuli.answers must list one choice for each label.")
        answers = tuple(
            whole_number("stimuli.answers", each, 0, (choices or 128) - 1) for each in answers
        )
    return replace(stimuli, labels=tuple(labels), answers=answers)
