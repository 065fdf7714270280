"""From what the kernels filled to the arrays of a result, by their paths."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.fields import Arrays, result_fields
from fastvb.inference.interval_ends import exact_interval
from fastvb.inference.packing import layout_of, unpack_parameters
from fastvb.inference.problem import Problem
from fastvb.kernels import buffers
from fastvb.model.parameters import parameters_of
from fastvb.model.specification import is_vector
from fastvb.status import Status

_STATISTICS = {
    "mean": buffers.MEAN,
    "lower": buffers.LOWER,
    "upper": buffers.UPPER,
    "sd": buffers.SD,
}
_KEPT_WHEN_FAILED = ("status", "diagnostics/iterations", "group")
NEVER_LEARNED = -1

# For each parameter, its prior's mean and sd in each sequence: (2, sequences, *shape).
PriorMoments = Mapping[str, NDArray[np.float64]]


def named_outputs(problem: Problem) -> Arrays:
    out = problem.out
    model = problem.model
    by_trial = (-1, len(problem.sequences.states)) if is_vector(model) else (-1,)
    named: Arrays = {
        "status": out.status,
        "log_evidence": out.log_evidence,
        "diagnostics/iterations": out.iterations,
        "learning_trial": out.learning_trial,
        "above_chance": out.above_chance,
        "filtered_state/mean": out.filtered_mean.reshape(by_trial),
        "filtered_state/sd": out.filtered_sd.reshape(by_trial),
    }
    ends = out.crossing_trial[buffers.LOWER : buffers.UPPER + 1]
    np.rint(ends, out=ends)  # the search leaves them between whole numbers
    for statistic, row in _STATISTICS.items():
        named[f"state/{statistic}"] = out.state[row].reshape(by_trial)
        named[f"logit_step/{statistic}"] = out.logit_step[row]
        named[f"crossing_trial/{statistic}"] = out.crossing_trial[row]
        if row < len(out.probability):
            named[f"probability/{statistic}"] = out.probability[row]
        for name in parameters_of(model):
            named[f"{name}/{statistic}"] = out.parameters[row][:, layout_of(model).rows[name]]
    if problem.settings.draws:
        drawn = unpack_parameters(out.drawn_parameters, model)
        paths = out.drawn_state.reshape(*by_trial, problem.settings.draws)
        drawn |= {"log_likelihood": out.drawn_log_likelihood, "state": np.moveaxis(paths, -1, 1)}
        named |= {f"draws/{name}": values for name, values in drawn.items()}
    return named


def compare_with_priors(named: Arrays, problem: Problem, given: PriorMoments) -> None:
    """Put in what is known exactly (fixed values, the prior), and each `shift` and `contraction`.

    `given` replaces the model's prior moments, for the parameters that it holds.
    """
    data = problem.data
    unobserved = named["status"] == Status.NO_DATA
    named["log_evidence"][unobserved] = 0
    for name, parameter in parameters_of(problem.model).items():
        mean, sd = given[name] if name in given else parameter.moments(data.correct, len(data))
        fixed = sd == 0
        known = (fixed.T | unobserved).T
        for statistic in _STATISTICS:
            np.copyto(named[f"{name}/{statistic}"], sd if statistic == "sd" else mean, where=known)
        if unobserved.any():
            ends = exact_interval(parameter, mean[unobserved], sd[unobserved], problem.settings)
            named[f"{name}/lower"][unobserved], named[f"{name}/upper"][unobserved] = ends
        scale = np.divide(1, sd, out=np.zeros_like(sd), where=~fixed)
        named[f"{name}/shift"] = (named[f"{name}/mean"] - mean) * scale
        named[f"{name}/contraction"] = np.where(fixed, 0, 1 - (named[f"{name}/sd"] * scale) ** 2)


def result_arrays(named: Arrays, problem: Problem) -> Arrays:
    """The arrays of `result_fields`, blank wherever a fit failed."""
    data = problem.data
    fields = result_fields(problem.settings, data.correct is not None, problem.model)
    failed = np.isin(named["status"], (Status.FAILED, Status.NOT_RUN))
    if failed.any():
        blank: dict[str, Any] = {"sequence": failed, "trial": np.repeat(failed, data.lengths)}
        for path, field in fields.items():
            if path not in _KEPT_WHEN_FAILED:
                named[path][blank[field.per]] = (
                    NEVER_LEARNED if path == "learning_trial" else np.nan
                )
    return {path: np.ascontiguousarray(named[path], field.dtype) for path, field in fields.items()}
