"""Each trial's choice probabilities given only the trials before it."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.choices import softmax
from fastvb.kernels.compiling import routine
from fastvb.kernels.elementary import exp_negative, log
from fastvb.kernels.lanes import Array, as_lanes, largest, spread, total
from fastvb.kernels.layout import UNKNOWN, Drawn, Sequences, new_lanes
from fastvb.kernels.structured.filtering import new_filter, node_offset, nodes_ahead, run_filter
from fastvb.kernels.structured.quadrature import POINTS, WEIGHT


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
    work, rows = new_filter(data.choices, drawn.prior, stop - start), new_lanes(2, count)
    terms, predicted = rows[0], rows[1]
    scales, sums = np.empty(stop - start), np.zeros((stop - start, count))
    for block in range(len(thetas)):
        theta, log_weight = thetas[block], spread(0)
        run_filter(theta, work, start, stop, True)
        for k in range(known, stop - start):
            nodes = nodes_ahead(theta, work.filtered, k)
            for choice in range(count):
                predicted[choice] = spread(0)
            for i in range(2 * nodes.half + 1):
                share = softmax(theta, nodes.mean + node_offset(nodes, i), terms)
                for choice in range(count):
                    predicted[choice] += terms[choice] * share * POINTS[nodes.half, i, WEIGHT]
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
