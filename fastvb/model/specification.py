"""The model: a prior, or a fixed value, for each parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from fastvb.errors import ModelError, one_of, whole_number
from fastvb.model.extensions import Coupling, Covariate, Days, Signal, Stimuli, checked_extensions
from fastvb.model.priors import (
    Beta,
    Gamma,
    Normal,
    Values,
    checked_normal,
    checked_normal_or_beta,
    checked_numbers,
    checked_precision,
    mean_and_sd,
)
from fastvb.model.signal_table import SIGNAL_KINDS

MAX_CHOICES = 64
STATES = ("scalar", "per_choice", "per_stimulus")

# A vector state's slopes are 1, so its steps are in logits, and no slope can make them smaller.
_SCALAR_PRECISION, _VECTOR_PRECISION = Gamma(1.0, 0.2), Gamma(3.0, 0.2)

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "precision": Gamma(20.0, 100.0),
        "slope": Normal(1.0, 1.0),
        "intercept": Normal(0.0, 1.0),
        "initial": Normal(0.0, 1.0),
    }
}


@dataclass(frozen=True)
class Model:
    """x' = retention x + drift + N(0, 1/precision); P(choice) = softmax(slope x + intercept).

    A number fixes a parameter. `choices` left out is taken from the whole dataset. `reference`
    holds one choice's slope and intercept at 0. `correct_slope` replaces `slope` for a sequence's
    correct choice, where that is known; it has a default only if `slope` and `reference` are left
    out. `choice_correlation` is the prior's between a slope and its intercept, and
    `transition_correlation` between retention and drift.

    `states` "per_choice" or "per_stimulus" makes the state a vector, with every slope 1. The last
    five fields make richer models: see `Stimuli`, `Coupling`, `Days`, `Covariate` and `Signal`.
    """

    choices: int | None = None
    reference: int | None = None
    precision: Gamma | float = _SCALAR_PRECISION
    slope: Normal | Values | None = None
    correct_slope: Normal | float | None = None
    intercept: Normal | Values = Normal(0.0, 1.0)
    initial: Normal | float = Normal(0.0, 0.5)
    retention: Normal | Beta | float = 1.0
    drift: Normal | float = 0.0
    choice_correlation: Values = 0.0
    transition_correlation: float = 0.0
    states: str = "scalar"
    stimuli: Stimuli | None = None
    coupling: Coupling | None = None
    days: Days | None = None
    covariates: Sequence[Covariate] = ()
    signals: Sequence[Signal] = ()

    def __post_init__(self) -> None:
        for name, value in _checked(self).items():
            object.__setattr__(self, name, value)

    @property
    def is_plain(self) -> bool:
        """Whether this is the paper's model: one state, seen only through the choices."""
        return self.states == "scalar" and not (self.days or self.covariates or self.signals)

    @classmethod
    def paper(cls, choices: int = 3) -> "Model":
        """The settings of Yousefi et al. (2017), with the last choice as the reference."""
        return cls.from_dict({"preset": "paper", "choices": choices})

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any]) -> "Model":
        """Build a model from the keys of a model file."""
        keys = dict(keys)
        known = [field.name for field in fields(cls)]
        if (preset := keys.pop("preset", None)) is not None:
            one_of("preset", preset, PRESETS)
            choices = whole_number("choices", keys.get("choices", 3), 2, MAX_CHOICES)
            keys = {**PRESETS[preset], "choices": choices, "reference": choices - 1, **keys}
        for key in keys:
            one_of("model key", key, [*known, "preset"])
        return cls(**keys)

    def to_dict(self) -> dict[str, Any]:
        """The whole model as the keys of a model file, defaults spelt out."""
        return asdict(
            self, dict_factory=lambda items: {k: v for k, v in items if v not in (None, ())}
        )


def choices_of(model: Model) -> int:
    if model.choices is None:
        raise ModelError("The model does not say how many choices there are; set choices.")
    return model.choices


def free_choices(model: Model) -> list[int]:
    """All but the reference."""
    return [choice for choice in range(choices_of(model)) if choice != model.reference]


def is_vector(model: Model) -> bool:
    """Whether it has a state for each choice or stimulus, and so no slopes."""
    return model.states != "scalar"


def observed_signals(model: Model) -> frozenset[tuple[str, bool, float | None]]:
    """What the evidence covers besides choices: each signal, if a count, and its deadline."""
    return frozenset((s.name, SIGNAL_KINDS[s.kind].is_discrete, s.deadline) for s in model.signals)


def _checked(model: Model) -> dict[str, Any]:
    """Every field in its canonical form: floats, tuples, Normal and Gamma."""
    one_of("states", model.states, STATES)
    slope = model.slope
    correct_slope = model.correct_slope
    precision = model.precision
    if model.states != "scalar":
        is_one = isinstance(slope, int | float) and slope == 1
        if not (slope is None or is_one) or correct_slope is not None:
            raise ModelError(f"With states = {model.states!r} every slope is 1; leave slopes out.")
        slope = 1.0
        precision = _VECTOR_PRECISION if precision is _SCALAR_PRECISION else precision
    elif slope is None:
        slope = Normal(0.0, 1.0)
        if correct_slope is None and model.reference is None:
            correct_slope = Normal(2.0, 0.5)
    checked: dict[str, Any] = {
        "precision": checked_precision(precision),
        "slope": checked_normal("slope", slope, by_choice=True),
        "intercept": checked_normal("intercept", model.intercept, by_choice=True),
        "initial": checked_normal("initial", model.initial),
        "retention": checked_normal_or_beta("retention", model.retention),
        "drift": checked_normal("drift", model.drift),
    }
    if isinstance(checked["retention"], Beta) and model.transition_correlation:
        raise ModelError("transition_correlation needs a normal prior for retention, not a beta.")
    if correct_slope is not None:
        if model.reference is not None:
            raise ModelError("correct_slope and reference both single out a choice; keep one.")
        checked["correct_slope"] = checked_normal("correct_slope", correct_slope)
    for name in ("choice_correlation", "transition_correlation"):
        checked[name] = checked_numbers(name, getattr(model, name), name == "choice_correlation")
        if np.max(np.abs(checked[name])) >= 1:
            raise ModelError(f"{name} is {checked[name]}; it must lie strictly between -1 and 1.")
    checked["choices"] = _choice_count(model.choices, checked)
    if model.reference is not None:
        last = (checked["choices"] or MAX_CHOICES) - 1
        checked["reference"] = whole_number("reference", model.reference, 0, last)
    return checked | checked_extensions(model, checked["choices"])


def _choice_count(choices: int | None, checked: Mapping[str, Any]) -> int | None:
    if choices is not None:
        choices = whole_number("choices", choices, 2, MAX_CHOICES)
    for name in ("slope", "intercept", "choice_correlation"):
        for values in mean_and_sd(checked[name]):
            if isinstance(values, tuple):
                choices = choices or whole_number(
                    f"The length of {name}", len(values), 2, MAX_CHOICES
                )
                if len(values) != choices:
                    raise ModelError(
                        f"{name} lists {len(values)} values for {choices} choices; give one a "
                        "choice, the reference included."
                    )
    return choices
