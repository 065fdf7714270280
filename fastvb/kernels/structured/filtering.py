"""A Kalman filter that also carries the state's skew, for a parameter set in each lane.

In a long run of one choice the state piles up against the point where another choice would start,
and a Gaussian misjudges the likelihood by whole nats. So the prediction is taken as
mean + linear z + square (z² - 1), with z standard normal, which matches three moments; each update
finds the next three by quadrature. The filter gives each lane's marginal likelihood.
`theta` is a parameter vector of Lanes.
"""

import math
from typing import NamedTuple

from fastvb.kernels import kalman, signals
from fastvb.kernels.choices import (
    line_against,
    rival,
    slope_range,
    softmax,
)
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import (
    LOG_2,
    add_exactly,
    exp,
    exp2_unchecked,
    log,
    split_power_of_two,
)
from fastvb.kernels.lanes import WIDTH, Array, Lanes, largest, spread, total
from fastvb.kernels.layout import (
    INITIAL,
    PRIOR_MEAN,
    PRIOR_SD,
    UNKNOWN,
    Sequences,
    as_index,
    choice_count,
)
from fastvb.kernels.paths import transition
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.signals import has_signals
from fastvb.kernels.structured.quadrature import (
    MAX_NODES,
    POINTS,
    SPACINGS,
    WEIGHT,
    Z_SQUARED,
    Z,
    rule_for,
)
from fastvb.kernels.terms import Track, at_trial, begin

ZEROS, ONES, INVERSE, COMBINED, PULLS, ODDS = range(6)  # rows of `Filter.nodes`
# With the nodes within _REACH logits of their centre (twice that, once warped), odds clamped at
# _CLAMP there stay negligible or overwhelming, and within float32.
_REACH, _CLAMP = 21.0, 38.0
_STEEPEST = 60.0  # logits in one sd; the odds' sixteenth roots reach this far
_MOST_SKEW = 0.3  # a sixth of the skewness; beyond it the warp folds over too much


class Filter(NamedTuple):
    """The data, and room to filter one sequence."""

    data: Sequences
    prior: Array
    filtered: Array  # Lanes (trials + 1, 3): means, variances and third central moments
    nodes: Array  # Lanes (6, MAX_NODES), scratch
    locals: Array  # Lanes (2, core parameters), scratch


class Nodes(NamedTuple):
    """The states mean + linear z + square (z² - 1), at the z of rule `half`."""

    mean: Lanes
    linear: Lanes
    square: Lanes
    half: int
    reach: float  # in logits, from the centre to the last, in the steepest lane


@routine
def new_filter(data: Sequences, prior: Array, longest: int) -> Filter:
    nodes = new_lanes(6, MAX_NODES)
    for i in range(MAX_NODES):
        nodes[ZEROS, i], nodes[ONES, i] = spread(0), spread(1)
    return Filter(
        data, prior, new_lanes(longest + 1, 3), nodes, new_lanes(2, len(prior) - data.extras)
    )


