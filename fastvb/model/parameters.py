"""The table of a model's parameters. Packing, results, simulation and studies follow from it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import ModelError
from fastvb.model.extensions import HISTORY, Covariate, Signal
from fastvb.model.priors import Normal, Prior, mean_and_sd
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.model.specification import Model, choices_of, free_choices, is_vector

Named = Mapping[str, NDArray[Any]]


class Symmetry(Enum):
    """What flipping the sign of a scalar state does to a parameter."""

    KEEPS_SIGN = auto()
    CHANGES_SIGN = auto()
    IS_SLOPE = auto()  # it changes sign, and only its differences between choices matter


class Entry(NamedTuple):
    """One number of a parameter."""

    name: str
    place: tuple[int, ...] = ()

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """A view of this entry, in the parameter's values with any leading axes."""
        index: Any = (..., *self.place)
        return values[index]


@dataclass(frozen=True, eq=False)
class Parameter:
    """A named array with a prior for each entry, whose family also sets its transform.

    axes: what each axis runs over: "choice", or the states "to" and "from".
    correlation: each entry's, in the prior, with the same entry of `partner`.
    when_correct: the prior that replaces the correct choice's, where that is known.
    is_symmetric: whether a matrix's entries (i, j) and (j, i) are one number.
    """

    name: str
    priors: NDArray[Any]
    axes: tuple[str, ...] = ()
    symmetry: Symmetry = Symmetry.KEEPS_SIGN
    partner: str | None = None
    correlation: Any = 0.0
    when_correct: Prior | None = None
    is_symmetric: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.priors.shape

    def moments(self, correct: NDArray[Any] | None, sequences: int) -> NDArray[np.float64]:
        """The prior mean and sd in each sequence: (2, sequences, *shape)."""
        pairs = np.array([mean_and_sd(prior) for prior in self.priors.flat], float)
        moments = np.repeat(pairs.T.reshape(2, 1, *self.shape), sequences, axis=1)
        if self.when_correct is not None and correct is not None:
            own = np.array(mean_and_sd(self.when_correct))
            moments[:, np.arange(sequences), correct] = own[:, None]
        return moments


class Derived(NamedTuple):
    """A quantity computed from the parameters, and shaped like the first of those it `reads`."""

    reads: tuple[str, ...]
    compute: Callable[..., NDArray[Any]]


def _logit_step(slope: NDArray[Any], precision: NDArray[Any]) -> NDArray[Any]:
    """How far one step moves each choice's logit: the combination that the data identify."""
    return (slope - slope.mean(axis=-1, keepdims=True)) / np.sqrt(precision)[..., None]


def _noise_correlation(noise: NDArray[Any]) -> NDArray[Any]:
    """Of the steps (I + noise) z, for matrices on the last two axes."""
    identity = np.eye(noise.shape[-1])
    mixing = identity + noise
    mixing /= np.linalg.norm(mixing, axis=-1, keepdims=True)
    # The diagonal is exactly 1, except for a failed fit's NaN.
    return np.where(identity > 0, 1 + 0 * noise, mixing @ mixing.swapaxes(-1, -2))


_DERIVED = {
    "logit_step": Derived(("slope", "precision"), _logit_step),
    "noise_correlation": Derived(("noise_matrix",), _noise_correlation),
}


def derived_of(model: Model) -> dict[str, Derived]:
    """The quantities that this model's parameters give."""
    names = parameters_of(model).keys()
    return {name: each for name, each in _DERIVED.items() if names >= set(each.reads)}


def with_derived(values: Named, model: Model) -> dict[str, NDArray[Any]]:
    """Values of the parameters, with any leading axes, and what they give."""
    derived = {
        name: each.compute(*(values[read] for read in each.reads))
        for name, each in derived_of(model).items()
    }
    return {**values, **derived}


@lru_cache(maxsize=64)
def parameters_of(model: Model) -> Mapping[str, Parameter]:
    """Every parameter, learned or fixed, in the order of the results."""
    table: dict[str, Parameter] = {}
    for parameter in _listed(model):
        if table.setdefault(parameter.name, parameter) is not parameter:
            raise ModelError(f"Two parameters would be called {parameter.name!r}; rename one.")
    return table


def _listed(model: Model) -> Iterator[Parameter]:
    odd = Symmetry.KEEPS_SIGN if is_vector(model) else Symmetry.CHANGES_SIGN
    yield Parameter("precision", _one(model.precision))
    if not model.coupling:
        yield Parameter("retention", _one(model.retention))
    yield Parameter(
        "drift",
        _one(model.drift),
        symmetry=odd,
        partner="retention",
        correlation=model.transition_correlation,
    )
    if not is_vector(model):
        yield Parameter("initial", _one(model.initial), symmetry=odd)
        yield Parameter(
            "slope",
            _by_choice(model, model.slope),
            ("choice",),
            Symmetry.IS_SLOPE,
            when_correct=model.correct_slope,
        )
    yield Parameter(
        "intercept",
        _by_choice(model, model.intercept),
        ("choice",),
        partner="slope",
        correlation=model.choice_correlation,
    )
    if coupling := model.coupling:
        own = np.eye(
            len(model.stimuli.labels if model.stimuli else free_choices(model)), dtype=bool
        )
        retention = np.where(own, _one(coupling.own), _one(coupling.between))
        noise = np.where(own, _one(0.0), _one(coupling.noise))
        yield Parameter("retention_matrix", retention, ("to", "from"))
        yield Parameter("noise_matrix", noise, ("to", "from"), is_symmetric=True)
    if model.days:
        yield Parameter("day_log_ratio", _one(model.days.log_ratio))
    for covariate in model.covariates:
        yield _of_covariate(model, covariate, odd)
    for signal in model.signals:
        yield from _of_signal(signal, odd)


def covariate_parameter(covariate: Covariate) -> str:
    """The name of a covariate's one parameter."""
    if covariate.on == "state":
        return f"push_{covariate.name}"
    return f"log_step_{covariate.name}" if covariate.drifts else f"weight_{covariate.name}"


def _of_covariate(model: Model, covariate: Covariate, odd: Symmetry) -> Parameter:
    name = covariate_parameter(covariate)
    if covariate.on == "state":
        return Parameter(name, _one(covariate.weight), symmetry=odd)
    if covariate.drifts:
        return Parameter(name, _one(covariate.log_step))
    if covariate.name in HISTORY:  # one weight, whichever choice it favours
        return Parameter(name, _one(covariate.weight))
    return Parameter(name, _by_choice(model, covariate.weight), ("choice",))


def _of_signal(signal: Signal, odd: Symmetry) -> Iterator[Parameter]:
    yield Parameter(f"{signal.name}_slope", _one(signal.slope), symmetry=odd)
    yield Parameter(f"{signal.name}_intercept", _one(signal.intercept))
    if SIGNAL_KINDS[signal.kind].has_spread:
        yield Parameter(f"{signal.name}_log_spread", _one(signal.log_spread))


def _one(prior: Any) -> NDArray[Any]:
    return np.array(prior, object)


def _by_choice(model: Model, prior: Any) -> NDArray[Any]:
    """A prior for each choice, from one for all or from lists. The reference's is fixed at 0."""
    count = choices_of(model)
    means, sds = (np.broadcast_to(each, count).tolist() for each in mean_and_sd(prior))
    priors = np.full(count, 0.0, object)
    for choice in free_choices(model):
        priors[choice] = Normal(means[choice], sds[choice])
    return priors
