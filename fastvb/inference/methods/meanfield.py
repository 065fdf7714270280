"""The paper's method. Its posterior is normal or gamma, so its intervals have closed forms."""

from dataclasses import replace

import numpy as np

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.interval_ends import exact_interval, normal_interval
from fastvb.inference.naming import compare_with_priors, named_outputs, result_arrays
from fastvb.inference.problem import Problem
from fastvb.kernels.meanfield.job import fit_meanfield
from fastvb.kernels.meanfield.noise import summary_noise, sweep_noise
from fastvb.model.parameters import derived_of, parameters_of
from fastvb.model.specification import Model
from fastvb.settings import Settings


def fit(data: Dataset, model: Model, settings: Settings, first: int, threads: int | None) -> Arrays:
    problem = Problem.of(data, model, settings, first, threads)
    design = settings.seed, settings.moment_draws, len(problem.priors.table)
    options = problem.options._replace(
        noise=sweep_noise(*design), summary_noise=summary_noise(*design)
    )
    replace(problem, options=options).run(fit_meanfield)
    named = named_outputs(problem)
    compare_with_priors(named, problem, {})
    for name, parameter in parameters_of(model).items():
        ends = exact_interval(parameter, named[f"{name}/mean"], named[f"{name}/sd"], settings)
        named[f"{name}/lower"], named[f"{name}/upper"] = ends
    return result_arrays(named | _logit_steps(named, model, settings), problem)


def _logit_steps(named: Arrays, model: Model, settings: Settings) -> Arrays:
    """Normal, by the delta method: near enough if the precision is known as closely as claimed."""
    precision = named["precision/mean"][:, None]
    precision_sd = named["precision/sd"][:, None]
    mean = derived_of(model)["logit_step"].compute(named["slope/mean"], named["precision/mean"])
    own = named["slope/sd"] ** 2
    count = own.shape[1]
    centred = own * (1 - 2 / count) + own.sum(axis=1, keepdims=True) / count**2
    sd = np.sqrt(centred / precision + (mean * precision_sd / precision / 2) ** 2)
    lower, upper = normal_interval(mean, sd, settings)
    statistics = {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
    return {f"logit_step/{name}": values for name, values in statistics.items()}
