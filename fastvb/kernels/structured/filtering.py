"""A Kalman filter that also carries the state's skew, for a parameter set in each lane.

In a long run of one choice the state piles up against the point where another choice would start,
and a Gaussian misjudges the likelihood by whole nats. So the prediction is taken as
mean + linear z + square (z² - 1), with z standard normal, which matches three moments; each update
finds the next three by quadrature. The filter gives each lane's marginal likelihood, and running it
backwards gives that likelihood's gradient. `theta` is a parameter vector of Lanes.
"""

import math
from typing import NamedTuple

from fastvb.kernels import kalman
from fastvb.kernels.choices import (
    line_against,
    rival,
    slope_range,
)
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import LOG_2, exp, exp_unchecked, log, split_power_of_two
from fastvb.kernels.lanes import WIDTH, Array, Lanes, largest, spread, total
from fastvb.kernels.layout import (
    DRIFT,
    INITIAL,
    PRECISION,
    PRIOR_MEAN,
    PRIOR_SD,
    RETENTION,
    UNKNOWN,
    choice_count,
    intercept_of,
    new_lanes,
    slope_of,
)
from fastvb.kernels.paths import transition
from fastvb.kernels.structured.quadrature import (
    MAX_NODES,
    POINTS,
    SPACINGS,
    WEIGHT,
    Z_SQUARED,
    Z,
    rule_for,
)

_ZEROS, _ONES, _INVERSE, _PULLS, _ODDS = range(5)  # rows of `Filter.nodes`
# With the nodes within GEOMETRIC_REACH logits of their centre (twice that, once warped), odds
# clamped at GEOMETRIC_CLAMP there stay negligible or overwhelming, and within float32.
GEOMETRIC_REACH, GEOMETRIC_CLAMP = 21.0, 38.0
_MOST_SKEW = 0.3  # a sixth of the skewness; beyond it the warp folds over too much


class Filter(NamedTuple):
    """The data, and room to filter one sequence: trials `start` to `stop`."""

    choices: Array
    prior: Array
    filtered: Array  # Lanes (trials + 1, 3): means, variances and third central moments
    nodes: Array  # Lanes (5, MAX_NODES), scratch


class Nodes(NamedTuple):
    """The states mean + linear z + square (z² - 1), at the z of rule `half`."""

    mean: Lanes
    linear: Lanes
    square: Lanes
    half: int
    geometric: bool  # whether their odds can be found by multiplication


@routine
def new_filter(choices: Array, prior: Array, longest: int) -> Filter:
    nodes = new_lanes(5, MAX_NODES)
    for i in range(MAX_NODES):
        nodes[_ZEROS, i], nodes[_ONES, i] = spread(0), spread(1)
    return Filter(choices, prior, new_lanes(longest + 1, 3), nodes)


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
    geometric = largest(sharpness) * half * SPACINGS[half] < GEOMETRIC_REACH
    t = min(max(third / (6 * variance * sd), -_MOST_SKEW), _MOST_SKEW)
    t *= 1 + t * t * (2 / 3 + t * t * (4 / 3 + t * t * 4.5))
    return Nodes(mean, sd * math.sqrt(1 - 2 * t * t), sd * t, half, geometric)


@equation
def nodes_ahead(theta: Array, filtered: Array, k: int) -> Nodes:
    """For the state that follows row k of `filtered`."""
    mean, variance, third = _predict(theta, filtered[k, 0], filtered[k, 1], filtered[k, 2])
    return _place_nodes(mean, variance, third, slope_range(theta))


@equation
def node_offset(nodes: Nodes, i: int) -> Lanes:
    return nodes.linear * POINTS[nodes.half, i, Z] + nodes.square * POINTS[nodes.half, i, Z_SQUARED]


@equation
def _add_odds(
    theta: Array, other: int, chosen: int, nodes: Nodes, start: Array, out: Array
) -> None:
    """out[i] = start[i] + the odds of `other` against `chosen` at node i."""
    slope, intercept = line_against(theta, other, chosen)
    level, half, spacing = slope * nodes.mean + intercept, nodes.half, SPACINGS[nodes.half]
    if nodes.geometric:
        # The log-odds are quadratic in i: three exps, then two products a node.
        bend, step = slope * nodes.square * (spacing * spacing), slope * nodes.linear * spacing
        first = min(max(level, -GEOMETRIC_CLAMP), GEOMETRIC_CLAMP) + slope * node_offset(nodes, 0)
        term, ratio = exp_unchecked(first), exp_unchecked(step + (1 - 2 * half) * bend)
        growth = exp_unchecked(2 * bend)
        for i in range(2 * half + 1):
            out[i] = start[i] + term
            term, ratio = term * ratio, ratio * growth
    else:
        for i in range(2 * half + 1):
            out[i] = start[i] + exp(level + slope * node_offset(nodes, i))


