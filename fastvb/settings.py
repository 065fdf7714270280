"""How to fit: everything, besides the data and the model, that decides a result."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from fastvb.errors import ModelError, finite_number, one_of, whole_number
from fastvb.methods import DEFAULT_METHOD, METHODS, Method

# The settings that only one method reads.
METHOD_OF = {method.own_setting: method.name for method in METHODS.values()}
CERTAINTY = 0.95  # of being above chance, for the learning trial
MAX_SEED = 2**63 - 1
MAX_DRAWS = 100_000
MAX_EFFORT = 100.0
INTERVALS = ("equal", "hpd")
KEEPS = ("all", "parameters")
# Where the EM's curve may start, in a report's words.
STARTS = {"free": "from a free value (or at chance, where that diverged)", "chance": "at chance"}
_INSTEAD = {"start": "To start at even odds, fix initial = 0 and intercept = 0 in the model."}


@dataclass(frozen=True)
class Settings:
    """The options of a fit, as `fastvb.fit` describes them."""

    method: str = DEFAULT_METHOD
    seed: int = 0
    level: float = 0.95
    interval: str = "equal"
    keep: str = "all"
    effort: float = 1.0
    moment_draws: int = 8
    draws: int = 0
    chance: float | None = None
    start: str = "free"
    share: str | None = None
    pool: str | None = None

    def __post_init__(self) -> None:
        one_of("method", self.method, METHODS)
        one_of("interval", self.interval, INTERVALS)
        one_of("keep", self.keep, KEEPS)
        one_of("start", self.start, STARTS)
        self._convert("seed", whole_number, 0, MAX_SEED)
        self._convert("moment_draws", whole_number, 2, 4096)
        self._convert("draws", whole_number, 0, MAX_DRAWS)
        if self.moment_draws % 2:
            raise ModelError(f"moment_draws is {self.moment_draws}; antithetic pairs need it even.")
        self._convert("level", _number_within, 0.01, 0.999)
        self._convert("effort", _number_within, 0.25, MAX_EFFORT)
        if self.chance is not None:
            self._convert("chance", _number_within, 0.001, 0.999)
        for name, method in METHOD_OF.items():
            if method != self.method and getattr(self, name) != getattr(Settings, name):
                remedy = _INSTEAD.get(name, f"Leave it out, or use the method {method}.")
                raise ModelError(f"{name} is for the method {method}, not {self.method}. {remedy}")
        for name in ("share", "pool"):
            if getattr(self, name) is not None:
                self._convert(name, _joined_labels)
                self.need_structured(name)
        if "," in (self.pool or ""):
            raise ModelError(f"pool is {self.pool!r}; name one label, and put the rest in share.")

    def _convert(self, name: str, checked: Callable[..., Any], *limits: float) -> None:
        object.__setattr__(self, name, checked(name, getattr(self, name), *limits))

    @property
    def fitter(self) -> Method:
        """What the chosen method can do."""
        return METHODS[self.method]

    def in_use(self) -> dict[str, Any]:
        """The settings that have a value and that this method reads."""
        return {
            name: value
            for name, value in asdict(self).items()
            if value is not None and METHOD_OF.get(name, self.method) == self.method
        }

    @property
    def group_labels(self) -> tuple[str, ...]:
        """The labels of the sequences that share their parameters; empty if none do."""
        names = f"{self.share or ''},{self.pool or ''}".split(",")
        return tuple(dict.fromkeys(filter(None, names)))

    def chance_level(self, choices: int) -> float:
        """The probability of a correct guess."""
        return self.chance or 1 / choices

    def with_more_effort(self, times: float) -> "Settings":
        return replace(self, effort=min(self.effort * times, MAX_EFFORT))

    def need_structured(self, feature: str) -> None:
        """Refuse a feature that needs draws of the parameters, if this method has none."""
        if not self.fitter.samples:
            raise ModelError(
                f"{feature} needs the default method, {DEFAULT_METHOD}, and not {self.method}. "
                "Leave the method out."
            )


def label_names(option: str, value: object) -> list[str]:
    """Names from comma-separated text or a list."""
    names = value.split(",") if isinstance(value, str) else value
    if isinstance(names, list | tuple) and names and all(map(_is_name, names)):
        return [name.strip() for name in names]
    raise ModelError(f"{option} is {value!r}; give the names of labels, such as 'subject'.")


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.strip() != ""


def _joined_labels(option: str, value: object) -> str:
    return ",".join(label_names(option, value))


def _number_within(name: str, value: object, low: float, high: float) -> float:
    number = finite_number(name, value)
    if not low <= number <= high:
        raise ModelError(f"{name} is {number:g}; it must be from {low:g} to {high:g}.")
    return number
