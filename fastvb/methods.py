"""The methods of fitting, and what each can do. `inference.methods` has a module for each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    """What the rest of the package may ask of a method.

    title: what to call it at the start of a sentence.
    own_setting: the one setting that no other method reads.
    evidence: what its `log_evidence` is, if it has one.
    account: what it did, for a report. It may use {seed}, {chance} and {start}.
    samples: whether it draws parameter sets, as richer models, cohorts and predictions need.
    has_priors: whether it takes a model; without one, its parameters are point estimates.
    choices: the only number of choices that it fits, if it has one.
    """

    name: str
    title: str
    own_setting: str
    evidence: Literal["estimate", "bound"] | None
    account: str
    samples: bool = False
    has_priors: bool = True
    choices: int | None = None

    @property
    def caution(self) -> str | None:
        """What to know before ranking models by its evidence."""
        if self.evidence != "bound":
            return None
        return (
            f"{self.title} gives a lower bound on the evidence, looser for some models than for "
            f"others. Confirm a ranking with the {DEFAULT_METHOD} method."
        )


DEFAULT_METHOD = "structured"
METHODS = {
    method.name: method
    for method in (
        Method(
            name="structured",
            title="The structured method",
            own_setting="effort",
            evidence="estimate",
            account="The parameters were drawn from their posterior, with the states integrated "
            "out by filtering. The sampler was importance sampling or, where that was "
            "insufficient, Hamiltonian Monte Carlo or sequential Monte Carlo. The states' paths "
            "were then drawn given the parameters (seed {seed}).",
            samples=True,
        ),
        Method(
            name="meanfield",
            title="Mean-field",
            own_setting="moment_draws",
            evidence="bound",
            account="The posterior was approximated by mean-field variational Bayes, whose "
            "intervals for the state and the parameters are too narrow (seed {seed}).",
        ),
        Method(
            name="em",
            title="Smith and Brown's EM",
            own_setting="start",
            evidence=None,
            account="Following Smith et al. (2004), the log odds of a correct choice were those "
            "of chance ({chance:.3g}) plus a Gaussian random walk that started {start}. Its "
            "variance was estimated for each sequence by expectation-maximisation (Smith and "
            "Brown, 2003); intervals take that estimate as known.",
            has_priors=False,
            choices=2,
        ),
    )
}
