"""The default method's two stages: each group's parameters, then each sequence's paths."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.interval_ends import summarise_draws
from fastvb.inference.kernel_options import pack_options
from fastvb.inference.limits import is_too_vague
from fastvb.inference.naming import PriorMoments, compare_with_priors, named_outputs, result_arrays
from fastvb.inference.packing import as_vectors, named_parameters
from fastvb.inference.problem import Problem
from fastvb.inference.sampling import MOST_EVIDENCE_ERROR, Sample, sample_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import UNKNOWN, Drawn, Sequences
from fastvb.kernels.structured.completion import complete_sequence
from fastvb.model.parameters import derived_of
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings
from fastvb.status import Status

_LEAST_SHARE_EFFECTIVE = 0.5  # of the goal for effective draws; with fewer, a fit is flagged
_REFIT_EFFORT = 4  # times as much, which halves the error
_LONGEST_REFIT = 5000  # trials; a refit of a longer sequence could pass the limit on memory


class GroupDraws(NamedTuple):
    """The draws of some sequences' groups, which may have other members elsewhere."""

    sample: Sample
    group: NDArray[np.int64]  # each sequence's
    numbers: NDArray[np.int64]  # each group's, in the whole dataset
    sizes: NDArray[np.int64]  # each group's sequences in all
    empty: NDArray[np.bool_]  # whether a group has no observed trial
    priors: PriorMoments  # where they are not the model's

    def for_kernels(self) -> Drawn:
        return Drawn(self.sample.thetas, self.group, self.numbers)


def fit(data: Dataset, model: Model, settings: Settings, first: int, threads: int | None) -> Arrays:
    """A sequence whose learning trial is a close call is fitted again, with more effort."""
    problem = Problem.of(data, model, settings, first, threads)
    drawn = _fit_alone(problem, np.ones(len(data), bool))
    close = problem.out.is_close_call & (data.lengths <= _LONGEST_REFIT)
    if close.any():
        more = settings.with_more_effort(_REFIT_EFFORT)
        again = _fit_alone(replace(problem, options=pack_options(more, choices_of(model))), close)
        drawn.sample.filter_runs[close] += again.sample.filter_runs[close]
        for name in ("log_evidence", "log_evidence_error", "effective_draws"):
            getattr(drawn.sample, name)[close] = getattr(again.sample, name)[close]
    return _results(problem, drawn)


def complete(problem: Problem, draws: GroupDraws) -> Arrays:
    """Results from the groups' draws."""
    _fill_outputs(problem, draws, None)
    return _results(problem, draws)


def _fit_alone(problem: Problem, only: NDArray[np.bool_]) -> GroupDraws:
    data = problem.sequences
    failed = np.zeros(len(only), bool)
    sample = sample_parameters(data, problem.priors, problem.options, problem.threads, only, failed)
    sample.thetas[failed] = np.nan
    own = np.arange(len(only))
    draws = GroupDraws(sample, own, data.first + own, np.ones_like(own), _is_empty(data), {})
    _fill_outputs(problem, draws, only & ~failed)
    return draws


def _is_empty(data: Sequences) -> NDArray[np.bool_]:
    signals = data.columns[:, data.signals["column"]]
    observed = (data.choices != UNKNOWN) | ~np.isnan(signals).all(axis=1)
    return np.diff(np.append(0, np.cumsum(observed))[data.offsets]) == 0


def _fill_outputs(problem: Problem, draws: GroupDraws, only: NDArray[np.bool_] | None) -> None:
    """A sequence that `only` leaves out, or whose job raises, keeps its status."""
    arguments = problem.sequences, draws.for_kernels(), problem.options, problem.out
    lengths = problem.data.lengths
    failed = np.zeros(len(lengths), bool)
    run_parallel(complete_sequence, problem.threads, lengths, *arguments, only=only, failed=failed)


def _results(problem: Problem, draws: GroupDraws) -> Arrays:
    """A group's evidence is divided among its sequences."""
    sample = draws.sample
    group = draws.group
    status = problem.out.status
    effective = sample.effective_draws[group]
    empty = draws.empty[group]
    enough = effective >= problem.options.effective_draws * _LEAST_SHARE_EFFECTIVE
    enough &= sample.log_evidence_error[group] <= MOST_EVIDENCE_ERROR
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
    return result_arrays(_summarise_derived(problem, draws.for_kernels(), named) | named, problem)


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
