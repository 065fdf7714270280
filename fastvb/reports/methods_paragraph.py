"""A methods paragraph that says what was actually fitted."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields, is_dataclass
from typing import Any

from fastvb.cohorts.models import names_choices
from fastvb.model.extensions import Coupling, Covariate, Days, Signal
from fastvb.model.parameters import parameters_of
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.model.specification import Model
from fastvb.results.fits import Fits
from fastvb.results.overview import counted
from fastvb.settings import STARTS
from fastvb.version import __version__

_STATES = {
    "scalar": (
        "Following Yousefi et al. (2017), each sequence had a latent learning state",
        "slope × x + intercept, with a pair for each choice",
    ),
    "per_choice": (
        "Extending Yousefi et al. (2017), each sequence had a latent state for each choice",
        "each choice's state plus its intercept",
    ),
    "per_stimulus": (
        "Extending Yousefi et al. (2017), each sequence had a latent state for each stimulus",
        "the choices' intercepts, with the state of the stimulus shown added to its answer's",
    ),
}
_HISTORY = {
    "previous_choice": "The previous choice",
    "previous_reward": "The previous trial's reward",
}
_POPULATION_SAMPLERS = {
    "importance": "expectation propagation corrected by importance sampling",
    "chains": "Markov chain Monte Carlo",
}
_WORDS = {"initial": "initial state", "correct_slope": "the correct choice's slope"}


def methods_paragraph(fits: Fits) -> str:
    settings = fits.settings
    unobserved = " of the choice" if fits.model.signals else ""
    kind = "highest-density" if settings.interval == "hpd" else "equal-tailed"
    sentences = [
        f"Choices among {len(fits.choice_labels)} options in {counted(len(fits), 'sequence')} "
        f"({fits.offsets[-1]:,} trials) were analysed with fastvb {__version__}.",
        *(_model(fits) if settings.fitter.has_priors else []),
        settings.fitter.account.format(
            seed=settings.seed, chance=fits.chance, start=STARTS[settings.start]
        ),
        f"A missed trial advanced the state without an observation{unobserved}.",
        f"Intervals are {100 * settings.level:g}% and {kind}.",
    ]
    if "learning_trial" in fits.arrays:
        sentences.append(
            "The learning trial is the first from which the probability of a correct choice "
            f"exceeded chance ({fits.chance:.3g}) with a certainty of 0.95 or more, up to the last "
            "response (Smith et al., 2004, J Neurosci 24:447)."
        )
    return " ".join(sentences)


def _model(fits: Fits) -> Iterator[str]:
    model = fits.model
    opening, logits = _STATES[model.states]
    yield (
        f"{opening}, x(k) = retention × x(k − 1) + drift + Gaussian noise of variance 1 / "
        f"precision, and the choice probabilities were the softmax of {logits}."
    )
    yield f"The priors were: {'; '.join(_priors(fits))}."
    for field in fields(model):
        part = getattr(model, field.name)
        if type(part) in _PARTS:
            yield _PARTS[type(part)](part)
    yield from map(_covariate, model.covariates)
    if any(each.name in _HISTORY for each in model.covariates):
        yield "History terms were 0 on a session's first trial and after a missed trial."
    yield from (_signal(each, model) for each in model.signals)
    yield from _cohort(fits)


def _priors(fits: Fits) -> Iterator[str]:
    model = fits.model
    keys = {field.name for field in fields(model)}
    parameters = parameters_of(model)
    names = [name for name in parameters if name in keys]
    if "initial" not in names:  # a vector's start has a prior, though it is not a parameter
        names.append("initial")
    if fits.contents.correct_known and model.correct_slope is not None:
        names.insert(names.index("slope") + 1, "correct_slope")
    for name in names:
        yield f"{_WORDS.get(name, name)} {_prior(getattr(model, name))}"
    if model.reference is not None:
        held = "both" if "slope" in parameters else "intercept"
        yield f"{held} 0 for the reference choice, {fits.choice_labels[model.reference]}"
    for name in ("choice_correlation", "transition_correlation"):
        correlation = getattr(model, name)
        if correlation:
            yield f"{name.replace('_', ' ')} {_numbers(correlation)}"


def _cohort(fits: Fits) -> Iterator[str]:
    labels = fits.settings.group_labels
    if not labels:
        return
    yield (
        f"Sequences with the same {' and '.join(labels)} shared their parameters, each keeping "
        "its own initial state and path."
    )
    if fits.contents.correct_known and not names_choices(fits.model):
        yield "The correct choice had one pair, and the wrong choices shared another."
    if fits.contents.populations:
        conditions = fits.contents.populations[0]["labels"]
        within = f" within each {' and '.join(conditions)}" if conditions else ""
        yield (
            "The learned parameters (the precision on a log scale) were normal across "
            f"{fits.settings.pool}{within}. The priors above applied to their means, their sds "
            "were half-normal with half the priors' sds as scales, and both were inferred by "
            f"{_population_samplers(fits)}."
        )


def _population_samplers(fits: Fits) -> str:
    """A file of version 0.1 does not record which ran."""
    recorded = {each.get("sampler") for each in fits.contents.populations}
    ran = [words for key, words in _POPULATION_SAMPLERS.items() if recorded & {key, None}]
    return " or, where that was insufficient, by ".join(ran)


def _coupling(coupling: Coupling) -> str:
    return (
        "The states were coupled: retention was a matrix, with diagonal entries "
        f"{_prior(coupling.own)} and others {_prior(coupling.between)}, and the noise was "
        f"mixed by a symmetric matrix with diagonal 1 and others {_prior(coupling.noise)}."
    )


def _days(days: Days) -> str:
    return (
        f"Days ({days.column}) were chained, with a step between them whose sd, as the "
        f"log of its ratio to the usual one, was {_prior(days.log_ratio)}."
    )


_PARTS: dict[type, Callable[[Any], str]] = {Coupling: _coupling, Days: _days}


def _covariate(covariate: Covariate) -> str:
    subject = _HISTORY.get(covariate.name, f"The covariate {covariate.name}")
    if covariate.column:
        subject += f" ({covariate.column})"
    if covariate.on == "state":
        place = "the state's step"
    elif covariate.name in _HISTORY:
        place = "that choice's logit"
    else:
        place = "each choice's logit"
    weight = _prior(covariate.weight)
    if covariate.drifts:
        weight += f" at first, then a random walk with log step sd {_prior(covariate.log_step)}"
    return f"{subject} entered {place}, with weight {weight}."


def _signal(signal: Signal, model: Model) -> str:
    priors = [
        f"{part.replace('_', ' ')} {_prior(getattr(signal, part))}"
        for part in ("slope", "intercept", "log_spread")
        if f"{signal.name}_{part}" in parameters_of(model)
    ]
    censored = f", censored at {signal.deadline:g}" if signal.deadline else ""
    return (
        f"The signal {signal.name} was {SIGNAL_KINDS[signal.kind].description}{censored} "
        f"({'; '.join(priors)})."
    )


def _prior(prior: Any) -> str:
    """Such as "Gamma(shape 1, rate 0.2)", for any family."""
    if not is_dataclass(prior) or isinstance(prior, type):
        return f"fixed at {_numbers(prior)}"
    numbers = [f"{name} {_numbers(values)}" for name, values in asdict(prior).items()]
    return f"{type(prior).__name__}({', '.join(numbers)})"


def _numbers(values: Any) -> str:
    return f"[{', '.join(map(_numbers, values))}]" if isinstance(values, tuple) else f"{values:g}"
