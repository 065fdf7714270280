"""The default method's two stages: each group's parameters, then each sequence's paths."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.intervals import summarise_draws
from fastvb.inference.limits import is_too_vague
from fastvb.inference.naming import PriorMoments, compare_with_priors, named_outputs, result_arrays
from fastvb.inference.packing import as_vectors, named_parameters
from fastvb.inference.problem import Problem
from fastvb.inference.sampling import Sample, sample_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import UNKNOWN, Drawn, Sequences
from fastvb.kernels.structured.completion import complete_sequence
from fastvb.model.parameters import derived_of
from fastvb.model.specification import Model
from fastvb.settings import Settings
from fastvb.status import Status

_LEAST_SHARE_EFFECTIVE = 0.5  # of the goal for effective draws; with fewer, a fit is flagged


class GroupDraws(NamedTuple):
    """The draws of some sequences' groups, which may have other members elsewhere."""

    sample: Sample
    group: NDArray[np.int64]  # each sequence's
    sizes: NDArray[np.int64]  # each group's sequences in all
    empty: NDArray[np.bool_]  # whether a group has no observed trial
    priors: PriorMoments  # where they are not the model's


def fit(data: Dataset, model: Model, settings: Settings, first: int, threads: int | None) -> Arrays:
    problem = Problem.of(data, model, settings, first, threads)
    failed = np.zeros(len(data), bool)
    arguments = problem.sequences, problem.priors, problem.options
    sample = sample_parameters(*arguments, threads, failed=failed)
    sample.thetas[failed] = np.nan
    alone = np.ones(len(data), np.int64)
    draws = GroupDraws(sample, np.arange(len(data)), alone, _is_empty(problem.sequences), {})
    return complete(problem, draws, ~failed)


def _is_empty(data: Sequences) -> NDArray[np.bool_]:
    signals = data.columns[:, data.signals["column"]]
    observed = (data.choices != UNKNOWN) | ~np.isnan(signals).all(axis=1)
    return np.diff(np.append(0, np.cumsum(observed))[data.offsets]) == 0


def complete(problem: Problem, draws: GroupDraws, only: NDArray[np.bool_] | None = None) -> Arrays:
    """Results from the groups' draws. A group's evidence is divided among its sequences.

    A sequence that `only` leaves out, or whose job raises, keeps the status "not run".
    """
    sample, group, status = draws.sample, draws.group, problem.out.status
    drawn = Drawn(sample.thetas, group)
    arguments = problem.sequences, drawn, problem.options, problem.out
    lengths = problem.data.lengths
    failed = np.zeros(len(lengths), bool)
    run_parallel(complete_sequence, problem.threads, lengths, *arguments, only=only, failed=failed)

    effective, empty = sample.effective_draws[group], draws.empty[group]
    enough = effective >= problem.options.effective_draws * _LEAST_SHARE_EFFECTIVE
    sound = status == Status.OK
    status[sound & (~enough | is_too_vague(problem.model))] = Status.UNRELIABLE
    status[sound & empty] = Status.NO_DATA
    error = sample.log_evidence_error[group] / np.sqrt(draws.sizes[group])
    named = named_outputs(problem) | {
        "log_evidence": sample.log_evidence[group] / draws.sizes[group],
        "log_evidence_error": np.where(empty, 0.0, error),
        "diagnostics/effective_draws": effective,
        "diagnostics/iterations": sample.filter_runs[group],
    }
    compare_with_priors(named, problem, draws.priors)
    return result_arrays(_summarise_derived(problem, drawn, named) | named, problem)


def _summarise_derived(problem: Problem, drawn: Drawn, named: Arrays) -> Arrays:
    """The derived quantities that the kernels do not summarise."""
    found: Arrays = {}
    for name, derived in derived_of(problem.model).items():
        if f"{name}/mean" not in named:
            values = named_parameters(as_vectors(drawn.thetas), problem.model)
            own = derived.compute(*(values[read] for read in derived.reads))
            statistics = summarise_draws(own, problem.settings)
            found |= {f"{name}/{key}": each[drawn.group] for key, each in statistics.items()}
    return found