@equation
def _predict(
    theta: Array, mean: Lanes, variance: Lanes, third: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    retention, drift, noise = transition(theta, mean, variance)
    mean, variance = kalman.predict(mean, variance, retention, drift, noise)
    return mean, variance, retention * retention * retention * third


@equation
def _place_nodes(mean: Lanes, variance: Lanes, third: Lanes, steepness: Lanes) -> Nodes:
    """Solve variance = linear² + 2 square² and third = 6 variance square - 4 square³, by series."""
    sd = math.sqrt(variance)
    sharpness = sd * steepness
    half = rule_for(total(sharpness) * (1 / WIDTH))
    reach = largest(sharpness) * half * SPACINGS[half]
    t = min(max(third / (6 * variance * sd), -_MOST_SKEW), _MOST_SKEW)
    t *= 1 + t * t * (2 / 3 + t * t * (4 / 3 + t * t * 4.5))
    return Nodes(mean, sd * math.sqrt(1 - 2 * t * t), sd * t, half, reach)


@equation
def nodes_ahead(theta: Array, moments: Array, steepness: Lanes) -> Nodes:
    """For the state that follows a row of `filtered`."""
    mean, variance, third = _predict(theta, moments[0], moments[1], moments[2])
    return _place_nodes(mean, variance, third, steepness)


@equation
def with_signals(track: Track, k: int, steepness: Lanes) -> Lanes:
    """A signal's peak needs closer nodes than a logit's step of the same width."""
    return math.sqrt(steepness * steepness + 5 * signals.squared_sharpness(track, k))


@equation
def node_offset(nodes: Nodes, i: int) -> Lanes:
    return nodes.linear * POINTS[nodes.half, i, Z] + nodes.square * POINTS[nodes.half, i, Z_SQUARED]


@equation
def _series(level: Lanes, slope: Lanes, nodes: Nodes, root: int) -> tuple[Lanes, Lanes, Lanes]:
    """A root of the odds at the first node, its ratio to the next, and that ratio's growth.

    The log-odds are quadratic in the node's index: three exps, then two products a node.
    """
    unit, spacing = 1 / (root * LOG_2), SPACINGS[nodes.half]
    bend = nodes.square * (spacing * spacing * unit)
    step = nodes.linear * (spacing * unit) + (1 - 2 * nodes.half) * bend
    centre = min(max(level, -_CLAMP * root), _CLAMP * root) * unit
    return (
        exp2_unchecked(centre + slope * (node_offset(nodes, 0) * unit)),
        exp2_unchecked(slope * step),
        exp2_unchecked(slope * (bend + bend)),
    )


@equation
def add_odds(theta: Array, other: int, chosen: int, nodes: Nodes, start: Array, out: Array) -> None:
    """out[i] = start[i] + the odds of `other` against `chosen` at node i."""
    slope, intercept = line_against(theta, other, chosen)
    level, last = slope * nodes.mean + intercept, 2 * nodes.half
    if nodes.reach < _REACH:
        term, ratio, growth = _series(level, slope, nodes, 1)
        for i in range(last + 1):
            out[i] = start[i] + term
            term, ratio = term * ratio, ratio * growth
    else:
        # A line too steep even for that is flattened. It still jumps from one node to the next.
        flatten = min(_STEEPEST / abs(slope * nodes.linear), 1)
        term, ratio, growth = _series(level * flatten, slope * flatten, nodes, 16)
        for i in range(last + 1):
            root = min(max(term, 0.01), 100)
            root *= root
            root *= root
            root *= root
            out[i] = start[i] + root * root
            term, ratio = term * ratio, ratio * growth


@kernel
def weigh_signals(track: Track, k: int, nodes: Nodes, inverse: Array, out: Array) -> Lanes:
    """out = inverse / the signals' likelihood, scaled by its peak, whose log is returned."""
    peak = spread(-math.inf)
    for i in range(2 * nodes.half + 1):
        x = nodes.mean + node_offset(nodes, i)
        out[i] = signals.log_likelihood(track, k, x, x, out[:0])[0]
        peak = max(out[i], peak)
    for i in range(2 * nodes.half + 1):
        out[i] = inverse[i] * exp(peak - out[i])
    return peak


@equation
def weigh_choice(theta: Array, chosen: int, nodes: Nodes, scratch: Array) -> int:
    """Fill a row of `scratch` with 1 / P(chosen | x) at each node, and return which."""
    if chosen == UNKNOWN:
        return ONES
    for index in range(choice_count(theta) - 1):
        start = scratch[INVERSE if index else ONES]
        add_odds(theta, rival(chosen, index), chosen, nodes, start, scratch[INVERSE])
    return INVERSE


@equation
def tilted_moments(nodes: Nodes, inverse: Array) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The mean likelihood, then the mean's shift, the variance and the third moment given it."""
    mass, first, second, third = spread(1e-30), spread(0), spread(0), spread(0)
    for i in range(2 * nodes.half + 1):
        weight, offset = POINTS[nodes.half, i, WEIGHT] / inverse[i], node_offset(nodes, i)
        mass += weight
        weight *= offset
        first += weight
        weight *= offset
        second += weight
        third += weight * offset
    share = 1 / mass
    shift, second = first * share, second * share
    variance = max(second - shift * shift, 0.02 * nodes.linear * nodes.linear)
    return mass, shift, variance, third * share - shift * (3 * second - 2 * shift * shift)


@kernel
def run_filter(work: Filter, theta: Array, index: int, trials: int, keep: bool) -> Lanes:
    """log P(a sequence's first `trials` trials | theta). If `keep`, this fills `work.filtered`."""
    data, filtered, scratch, local = work.data, work.filtered, work.nodes, work.locals[0]
    start = data.offsets[index]
    track = Track(data, start, start + trials, as_index(data.correct[index]), theta, local)
    begin(theta, local)
    mean, sd = spread(work.prior[INITIAL, PRIOR_MEAN]), spread(work.prior[INITIAL, PRIOR_SD])
    variance, third, steepness, peaks = sd * sd, spread(0), slope_range(local), scratch[PULLS]
    likelihood, twos = spread(1), spread(0)  # its exponent is kept apart, as an exact sum
    filtered[0, 0], filtered[0, 1], filtered[0, 2] = mean, variance, third
    peaks[0] = peaks[1] = spread(0)
    for k in range(trials):
        at_trial(track, k)
        mean, variance, third = _predict(local, mean, variance, third)
        chosen, signalled = data.choices[start + k], has_signals(track, k)
        if chosen != UNKNOWN or signalled:
            steepest = with_signals(track, k, steepness) if signalled else steepness
            nodes = _place_nodes(mean, variance, third, steepest)
            row = weigh_choice(local, chosen, nodes, scratch)
            if signalled:
                peak, row = (
                    weigh_signals(track, k, nodes, scratch[row], scratch[COMBINED]),
                    COMBINED,
                )
                peaks[0], peaks[1] = add_exactly(peaks[0], peaks[1], peak)
            mass, shift, variance, third = tilted_moments(nodes, scratch[row])
            mean += shift
            likelihood, power = split_power_of_two(likelihood * mass)
            twos += power
        if keep:
            filtered[k + 1, 0], filtered[k + 1, 1], filtered[k + 1, 2] = mean, variance, third
    # Splitting loses a NaN, so a lane that overflowed gets it back from the mean.
    return log(likelihood) + twos * LOG_2 + peaks[0] + (mean - mean)


@kernel
def predict_choices(work: Filter, track: Track, k: int, out: Array) -> None:
    """After `run_filter`, overwrite `out` with trial k's probabilities, given earlier trials."""
    at_trial(track, k)
    nodes, terms = (
        nodes_ahead(track.local, work.filtered[k], slope_range(track.local)),
        work.locals[1],
    )
    for choice in range(len(out)):
        out[choice] = spread(0)
    for i in range(2 * nodes.half + 1):
        share = softmax(track.local, nodes.mean + node_offset(nodes, i), terms[: len(out)])
        for choice in range(len(out)):
            out[choice] += terms[choice] * share * POINTS[nodes.half, i, WEIGHT]
