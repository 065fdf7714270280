"""The methods of fitting, and what each can do. `inference.methods` has a module for each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    """What the rest of the package may ask of a method.

    own_setting: the one setting that no other method reads.
    evidence: what its `log_evidence` is, if it has one.
    samples: whether it draws parameter sets, as richer models, cohorts and predictions need.
    has_priors: whether it takes a model; without one, its parameters are point estimates.
    """

    name: str
    own_setting: str
    evidence: Literal["estimate", "bound"] | None
    samples: bool = False
    has_priors: bool = True


METHODS = {
    method.name: method
    for method in (
        Method("structured", "effort", "estimate", samples=True),
        Method("meanfield", "moment_draws", "bound"),
        Method("em", "start", None, has_priors=False),
    )
}
