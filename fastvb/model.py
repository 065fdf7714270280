"""The model: a prior, or a fixed value, for each parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from fastvb.errors import ModelError, finite_number, suggest, whole_number

MAX_CHOICES = 64
# The kernels work in float32, which cannot hold squares of values far outside this range.
LARGEST, SMALLEST = 1e6, 1e-6

Values = float | Sequence[float]


@dataclass(frozen=True)
class Normal:
    """A normal prior; sd 0 fixes the value. For slopes and intercepts, lists go by choice."""

    mean: Values = 0.0
    sd: Values = 1.0


@dataclass(frozen=True)
class Gamma:
    """A gamma prior, with mean shape / rate."""

    shape: float
    rate: float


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
    """x_k = retention x_{k-1} + drift + N(0, 1/precision); P(choice) = softmax(slope x + intercept).

    A number fixes a parameter. `choices` left out is taken from the whole dataset. `reference`
    holds one choice's slope and intercept at 0. `correct_slope` replaces `slope` for a sequence's
    correct choice, where that is known; it has a default only if `slope` and `reference` are left
    out. `choice_correlation` is the prior's between a slope and its intercept, and
    `transition_correlation` between retention and drift.
    """

    choices: int | None = None
    reference: int | None = None
    precision: Gamma | float = Gamma(1.0, 0.05)
    slope: Normal | Values | None = None
    correct_slope: Normal | float | None = None
    intercept: Normal | Values = Normal(0.0, 1.0)
    initial: Normal | float = Normal(0.0, 1.0)
    retention: Normal | float = 1.0
    drift: Normal | float = 0.0
    choice_correlation: Values = 0.0
    transition_correlation: float = 0.0
    states: str = "scalar"

    def __post_init__(self) -> None:
        for name, value in _checked(self).items():
            object.__setattr__(self, name, value)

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
            if not isinstance(preset, str) or preset not in PRESETS:
                raise ModelError(f"Unknown preset {preset!r}. {suggest(str(preset), PRESETS)}")
            choices = whole_number("choices", keys.get("choices", 3), 2, MAX_CHOICES)
            keys = {**PRESETS[preset], "choices": choices, "reference": choices - 1, **keys}
        for key in keys:
            if key not in known:
                raise ModelError(f"Unknown model key {key!r}. {suggest(key, [*known, 'preset'])}")
        return cls(**keys)

    def to_dict(self) -> dict[str, Any]:
        """The whole model as the keys of a model file, defaults spelt out."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    def with_choices(self, count: int) -> "Model":
        """This model, taking `count` choices from the data if it does not give its own number."""
        return self if self.choices is not None else replace(self, choices=max(count, 2))


def mean_and_sd(prior: Normal | Values) -> tuple[Values, Values]:
    """A prior's moments; a fixed value has sd 0."""
    return (prior.mean, prior.sd) if isinstance(prior, Normal) else (prior, 0.0)


def _checked(model: Model) -> dict[str, Any]:
    """Every field in its canonical form: floats, tuples, Normal and Gamma."""
    if model.states != "scalar":
        raise ModelError(f"states is {model.states!r}; only 'scalar' is supported.")
    slope, correct_slope = model.slope, model.correct_slope
    if slope is None:
        slope = Normal(0.0, 1.0)
        if correct_slope is None and model.reference is None:
            correct_slope = Normal(2.0, 0.5)
    checked: dict[str, Any] = {
        "precision": _precision(model.precision),
        "slope": _normal("slope", slope, by_choice=True),
        "intercept": _normal("intercept", model.intercept, by_choice=True),
        **{name: _normal(name, getattr(model, name)) for name in ("initial", "retention", "drift")},
    }
    if correct_slope is not None:
        if model.reference is not None:
            raise ModelError("correct_slope and reference both single out a choice; keep one.")
        checked["correct_slope"] = _normal("correct_slope", correct_slope)
    for name in ("choice_correlation", "transition_correlation"):
        checked[name] = _numbers(name, getattr(model, name), name == "choice_correlation")
        if np.max(np.abs(checked[name])) >= 1:
            raise ModelError(f"{name} is {checked[name]}; it must lie strictly between -1 and 1.")
    checked["choices"] = _choice_count(model.choices, checked)
    if model.reference is not None:
        last = (checked["choices"] or MAX_CHOICES) - 1
        checked["reference"] = whole_number("reference", model.reference, 0, last)
    return checked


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


def _numbers(name: str, value: Any, by_choice: bool) -> Any:
    if by_choice and isinstance(value, list | tuple | np.ndarray) and len(value):
        return tuple(_numbers(f"{name}[{i}]", item, False) for i, item in enumerate(value))
    number = finite_number(name, value)
    if abs(number) > LARGEST:
        raise ModelError(f"{name} is {value}; its size must be at most {LARGEST:g}.")
    return number


def _from_table(name: str, kind: type[Normal] | type[Gamma], value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    known = [field.name for field in fields(kind)]
    for key in value:
        if key not in known:
            raise ModelError(f"Unknown key {key!r} in {name}. {suggest(str(key), known)}")
    if len(value) < len(known):
        raise ModelError(f"{name} needs both {' and '.join(known)}, or a number to fix it.")
    return kind(**value)


def _normal(name: str, value: Any, by_choice: bool = False) -> Any:
    value = _from_table(name, Normal, value)
    if isinstance(value, Gamma):
        raise ModelError(f"{name} takes a Normal prior or a number, not a Gamma.")
    if not isinstance(value, Normal):
        return _numbers(name, value, by_choice)
    sd = _numbers(f"{name}.sd", value.sd, by_choice)
    if any(each != 0 and each < SMALLEST for each in np.ravel(sd)):
        raise ModelError(f"{name}.sd is {sd}; it must be at least {SMALLEST:g}, or 0 to fix it.")
    return Normal(_numbers(f"{name}.mean", value.mean, by_choice), sd)


def _precision(value: Any) -> Gamma | float:
    value = _from_table("precision", Gamma, value)
    if isinstance(value, Normal):
        raise ModelError("precision takes a Gamma prior or a number, not a Normal.")
    if isinstance(value, Gamma):
        return Gamma(
            _positive("precision.shape", value.shape), _positive("precision.rate", value.rate)
        )
    return _positive("precision", value)


def _positive(name: str, value: Any) -> float:
    number = finite_number(name, value)
    if not SMALLEST**2 <= number <= LARGEST**2:
        raise ModelError(
            f"{name} is {value}; it must be positive, from {SMALLEST**2:g} to {LARGEST**2:g}."
        )
    return number
