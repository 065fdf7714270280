"""How to fit: everything, besides the data and the model, that decides a result."""

from dataclasses import dataclass

from fastvb.errors import ModelError, finite_number, suggest, whole_number

METHODS = ("structured", "meanfield", "em")
MAX_SEED = 2**63 - 1
MAX_DRAWS = 100_000


@dataclass(frozen=True)
class Settings:
    """The options of a fit.

    method: "structured" (calibrated), "meanfield" (the paper's) or "em" (Smith and Brown's).
    level, interval: the intervals' probability, and "equal" tails or "hpd".
    keep: "all", or "parameters" to leave out the per-trial arrays.
    effort: scales the structured method's draws; Monte Carlo error falls as its square root.
    moment_draws: mean-field's Monte Carlo draws a trial, an even number.
    draws: how many joint posterior draws to keep for each sequence.
    chance: the probability of a correct guess; 1 / choices if left out.
    start: where the EM's curve starts, "free" or at "chance".
    share: labels, such as "subject,set_size"; sequences alike in all of them share parameters.
    pool: the label of the subjects to pool partially, within each value of the other shared labels.
    """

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
            if (value := getattr(self, name)) not in allowed:
                raise ModelError(f"Unknown {name} {value!r}. {suggest(str(value), allowed)}")
        for name, first, last in (
            ("seed", 0, MAX_SEED),
            ("moment_draws", 2, 4096),
            ("draws", 0, MAX_DRAWS),
        ):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), first, last))
        if self.start != "free" and self.method != "em":
            raise ModelError(
                f"start is for the method em, and not {self.method}. To start at even odds, fix "
                "initial = 0 and intercept = 0 in the model."
            )
        if self.moment_draws % 2:
            raise ModelError(f"moment_draws is {self.moment_draws}; antithetic pairs need it even.")
        ranges = [("level", 0.01, 0.999), ("effort", 0.25, 100.0)]
        for name, low, high in ranges + [("chance", 0.001, 0.999)] * (self.chance is not None):
            number = finite_number(name, getattr(self, name))
            if not low <= number <= high:
                raise ModelError(f"{name} is {number:g}; it must be from {low:g} to {high:g}.")
            object.__setattr__(self, name, number)
        for name in ("share", "pool"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, ",".join(label_names(name, value)))
                self.need_structured(name)
        if "," in (self.pool or ""):
            raise ModelError(f"pool is {self.pool!r}; name one label, and put the rest in share.")

    @property
    def group_labels(self) -> tuple[str, ...]:
        """The labels of the sequences that share their parameters; empty if none do."""
        names = f"{self.share or ''},{self.pool or ''}".split(",")
        return tuple(dict.fromkeys(filter(None, names)))

    def chance_level(self, choices: int) -> float:
        """The probability of a correct guess."""
        return self.chance or 1 / choices

    def need_structured(self, feature: str) -> None:
        if self.method != "structured":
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
