"""All that one trial observed, as a function of a scalar state: the filters' one interface to it.

Call `at_trial` first.
"""

import math

from fastvb.kernels.buffers import UNKNOWN, as_index
from fastvb.kernels.observations import signals
from fastvb.kernels.observations.nodes import (
    MAX_NODES,
    POINTS,
    Z_SQUARED,
    Nodes,
    Z,
    node_count,
    node_offset,
)
from fastvb.kernels.observations.odds_series import invert_choice, pass_choice
from fastvb.kernels.observations.signals import has_signals
from fastvb.kernels.observations.softmax import draw_choice, odds_against
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track

# Rows of the table of values at the nodes. The inverses are 1 / a likelihood.
_ZEROS, _ONES, _CHOICE_INVERSE, _WHOLE_INVERSE, _ODDS, PULLS = range(6)
_PEAK_NARROWING = 5.0  # a signal's peak needs closer nodes than a logit's step of the same width


@routine
def new_node_table() -> LaneArray:
    table = new_lanes(PULLS + 1, MAX_NODES)
    for i in range(MAX_NODES):
        table[_ZEROS, i] = spread(0)
        table[_ONES, i] = spread(1)
    return table


@equation
def chosen_on(track: Track, k: int) -> int:
    return as_index(track.data.choices[track.start + k])


@equation
def is_observed(track: Track, k: int) -> bool:
    return chosen_on(track, k) != UNKNOWN or has_signals(track, k)


@equation
def sharpness(track: Track, k: int, slope_range: Lanes) -> Lanes:
    """How fast the log-likelihood can change with the state, as the slope of a logit."""
    if not has_signals(track, k):
        return slope_range
    from_signals = _PEAK_NARROWING * signals.squared_sharpness(track, k)
    return math.sqrt(slope_range * slope_range + from_signals)


@equation
def likelihood_ratio(track: Track, k: int, x: Lanes, other: Lanes) -> tuple[Lanes, Lanes]:
    """(ratio, log_ratio), such that the likelihood at x is ratio exp(log_ratio) times `other`'s."""
    ratio, log_ratio = spread(1), spread(0)
    chosen = chosen_on(track, k)
    if chosen != UNKNOWN:
        against_other = odds_against(track.local, chosen, other)
        ratio = (1 + against_other) / (1 + odds_against(track.local, chosen, x))
    if has_signals(track, k):
        no_gradient = track.local[:0]
        log_ratio += signals.log_likelihood(track, k, x, x, no_gradient)[0]
        log_ratio -= signals.log_likelihood(track, k, other, x, no_gradient)[0]
    return ratio, log_ratio


@kernel
def _add_signals(track: Track, k: int, nodes: Nodes, inverse: LaneArray, out: LaneArray) -> Lanes:
    """out = inverse / the signals' likelihood, scaled by its peak, whose log is returned."""
    peak = spread(-math.inf)
    for i in range(node_count(nodes)):
        x = nodes.mean + node_offset(nodes, i)
        out[i] = signals.log_likelihood(track, k, x, x, out[:0])[0]
        peak = max(out[i], peak)
    for i in range(node_count(nodes)):
        out[i] = inverse[i] * exp(peak - out[i])
    return peak


@equation
def weigh_nodes(track: Track, k: int, nodes: Nodes, table: LaneArray) -> tuple[int, Lanes]:
    """(row, log_scale), such that the likelihood at node i is exp(log_scale) / table[row, i]."""
    row = _ONES
    chosen = chosen_on(track, k)
    if chosen != UNKNOWN:
        row = _CHOICE_INVERSE
        invert_choice(track.local, chosen, nodes, table[_ONES], table[row])
    if has_signals(track, k):
        return _WHOLE_INVERSE, _add_signals(track, k, nodes, table[row], table[_WHOLE_INVERSE])
    return row, spread(0)


@equation
def pass_nodes(
    track: Track, k: int, nodes: Nodes, table: LaneArray, on_local: LaneArray, gradient: LaneArray
) -> tuple[Lanes, Lanes, Lanes]:
    """After `weigh_nodes`, carry back table[PULLS], the derivatives by each node's log-likelihood.

    Adds to the derivatives by the local and by the other parameters, and returns those by the
    nodes' mean, linear and square terms.
    """
    on_mean = on_linear = on_square = spread(0)
    pulls = table[PULLS]
    if has_signals(track, k):
        for i in range(node_count(nodes)):
            x = nodes.mean + node_offset(nodes, i)
            push = pulls[i] * signals.log_likelihood(track, k, x, pulls[i], gradient)[1]
            on_mean += push
            on_linear += push * POINTS[nodes.half, i, Z]
            on_square += push * POINTS[nodes.half, i, Z_SQUARED]
    chosen = chosen_on(track, k)
    if chosen == UNKNOWN:
        return on_mean, on_linear, on_square
    for i in range(node_count(nodes)):
        pulls[i] /= table[_CHOICE_INVERSE, i]
    more = pass_choice(track.local, chosen, nodes, pulls, table[_ZEROS], table[_ODDS], on_local)
    return on_mean + more[0], on_linear + more[1], on_square + more[2]


@equation
def draw_trial(
    track: Track, k: int, x: float, missed_share: float, stream: Stream, probability: Floats
) -> float:
    """Fill trial k's observations and its choices' `probability`; return the choice's log.

    A choice that is marked as missed stays so.
    """
    row = track.start + k
    chosen = draw_choice(track.local, x, stream, probability)
    if streams.uniform(stream) < missed_share or track.data.choices[row] == UNKNOWN:
        chosen = UNKNOWN
    track.data.choices[row] = chosen
    signals.draw_signals(track, k, x, missed_share, stream)
    return 0.0 if chosen == UNKNOWN else math.log(probability[chosen])
