"""A group's log-likelihood at given parameter vectors."""

from typing import NamedTuple

from fastvb.kernels.compiling import routine
from fastvb.kernels.lanes import Array, as_lanes
from fastvb.kernels.layout import Priors, Sequences
from fastvb.kernels.structured.group import log_likelihood, open_group


class Evaluation(NamedTuple):
    thetas: Array
    groups: Array  # whose each row of `thetas` is


@routine
def evaluate_group(
    index: int, data: Sequences, priors: Priors, work: Evaluation, out: Array
) -> None:
    group = open_group(work.groups[index], data, priors)[0]
    vectors, values = as_lanes(work.thetas[index]), as_lanes(out[index])
    for block in range(len(vectors)):
        values[block] = log_likelihood(vectors[block], group, group.offsets[-1] - group.offsets[0])
