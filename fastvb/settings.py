"""How to fit: everything, besides the data and the model, that decides a result."""

from dataclasses import asdict, dataclass
from typing import Any

from fastvb.errors import ModelError, finite_number, one_of, whole_number
from fastvb.methods import METHODS, Method

# The settings that only one method reads.
METHOD_OF = {method.own_setting: method.name for method in METHODS.values()}
MAX_SEED = 2**63 - 1
MAX_DRAWS = 100_000
_INSTEAD = {"start": "To start at even odds, fix initial = 0 and intercept = 0 in the model."}


@dataclass(frozen=True)
class Settings:
    """The options of a fit, as `fastvb.fit` describes them."""

    method: str = "structured"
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
        for name, allowed in (
            ("method", METHODS),
            ("interval", ("equal", "hpd")),
            ("keep", ("all", "parameters")),
            ("start", ("free", "chance")),
        ):
            one_of(name, getattr(self, name), allowed)
        for name, first, last in (
            ("seed", 0, MAX_SEED),
            ("moment_draws", 2, 4096),
            ("draws", 0, MAX_DRAWS),
        ):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), first, last))
        if self.moment_draws % 2:
            raise ModelError(f"moment_draws is {self.moment_draws}; antithetic pairs need it even.")
        ranges = [("level", 0.01, 0.999), ("effort", 0.25, 100.0)]
        for name, low, high in ranges + [("chance", 0.001, 0.999)] * (self.chance is not None):
            number = finite_number(name, getattr(self, name))
            if not low <= number <= high:
                raise ModelError(f"{name} is {number:g}; it must be from {low:g} to {high:g}.")
            object.__setattr__(self, name, number)
        for name, method in METHOD_OF.items():
            if method != self.method and getattr(self, name) != getattr(Settings, name):
                remedy = _INSTEAD.get(name, f"Leave it out, or use the method {method}.")
                raise ModelError(f"{name} is for the method {method}, not {self.method}. {remedy}")
        for name in ("share", "pool"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, ",".join(label_names(name, value)))
                self.need_structured(name)
        if "," in (self.pool or ""):
            raise ModelError(f"pool is {self.pool!r}; name one label, and put the rest in share.")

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

    def need_structured(self, feature: str) -> None:
        if not self.fitter.samples:
            raise ModelError(
                f"{feature} needs the default method, structured, and not {self.method}. Leave "
                "the method out."
            )


def label_names(option: str, value: object) -> list[str]:
    """Names from comma-separated text or a list."""
    names = value.split(",") if isinstance(value, str) else value
    listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if (
        not isinstance(names, list | tuple)
        or not listed
        or not names
        or not all(map(str.strip, names))
    ):
        raise ModelError(f"{option} is {value!r}; give the names of labels, such as 'subject'.")
    return [name.strip() for name in names]
