"""What a fit holds: the arrays, by their paths in a result file."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.model.parameters import derived_of, parameters_of
from fastvb.model.specification import Model, is_vector
from fastvb.model.structure import structure_of
from fastvb.settings import Settings

Arrays = dict[str, NDArray[Any]]


class Field(NamedTuple):
    """One array: a row a sequence or a trial, then axes named "draw", "choice" or otherwise.

    Any other axis, which runs over a vector's states, has length `states`.
    """

    per: Literal["sequence", "trial"]
    axes: tuple[str, ...] = ()
    dtype: type = np.float64
    states: int = 0

    def shape(self, sequences: int, trials: int, choices: int, draws: int = 0) -> tuple[int, ...]:
        sizes = {"sequence": sequences, "trial": trials, "choice": choices, "draw": draws}
        return tuple(sizes.get(axis, self.states) for axis in (self.per, *self.axes))


STATISTICS = ("mean", "sd", "lower", "upper")
# What a population describes. The intercept is the correct choice's.
POOLED = ("log_precision", "retention", "drift", "intercept")


def quantities_of(model: Model) -> dict[str, Field]:
    """Each quantity that has one value a sequence.

    `logit_step` is (slope - mean slope) / sqrt(precision), the combination that the data identify.
    """
    fields = {
        name: Field("sequence", each.axes, states=each.shape[0] if "to" in each.axes else 0)
        for name, each in parameters_of(model).items()
    }
    return fields | {name: fields[each.reads[0]] for name, each in derived_of(model).items()}


def state_labels(model: Model, choice_labels: Sequence[str]) -> tuple[str, ...]:
    """What each of a vector's states is called; nothing for a single state."""
    names = [state.name for state in structure_of(model).states] if is_vector(model) else []
    return tuple(
        re.sub(r"(^| on )choice (\d+)$", lambda m: f"{m[1]}choice {choice_labels[int(m[2])]}", name)
        for name in names
    )


def axis_labels(model: Model, choice_labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The names along each axis that has them. Only the first states are coupled."""
    states, matrix = state_labels(model, choice_labels), quantities_of(model).get("noise_matrix")
    coupled = states[: matrix.states if matrix else 0]
    return {"choice": tuple(choice_labels), "component": states, "to": coupled, "from": coupled}


def _state_field(model: Model, dtype: type, *axes: str) -> Field:
    if not is_vector(model):
        return Field("trial", axes, dtype)
    return Field("trial", (*axes, "component"), dtype, len(structure_of(model).states))


def truth_fields(model: Model) -> dict[str, Field]:
    """What `simulate` keeps under /truth, oriented as a fit of the same model would be."""
    return {
        "state": _state_field(model, np.float64),
        "probability": Field("trial", ("choice",)),
        "log_likelihood": Field("sequence"),
        **quantities_of(model),
    }


# The EM has point estimates in place of a posterior for its parameters, and so no evidence.
_ESTIMATED_BY_EM = (
    *("status", "diagnostics/", "precision/mean", "initial/mean", "probability/", "state/"),
    *("filtered_state/", "above_chance", "learning_trial"),
)


def result_fields(settings: Settings, correct_known: bool, model: Model) -> dict[str, Field]:
    """Every array that a fit with these settings returns."""
    scalar = Field("sequence")
    fields = {
        "status": Field("sequence", dtype=np.int8),
        "log_evidence": scalar,
        "diagnostics/iterations": Field("sequence", dtype=np.int32),
    }
    if settings.group_labels:
        fields["group"] = Field("sequence", dtype=np.int64)
    if settings.fitter.samples:
        fields |= {"log_evidence_error": scalar, "diagnostics/effective_draws": scalar}
    for name, field in quantities_of(model).items():
        # `shift` is the posterior mean's distance from the prior's, in prior sd, and
        # `contraction` the share of the prior variance that the data removed.
        moved = ("shift", "contraction") if name in parameters_of(model) else ()
        fields |= {f"{name}/{each}": field for each in STATISTICS + moved}
    # Probabilities stay float64: interval ends within 1e-7 of 1 are common in long runs.
    path, by_choice = _state_field(model, np.float32), Field("trial", ("choice",))
    fields |= {f"probability/{each}": by_choice for each in ("mean", "lower", "upper")}
    fields |= {f"state/{each}": path for each in STATISTICS}
    fields |= {f"filtered_state/{each}": path for each in ("mean", "sd")}
    if correct_known:
        fields |= {
            "above_chance": Field("trial", dtype=np.float32),
            "learning_trial": Field("sequence", dtype=np.int32),
        }
        fields |= {f"crossing_trial/{each}": scalar for each in STATISTICS}
    if not settings.fitter.has_priors:
        fields = {name: each for name, each in fields.items() if name.startswith(_ESTIMATED_BY_EM)}
        fields["probability/median"] = by_choice
    if settings.draws:
        drawn = {**quantities_of(model), "log_likelihood": scalar}
        fields |= {
            f"draws/{n}": each._replace(axes=("draw", *each.axes)) for n, each in drawn.items()
        }
        fields["draws/state"] = _state_field(model, np.float32, "draw")
    if settings.keep == "parameters":
        return {name: field for name, field in fields.items() if field.per == "sequence"}
    return fields
