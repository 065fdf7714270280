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
        if self.moment_draws % 2:
            raise ModelError(f"moment_draws is {self.moment_draws}; antithetic pairs need it even.")
        ranges = [("level", 0.01, 0.999), ("effort", 0.25, 100.0)]
        for name, low, high in ranges + [("chance", 0.001, 0.999)] * (self.chance is not None):
            number = finite_number(name, getattr(self, name))
            if not low <= number <= high:
                raise ModelError(f"{name} is {number:g}; it must be from {low:g} to {high:g}.")
            object.__setattr__(self, name, number)
