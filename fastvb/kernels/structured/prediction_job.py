"""Each trial's choice probabilities given only the trials before it."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import Drawn, Sequences, sequence_at
from fastvb.kernels.filters.interface import Filter, new_filter, predict_choices, start, step
from fastvb.kernels.samplers.density import IMPOSSIBLE
from fastvb.kernels.simd.aliases import Floats, Integers, LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, log
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, largest, spread, total, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track, at_trial, begin

_LEAST_MASS = 1e-37  # whose log is finite in float32
_LEAST_SHARE_EFFECTIVE = 0.5  # of the draws; with fewer, they must be drawn afresh


class Sums(NamedTuple):
    """For each trial, over the draws, with weights in units of exp(log_scales)."""

    predictions: Floats  # (trials, L), weighted
    squared_weights: Floats
    log_scales: Floats


@equation
def _add_trial(sums: Sums, k: int, log_weight: Lanes, predicted: LaneArray) -> None:
    log_scale = max(largest(log_weight), sums.log_scales[k])
    weight = exp_negative(log_weight - log_scale)
    kept = math.exp(sums.log_scales[k] - log_scale)
    for choice in range(len(predicted)):
        added = total(where(log_weight > IMPOSSIBLE, weight * predicted[choice], 0))
        sums.predictions[k, choice] = kept * sums.predictions[k, choice] + added
    sums.squared_weights[k] = kept * kept * sums.squared_weights[k] + total(weight * weight)
    sums.log_scales[k] = log_scale


@kernel
def _add_block(work: Filter, track: Track, known: int, predicted: LaneArray, sums: Sums) -> None:
    begin(track.theta, track.local)
    belief = start(work, track)
    log_weight = spread(0)
    for k in range(track.stop - track.start):
        at_trial(track, k)
        if k >= known:
            predict_choices(work, track, k, belief, predicted)
            _add_trial(sums, k, log_weight, predicted)
        belief, mass, log_scale = step(work, track, k, belief, False)
        if k >= known:
            log_weight += log(max(mass, _LEAST_MASS)) + log_scale + (mass - mass)
            log_weight = max(log_weight, IMPOSSIBLE)  # in place of NaN


@routine
def predict_sequence(
    index: int, data: Sequences, drawn: Drawn, known: Integers, out: Floats
) -> None:
    """Fill a sequence's rows of `out` (T, L) from trial known[index] on, and advance that count.

    The parameter draws must rest on those first trials alone. All that each later trial observes
    reweights them, for as long as enough of them stay effective.
    """
    first, stop, correct = sequence_at(data, index)
    thetas = as_lanes(drawn.thetas[drawn.group[index]])
    trials = stop - first
    count = out.shape[1]
    work = new_filter(data, trials)
    predicted = new_lanes(1, count)[0]
    sums = Sums(np.zeros((trials, count)), np.zeros(trials), np.empty(trials))
    sums.log_scales.fill(-math.inf)
    for block in range(len(thetas)):
        track = Track(data, first, stop, correct, thetas[block], work.locals[0])
        _add_block(work, track, known[index], predicted, sums)

    fewest = 0.0  # the first trial is always predicted
    for k in range(known[index], trials):
        weights = 0.0
        for choice in range(count):
            weights += sums.predictions[k, choice]
        if weights * weights < fewest * sums.squared_weights[k]:
            break
        for choice in range(count):
            out[first + k, choice] = sums.predictions[k, choice] / weights
        known[index] = k + 1
        fewest = _LEAST_SHARE_EFFECTIVE * len(thetas) * WIDTH
