"""Each trial's choice probabilities given only the trials before it."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.compiling import routine
from fastvb.kernels.elementary import exp_negative, log
from fastvb.kernels.lanes import Array, as_lanes, largest, spread, total
from fastvb.kernels.layout import UNKNOWN, Drawn, Sequences, as_index
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.structured.recursions import new_filter, predict_choices, run_filter
from fastvb.kernels.terms import Track, begin


class Predictions(NamedTuple):
    probability: Array  # (T, L)


@routine
def predict_sequence(
    index: int, data: Sequences, drawn: Drawn, known: int, out: Predictions
) -> None:
    """Fill a sequence's predictions from trial `known` on.

    The parameter draws must rest on its first `known` trials alone (or on other sequences). Each
    later choice reweights them.
    """
    start, stop = data.offsets[index], data.offsets[index + 1]
    thetas, count = as_lanes(drawn.thetas[drawn.group[index]]), out.probability.shape[1]
    work, predicted = new_filter(data, drawn.prior, stop - start), new_lanes(1, count)[0]
    local = new_lanes(1, len(drawn.prior) - data.extras)[0]
    scales, sums = np.empty(stop - start), np.zeros((stop - start, count))
    for block in range(len(thetas)):
        track = Track(data, start, stop, as_index(data.correct[index]), thetas[block], local)
        begin(track.theta, local)
        run_filter(work, track.theta, index, stop - start, True)
        log_weight = spread(0)
        for k in range(known, stop - start):
            predict_choices(work, track, k, predicted)
            # The sums are kept relative to the largest weight so far.
            scale = max(largest(log_weight), scales[k]) if block else largest(log_weight)
            kept, weight = (
                math.exp(scales[k] - scale) if block else 0.0,
                exp_negative(log_weight - scale),
            )
            for choice in range(count):
                sums[k, choice] = kept * sums[k, choice] + total(weight * predicted[choice])
            scales[k] = scale
            if data.choices[start + k] != UNKNOWN:
                log_weight += log(max(predicted[data.choices[start + k]], 1e-37))
    for k in range(known, stop - start):
        mass = 0.0
        for choice in range(count):
            mass += sums[k, choice]
        for choice in range(count):
            out.probability[start + k, choice] = sums[k, choice] / mass
