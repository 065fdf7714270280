"""A group: the sequences that share one parameter set. Usually it is a single sequence."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastvb.kernels.buffers import Sequences, sequence_at
from fastvb.kernels.filters.interface import add_gradient, new_filter, run_filter
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Integers, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import add_exactly
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION

_END_OF_SEQUENCE = 1000  # unlike any choice


class Group(NamedTuple):
    first: int  # of its sequences
    offsets: Integers  # their bounds in the data
    work: Any  # the filter


@routine
def open_group(data: Sequences, index: int) -> Group:
    first = data.groups[index]
    offsets = data.offsets[first : data.groups[index + 1] + 1]
    longest = 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    return Group(first, offsets, new_filter(data, longest))


@routine
def stream_of(data: Sequences, first: int, stop: int, purpose: int) -> Stream:
    """Keyed by the sequences' contents, so that equal data get equal answers in any place."""
    stream = streams.open_stream(data.seed, 0, purpose)
    for index in range(first, stop):
        start, end, correct = sequence_at(data, index)
        streams.absorb(stream, correct + _END_OF_SEQUENCE)
        for row in range(start, end):
            streams.absorb(stream, data.choices[row])
            for column in range(data.columns.shape[1]):
                value = data.columns[row, column]
                streams.absorb(
                    stream, -1 if math.isnan(value) else np.float32(value).view(np.int32)
                )
    return stream


@equation
def trials_in(group: Group) -> int:
    return group.offsets[-1] - group.offsets[0]


@kernel
def group_log_likelihood(group: Group, theta: LaneArray, skipped: int, trials: int) -> Lanes:
    """Of so many of the group's trials, after the first `skipped`."""
    data = group.work.data
    first = group.offsets[0] + skipped
    summed = lost = spread(0)
    for i in range(len(group.offsets) - 1):
        start, stop, correct = sequence_at(data, group.first + i)
        start, stop = max(start, first), min(stop, first + trials)
        if start < stop:
            track = Track(data, start, stop, correct, theta, group.work.locals[0])
            summed, lost = add_exactly(summed, lost, run_filter(group.work, track, False))
    return summed


@kernel
def group_log_likelihood_and_gradient(group: Group, theta: LaneArray, gradient: LaneArray) -> Lanes:
    """Overwrites `gradient` with the derivatives by the parameters."""
    data = group.work.data
    for row in range(len(gradient)):
        gradient[row] = spread(0)
    summed = lost = spread(0)
    for i in range(len(group.offsets) - 1):
        start, stop, correct = sequence_at(data, group.first + i)
        track = Track(data, start, stop, correct, theta, group.work.locals[0])
        summed, lost = add_exactly(summed, lost, run_filter(group.work, track, True))
        add_gradient(group.work, track, gradient)
    gradient[PRECISION] /= theta[PRECISION]
    return summed
