"""A group: the sequences that share one parameter set. Usually it is a single sequence."""

from typing import Any, NamedTuple

from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import target_choice
from fastvb.kernels.elementary import add_exactly
from fastvb.kernels.lanes import Array, Lanes, spread
from fastvb.kernels.layout import Priors, Sequences, as_index, choice_count, prior_for
from fastvb.kernels.structured.recursions import new_filter, run_adjoint, run_filter


class Group(NamedTuple):
    first: int  # of its sequences
    offsets: Array  # their bounds in the data
    work: Any  # the recursion's filter


@routine
def open_group(index: int, data: Sequences, priors: Priors) -> tuple[Group, Array, int]:
    """The group, its prior table, and the choice that orients it."""
    correct = as_index(data.correct[data.groups[index]])
    prior = prior_for(priors, index, correct)
    offsets, longest = data.offsets[data.groups[index] : data.groups[index + 1] + 1], 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    target = target_choice(
        data.choices[offsets[0] : offsets[-1]],
        correct,
        choice_count(prior[: len(prior) - data.extras]),
    )
    return Group(data.groups[index], offsets, new_filter(data, prior, longest)), prior, target


@kernel
def log_likelihood(theta: Array, group: Group, trials: int) -> Lanes:
    """Of the group's first `trials` trials."""
    summed, lost, end = spread(0), spread(0), group.offsets[0] + trials
    for i in range(len(group.offsets) - 1):
        start, stop = group.offsets[i], min(group.offsets[i + 1], end)
        if start >= end:
            break
        summed, lost = add_exactly(
            summed, lost, run_filter(group.work, theta, group.first + i, stop - start, False)
        )
    return summed


@kernel
def log_likelihood_and_gradient(theta: Array, group: Group, gradient: Array) -> Lanes:
    """Overwrites `gradient`; PRECISION's is with respect to its log."""
    for row in range(len(gradient)):
        gradient[row] = spread(0)
    summed, lost = spread(0), spread(0)
    for i in range(len(group.offsets) - 1):
        index, trials = group.first + i, group.offsets[i + 1] - group.offsets[i]
        summed, lost = add_exactly(summed, lost, run_filter(group.work, theta, index, trials, True))
        run_adjoint(group.work, theta, index, gradient)
    return summed
