"""A methods paragraph that says what was actually fitted."""

from collections.abc import Iterator
from typing import Any

from fastvb.cohorts.models import names_choices
from fastvb.model.extensions import Covariate, Signal
from fastvb.model.priors import Gamma, Normal
from fastvb.model.specification import Model
from fastvb.results.fits import Fits
from fastvb.version import __version__

_INFERENCE = {
    "structured": "The posterior was approximated by structured variational inference, which "
    "keeps the dependence between the parameters and the state's path",
    "meanfield": "The posterior was approximated by mean-field variational Bayes, whose intervals "
    "for the state and the parameters are too narrow",
}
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
_PARAMETERS = "precision", "retention", "drift", "initial", "slope", "correct_slope", "intercept"
_WORDS = {"initial": "initial state", "correct_slope": "the correct choice's slope"}


def methods_paragraph(fits: Fits) -> str:
    settings, count = fits.settings, len(fits.choice_labels)
    chance = f"{fits.chance:.3g}"
    kind = "highest-density" if settings.interval == "hpd" else "equal-tailed"
    sentences = [
        f"Choices among {count} options in {len(fits):,} sequence{'s' * (len(fits) != 1)} "
        f"({fits.offsets[-1]:,} trials) were analysed with fastvb {__version__}.",
        *(_em(fits, chance) if settings.method == "em" else _bayesian(fits)),
        "A missed trial advanced the state without an observation"
        + (" of the choice." if fits.model.signals else "."),
        f"Intervals are {100 * settings.level:g}% and {kind}.",
    ]
    if "learning_trial" in fits.arrays:
        sentences.append(
            "The learning trial is the first from which the probability of a correct choice "
            f"exceeded chance ({chance}) with a certainty of 0.95 or more, up to the last response."
        )
    return " ".join(sentences)


def _em(fits: Fits, chance: str) -> list[str]:
    start = "at chance"
    if fits.settings.start == "free":
        start = "from a free value (or at chance, where that diverged)"
    return [
        f"Following Smith and Brown (2003), the log odds of a correct choice were those of chance "
        f"({chance}) plus a Gaussian random walk that started {start}.",
        "Its variance was estimated for each sequence by expectation-maximisation; intervals take "
        "that estimate as known.",
    ]


def _bayesian(fits: Fits) -> list[str]:
    model = fits.model
    priors = [
        f"{_WORDS.get(name, name)} {_prior(value)}"
        for name in _PARAMETERS
        if (value := getattr(model, name)) is not None
        and (name != "correct_slope" or "correct" in fits.arrays)
        and (name != "slope" or model.states == "scalar")
        and (name != "retention" or not model.coupling)
    ]
    if model.reference is not None:
        zero = "both" if model.states == "scalar" else "intercept"
        priors.append(f"{zero} 0 for the reference choice, {fits.choice_labels[model.reference]}")
    for name in ("choice_correlation", "transition_correlation"):
        if value := getattr(model, name):
            priors.append(f"{name.replace('_', ' ')} {_numbers(value)}")
    opening, logits = _STATES[model.states]
    return [
        f"{opening}, x(k) = retention × x(k − 1) + drift + Gaussian noise of variance 1 / "
        f"precision, and the choice probabilities were the softmax of {logits}.",
        f"The priors were: {'; '.join(priors)}.",
        *_additions(model),
        *_cohort(fits),
        f"{_INFERENCE[fits.settings.method]} (seed {fits.settings.seed}).",
    ]


def _cohort(fits: Fits) -> list[str]:
    if not (labels := fits.settings.group_labels):
        return []
    sentences = [
        f"Sequences with the same {' and '.join(labels)} shared their parameters, each keeping "
        "its own initial state and path."
    ]
    if "correct" in fits.arrays and not names_choices(fits.model):
        sentences.append("The correct choice had one pair, and the wrong choices shared another.")
    if fits._populations:
        within = " and ".join(fits._populations[0]["labels"])
        sentences.append(
            f"The learned parameters (the precision on a log scale) were normal across "
            f"{fits.settings.pool}{f' within each {within}' * bool(within)}. The priors above "
            "applied to their means, their sds were half-normal with half the priors' sds as "
            "scales, and both were inferred by expectation propagation."
        )
    return sentences


def _additions(model: Model) -> Iterator[str]:
    if coupling := model.coupling:
        yield (
            f"The states were coupled: retention was a matrix, with diagonal entries "
            f"{_prior(coupling.own)} and others {_prior(coupling.between)}, and the noise was "
            f"mixed by a symmetric matrix with diagonal 1 and others {_prior(coupling.noise)}."
        )
    if model.days:
        yield (
            f"Days ({model.days.column}) were chained, with a step between them whose sd, as the "
            f"log of its ratio to the usual one, was {_prior(model.days.log_ratio)}."
        )
    yield from map(_covariate, model.covariates)
    if any(each.name in _HISTORY for each in model.covariates):
        yield "History terms were 0 on a session's first trial and after a missed trial."
    yield from map(_signal, model.signals)


def _covariate(covariate: Covariate) -> str:
    name, weight = covariate.name, _prior(covariate.weight)
    place = "that choice's logit" if name in _HISTORY else "each choice's logit"
    if covariate.on == "state":
        place = "the state's step"
    if covariate.drifts:
        weight += f" at first, then a random walk with log step sd {_prior(covariate.log_step)}"
    subject = _HISTORY.get(name, f"The covariate {name}")
    column = f" ({covariate.column})" * bool(covariate.column)
    return f"{subject}{column} entered {place}, with weight {weight}."


def _signal(signal: Signal) -> str:
    priors = f"slope {_prior(signal.slope)}; intercept {_prior(signal.intercept)}"
    if signal.kind != "poisson":
        priors += f"; log spread {_prior(signal.log_spread)}"
    censored = f", censored at {signal.deadline:g}" if signal.deadline else ""
    return (
        f"The signal {signal.name} was also observed, with a {signal.kind} distribution whose log "
        f"scale was linear in the state{censored} ({priors})."
    )


def _prior(prior: Any) -> str:
    if isinstance(prior, Gamma):
        return f"Gamma(shape {prior.shape:g}, rate {prior.rate:g})"
    if isinstance(prior, Normal):
        return f"Normal(mean {_numbers(prior.mean)}, sd {_numbers(prior.sd)})"
    return f"fixed at {_numbers(prior)}"


def _numbers(values: Any) -> str:
    return f"[{', '.join(map(_numbers, values))}]" if isinstance(values, tuple) else f"{values:g}"