@equation
def _update(
    theta: Array, chosen: int, nodes: Nodes, scratch: Array
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """P(chosen), then the mean's shift, the variance and the third moment given it.

    Leaves 1 / P(chosen | x) at each node in scratch[_INVERSE].
    """
    inverse = scratch[_INVERSE]
    for index in range(choice_count(theta) - 1):
        start = scratch[_INVERSE if index else _ONES]
        _add_odds(theta, rival(chosen, index), chosen, nodes, start, inverse)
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
def run_filter(theta: Array, work: Filter, start: int, stop: int, keep: bool) -> Lanes:
    """log P(choices | theta). If `keep`, this overwrites `work.filtered`."""
    choices, filtered, steepness = work.choices[start:stop], work.filtered, slope_range(theta)
    mean, sd = spread(work.prior[INITIAL, PRIOR_MEAN]), spread(work.prior[INITIAL, PRIOR_SD])
    variance, third = sd * sd, spread(0)
    likelihood, twos = spread(1), spread(0)  # its exponent is kept apart, as an exact sum
    filtered[0, 0], filtered[0, 1], filtered[0, 2] = mean, variance, third
    for k in range(len(choices)):
        mean, variance, third = _predict(theta, mean, variance, third)
        if choices[k] != UNKNOWN:
            nodes = _place_nodes(mean, variance, third, steepness)
            mass, shift, variance, third = _update(theta, choices[k], nodes, work.nodes)
            mean += shift
            likelihood, power = split_power_of_two(likelihood * mass)
            twos += power
        if keep:
            filtered[k + 1, 0], filtered[k + 1, 1], filtered[k + 1, 2] = mean, variance, third
    # Splitting loses a NaN, so a lane that overflowed gets it back from the mean.
    return log(likelihood) + twos * LOG_2 + (mean - mean)


@equation
def _update_adjoint(
    theta: Array, chosen: int, nodes: Nodes, on: tuple, scratch: Array, gradient: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """Carry the derivatives `on` the three moments back through an update; add to `gradient`."""
    mass, shift, variance, third = _update(theta, chosen, nodes, scratch)
    inverse, pulls, odds, half = scratch[_INVERSE], scratch[_PULLS], scratch[_ODDS], nodes.half
    on_mean, on_linear, on_square, share = spread(0), spread(0), spread(0), 1 / mass
    for i in range(2 * half + 1):
        likelihood, e = 1 / inverse[i], node_offset(nodes, i) - shift
        weight, excess = POINTS[half, i, WEIGHT] * likelihood * share, e * e - variance
        # By the node's log-likelihood, and by its position.
        pull = 1 + on[0] * e + on[1] * excess + on[2] * (e * (excess - 2 * variance) - third)
        pulls[i] = weight * pull * likelihood
        push = weight * (on[0] + 2 * on[1] * e + 3 * on[2] * excess)
        on_mean += push
        on_linear += push * POINTS[half, i, Z]
        on_square += push * POINTS[half, i, Z_SQUARED]
    for index in range(choice_count(theta) - 1):
        other, level, linear, square = rival(chosen, index), spread(0), spread(0), spread(0)
        _add_odds(theta, other, chosen, nodes, scratch[_ZEROS], odds)
        for i in range(2 * half + 1):
            pull = pulls[i] * odds[i]
            level += pull
            linear += pull * POINTS[half, i, Z]
            square += pull * POINTS[half, i, Z_SQUARED]
        tilt = nodes.mean * level + nodes.linear * linear + nodes.square * square
        gradient[slope_of(chosen)] += tilt
        gradient[slope_of(other)] -= tilt
        gradient[intercept_of(chosen)] += level
        gradient[intercept_of(other)] -= level
        slope = line_against(theta, other, chosen)[0]
        on_mean -= slope * level
        on_linear -= slope * linear
        on_square -= slope * square
    reciprocal = 1 / nodes.linear
    on_third = (on_square - 2 * nodes.square * reciprocal * on_linear) * reciprocal * reciprocal
    return on_mean, 0.5 * on_linear * reciprocal - nodes.square * on_third, on_third * (1 / 6)


@kernel
def run_adjoint(theta: Array, work: Filter, start: int, stop: int, gradient: Array) -> None:
    """After `run_filter`, add to `gradient`."""
    choices, filtered = work.choices[start:stop], work.filtered
    on = spread(0), spread(0), spread(0)
    for k in range(len(choices) - 1, -1, -1):
        mean, variance, third = filtered[k, 0], filtered[k, 1], filtered[k, 2]
        if choices[k] != UNKNOWN:
            nodes = nodes_ahead(theta, filtered, k)
            on = _update_adjoint(theta, choices[k], nodes, on, work.nodes, gradient)
        a, _, noise = transition(theta, mean, variance)
        gradient[RETENTION] += on[0] * mean + a * (2 * variance * on[1] + 3 * a * third * on[2])
        gradient[DRIFT] += on[0]
        gradient[PRECISION] -= on[1] * noise
        on = a * on[0], a * a * on[1], a * a * a * on[2]
