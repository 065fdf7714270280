"""Each trial's choice probabilities given only the trials before it."""

import math

import numpy as np

from fastvb.kernels.buffers import Drawn, Sequences, sequence_at
from fastvb.kernels.filters.interface import Filter, new_filter, predict_choices, start, step
from fastvb.kernels.simd.arrays import Floats, LaneArray
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, log
from fastvb.kernels.simd.lanes import as_lanes, largest, spread, total
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track, at_trial, begin

_LEAST_MASS = 1e-37  # whose log is finite in float32


@kernel
def _add_block(
    work: Filter, track: Track, known: int, predicted: LaneArray, sums: Floats, scales: Floats
) -> None:
    """Add a block's weighted predictions to `sums` (trials, choices), which are in exp(scales)."""
    begin(track.theta, track.local)
    belief = start(work, track)
    log_weight = spread(0)
    for k in range(track.stop - track.start):
        at_trial(track, k)
        if k >= known:
            predict_choices(work, track, k, belief, predicted)
            scale = max(largest(log_weight), scales[k])
            weight, kept = exp_negative(log_weight - scale), math.exp(scales[k] - scale)
            for choice in range(len(predicted)):
                sums[k, choice] = kept * sums[k, choice] + total(weight * predicted[choice])
            scales[k] = scale
        belief, mass, log_scale = step(work, track, k, belief, False)
        if k >= known:
            log_weight += log(max(mass, _LEAST_MASS)) + log_scale


@routine
def predict_sequence(index: int, data: Sequences, drawn: Drawn, known: int, out: Floats) -> None:
    """Fill a sequence's rows of `out` (T, L) from trial `known` on.

    The parameter draws must rest on its first `known` trials alone (or on other sequences). All
    that each later trial observes reweights them.
    """
    first, stop, correct = sequence_at(data, index)
    thetas, count = as_lanes(drawn.thetas[drawn.group[index]]), out.shape[1]
    work, predicted = new_filter(data, stop - first), new_lanes(1, count)[0]
    sums, scales = np.zeros((stop - first, count)), np.empty(stop - first)
    scales.fill(-math.inf)
    for block in range(len(thetas)):
        track = Track(data, first, stop, correct, thetas[block], work.locals[0])
        _add_block(work, track, known, predicted, sums, scales)
    for k in range(known, stop - first):
        mass = 0.0
        for choice in range(count):
            mass += sums[k, choice]
        for choice in range(count):
            out[first + k, choice] = sums[k, choice] / mass
