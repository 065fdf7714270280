"""A methods paragraph that says what was actually fitted."""

from typing import Any

from fastvb.cohorts.models import names_choices
from fastvb.fits import Fits
from fastvb.priors import Gamma, Normal
from fastvb.version import __version__

_INFERENCE = {
    "structured": "The posterior was approximated by structured variational inference, which "
    "keeps the dependence between the parameters and the state's path",
    "meanfield": "The posterior was approximated by mean-field variational Bayes, whose intervals "
    "for the state and the parameters are too narrow",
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
        "A missed trial advanced the state without an observation.",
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
    ]
    if model.reference is not None:
        priors.append(f"both 0 for the reference choice, {fits.choice_labels[model.reference]}")
    for name in ("choice_correlation", "transition_correlation"):
        if value := getattr(model, name):
            priors.append(f"{name.replace('_', ' ')} {_numbers(value)}")
    return [
        "Following Yousefi et al. (2017), each sequence had a latent learning state, x(k) = "
        "retention × x(k − 1) + drift + Gaussian noise of variance 1 / precision, and the choice "
        "probabilities were the softmax of slope × x + intercept, with a pair for each choice.",
        f"The priors were: {'; '.join(priors)}.",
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
    if fits.populations:
        within = " and ".join(fits.populations[0]["labels"])
        sentences.append(
            f"The learned parameters (the precision on a log scale) were normal across "
            f"{fits.settings.pool}{f' within each {within}' * bool(within)}. The priors above "
            "applied to their means, their sds were half-normal with half the priors' sds as "
            "scales, and both were inferred by expectation propagation."
        )
    return sentences


def _prior(prior: Any) -> str:
    if isinstance(prior, Gamma):
        return f"Gamma(shape {prior.shape:g}, rate {prior.rate:g})"
    if isinstance(prior, Normal):
        return f"Normal(mean {_numbers(prior.mean)}, sd {_numbers(prior.sd)})"
    return f"fixed at {_numbers(prior)}"


def _numbers(values: Any) -> str:
    return f"[{', '.join(map(_numbers, values))}]" if isinstance(values, tuple) else f"{values:g}"
