"""Smith and Brown's EM, and the curves that follow from its normal states."""

import numpy as np

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.interval_ends import narrowest
from fastvb.inference.kernel_options import interval_scores
from fastvb.inference.naming import compare_with_priors, named_outputs, result_arrays
from fastvb.inference.problem import Problem
from fastvb.kernels.smith_brown import fit_smith_brown
from fastvb.model.specification import Model
from fastvb.settings import Settings

# Evenly spaced normal scores: unlike Gauss-Hermite's, they stay accurate for a wide state.
_SCORES = np.linspace(-6, 6, 81)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
# The kernel reads from these only whether the initial state is free.
_MODELS = {"free": Model(choices=2), "chance": Model(choices=2, initial=0.0)}


def fit(data: Dataset, _: Model, settings: Settings, first: int, threads: int | None) -> Arrays:
    problem = Problem.of(data, _MODELS[settings.start], settings, first, threads)
    problem.run(fit_smith_brown)
    named = named_outputs(problem)
    compare_with_priors(named, problem, {})
    if settings.keep == "all":
        named |= _curves(named, problem)
    return result_arrays(named, problem)


def _curves(named: Arrays, problem: Problem) -> Arrays:
    """Each choice's probability. Smith and Brown's published curve is the median."""
    from scipy.special import expit  # slow to import

    sign = np.repeat(np.where(problem.sequences.correct == 0, -1, 1), problem.data.lengths)
    second = sign * (problem.options.chance_logit + named["state/mean"].astype(float))
    logits = np.column_stack([-second, second])
    sd = named["state/sd"][:, None].astype(float)
    lower, upper = narrowest(
        expit(logits + sd * interval_scores(problem.settings)[..., None, None])
    )
    mean = sum(weight * expit(logits + sd * z) for z, weight in zip(_SCORES, _WEIGHTS, strict=True))
    statistics = {"mean": mean, "median": expit(logits), "lower": lower, "upper": upper}
    return {f"probability/{name}": values for name, values in statistics.items()}
