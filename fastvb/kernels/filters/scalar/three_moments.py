"""The scalar filter's forward steps.

In a long run of one choice the state piles up against the point where another choice would start,
and a Gaussian misjudges the likelihood by whole nats. So the prediction is taken as
mean + linear z + square (z² - 1), with z standard normal, which matches three moments; each update
finds the next three by quadrature.
"""

import math
from typing import Any, NamedTuple

from fastvb.kernels import kalman
from fastvb.kernels.buffers import Sequences
from fastvb.kernels.filters import interface
from fastvb.kernels.observations import trial
from fastvb.kernels.observations.nodes import (
    POINTS,
    WEIGHT,
    Nodes,
    node_count,
    node_offset,
    place_nodes,
)
from fastvb.kernels.observations.softmax import slope_range, softmax
from fastvb.kernels.paths import add_moments, transition
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import spread, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import RETENTION

_LEAST_VARIANCE = 0.02  # of the prediction's; the nodes cannot resolve a sharper update
_LEAST_MASS = 1e-30
_EXPLODED_LOGITS = 20.0  # in one sd; the nodes are then over five logits apart
_RULED_OUT = 1e6  # 1 / the choice's probability at the central node
_UNEXPECTED = 0.2  # a choice's probability; an exploded state of unknown sign gives a half


class ScalarSequences(Sequences):
    """Data for this filter."""


class ScalarFilter(NamedTuple):
    data: Sequences
    locals: LaneArray  # (2, core): a trial's parameters, and the derivatives by them
    filtered: LaneArray  # (trials + 1, 3): means, variances and third central moments
    nodes: LaneArray  # see `observations.trial`
    splices: LaneArray  # (4, trials + 1), for `splicing`


class Moments(NamedTuple):
    """A belief."""

    mean: Lanes
    variance: Lanes
    third: Lanes
    slope_range: Lanes  # the same on every trial


@interface.new_filter.register(ScalarSequences)
@routine
def _new_filter(data: Sequences, longest: int) -> ScalarFilter:
    return ScalarFilter(
        data,
        new_lanes(2, data.core),
        new_lanes(longest + 1, 3),
        trial.new_node_table(),
        new_lanes(4, longest + 1),
    )


@equation
def _keep(work: ScalarFilter, row: int, belief: Moments) -> None:
    work.filtered[row, 0] = belief.mean
    work.filtered[row, 1] = belief.variance
    work.filtered[row, 2] = belief.third


@equation
def _predict(theta: LaneArray, belief: Moments) -> Moments:
    retention, drift, noise = transition(theta, belief.mean, belief.variance)
    mean, variance = kalman.predict(belief.mean, belief.variance, retention, drift, noise)
    third = retention * retention * retention * belief.third
    return Moments(mean, variance, third, belief.slope_range)


@equation
def nodes_ahead(track: Track, k: int, belief: Moments) -> Nodes:
    """For trial k's state, from the belief about the one before."""
    ahead = _predict(track.local, belief)
    sharpness = trial.sharpness(track, k, belief.slope_range)
    return place_nodes(ahead.mean, ahead.variance, ahead.third, sharpness)


@equation
def tilted_moments(nodes: Nodes, inverse: LaneArray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The mean likelihood, then the mean's shift, the variance and the third moment given it."""
    mass = spread(_LEAST_MASS)
    first = second = third = spread(0)
    for i in range(node_count(nodes)):
        offset = node_offset(nodes, i)
        weight = POINTS[nodes.half, i, WEIGHT] / inverse[i]
        mass += weight
        weight *= offset
        first += weight
        weight *= offset
        second += weight
        third += weight * offset
    share = 1 / mass
    shift, second = first * share, second * share
    variance = max(second - shift * shift, _LEAST_VARIANCE * nodes.linear * nodes.linear)
    return mass, shift, variance, third * share - shift * (3 * second - 2 * shift * shift)


@equation
def _is_lost(
    theta: LaneArray, nodes: Nodes, steepness: Lanes, mass: Lanes, inverse: LaneArray
) -> Any:
    """The lanes whose state has exploded, and which now meet a choice that they did not expect.

    Such a state cannot come back, though three moments would give it a tail that does.
    """
    logit_sd = where(abs(theta[RETENTION]) > 1, nodes.linear * steepness, 0)
    logit_sd = where(inverse[nodes.half] > _RULED_OUT, logit_sd, 0)
    return where(mass < _UNEXPECTED, logit_sd, 0) > _EXPLODED_LOGITS


@interface.start.register(ScalarFilter)
@equation
def _start(work: ScalarFilter, track: Track) -> Moments:
    state = track.data.states[0]
    variance = state.initial_sd * state.initial_sd
    belief = Moments(
        spread(state.initial_mean), spread(variance), spread(0), slope_range(track.local)
    )
    _keep(work, 0, belief)
    return belief


@interface.step.register(ScalarFilter)
@equation
def _step(
    work: ScalarFilter, track: Track, k: int, belief: Moments, keep: bool
) -> tuple[Moments, Lanes, Lanes]:
    mass = spread(1)
    log_scale = spread(0)
    if trial.is_observed(track, k):
        nodes = nodes_ahead(track, k, belief)
        row, log_scale = trial.weigh_nodes(track, k, nodes, work.nodes)
        mass, shift, variance, third = tilted_moments(nodes, work.nodes[row])
        is_lost = _is_lost(track.local, nodes, belief.slope_range, mass, work.nodes[row])
        mass = where(is_lost, _LEAST_MASS, mass)
        if keep:  # no path can be drawn there, so a fit that comes to it fails
            shift = where(is_lost, math.nan, shift)
        belief = Moments(nodes.mean + shift, variance, third, belief.slope_range)
    else:
        belief = _predict(track.local, belief)
    if keep:
        _keep(work, k + 1, belief)
    return belief, mass + (belief.mean - belief.mean), log_scale


@interface.predict_choices.register(ScalarFilter)
@kernel
def _predict_choices(
    work: ScalarFilter, track: Track, k: int, belief: Moments, out: LaneArray
) -> None:
    ahead = _predict(track.local, belief)
    nodes = place_nodes(ahead.mean, ahead.variance, ahead.third, belief.slope_range)
    terms = work.locals[1][: len(out)]
    for choice in range(len(out)):
        out[choice] = spread(0)
    for i in range(node_count(nodes)):
        share = softmax(track.local, nodes.mean + node_offset(nodes, i), terms)
        for choice in range(len(out)):
            out[choice] += terms[choice] * share * POINTS[nodes.half, i, WEIGHT]


@interface.add_filtered.register(ScalarFilter)
@kernel
def _add_filtered(work: ScalarFilter, track: Track, sums: Floats) -> None:
    for k in range(track.stop - track.start):
        add_moments(work.filtered[k + 1, 0], work.filtered[k + 1, 1], sums, k)
