"""The gradient of the scalar filter's log-likelihood, by running its steps backwards."""

from fastvb.kernels import signals
from fastvb.kernels.choices import (
    line_against,
    rival,
    slope_range,
)
from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array, Lanes, spread
from fastvb.kernels.layout import (
    DRIFT,
    PRECISION,
    RETENTION,
    UNKNOWN,
    as_index,
    choice_count,
    intercept_of,
    slope_of,
)
from fastvb.kernels.paths import transition
from fastvb.kernels.signals import has_signals
from fastvb.kernels.structured.filtering import (
    COMBINED,
    ODDS,
    PULLS,
    ZEROS,
    Filter,
    Nodes,
    add_odds,
    node_offset,
    nodes_ahead,
    tilted_moments,
    weigh_choice,
    weigh_signals,
    with_signals,
)
from fastvb.kernels.structured.quadrature import (
    POINTS,
    WEIGHT,
    Z_SQUARED,
    Z,
)
from fastvb.kernels.terms import Track, at_trial, begin, pass_back


@equation
def _pass_choice(
    theta: Array, chosen: int, nodes: Nodes, scratch: Array, on_theta: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """Add to `on_theta` through the choice's likelihood; return what reaches the nodes' terms."""
    on_mean, on_linear, on_square = spread(0), spread(0), spread(0)
    for index in range(choice_count(theta) - 1 if chosen != UNKNOWN else 0):
        other, level, linear, square = rival(chosen, index), spread(0), spread(0), spread(0)
        add_odds(theta, other, chosen, nodes, scratch[ZEROS], scratch[ODDS])
        for i in range(2 * nodes.half + 1):
            pull = scratch[PULLS, i] * scratch[ODDS, i]
            level += pull
            linear += pull * POINTS[nodes.half, i, Z]
            square += pull * POINTS[nodes.half, i, Z_SQUARED]
        tilt = nodes.mean * level + nodes.linear * linear + nodes.square * square
        on_theta[slope_of(chosen)] += tilt
        on_theta[slope_of(other)] -= tilt
        on_theta[intercept_of(chosen)] += level
        on_theta[intercept_of(other)] -= level
        slope = line_against(theta, other, chosen)[0]
        on_mean -= slope * level
        on_linear -= slope * linear
        on_square -= slope * square
    return on_mean, on_linear, on_square


@equation
def _pass_update(
    work: Filter, track: Track, k: int, steepness: Lanes, on: tuple, gradient: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """Carry the derivatives `on` the three moments back through trial k's observations."""
    chosen, signalled, scratch = (
        track.data.choices[track.start + k],
        has_signals(track, k),
        work.nodes,
    )
    if chosen == UNKNOWN and not signalled:
        return on
    nodes = nodes_ahead(
        track.local, work.filtered[k], with_signals(track, k, steepness) if signalled else steepness
    )
    row = of_choice = weigh_choice(track.local, chosen, nodes, scratch)
    if signalled:
        row = COMBINED
        weigh_signals(track, k, nodes, scratch[of_choice], scratch[row])
    mass, shift, variance, third = tilted_moments(nodes, scratch[row])
    on_mean, on_linear, on_square, share = spread(0), spread(0), spread(0), 1 / mass
    for i in range(2 * nodes.half + 1):
        e = node_offset(nodes, i) - shift
        weight, excess = POINTS[nodes.half, i, WEIGHT] * share / scratch[row, i], e * e - variance
        # By the node's log-likelihood, and by its position.
        pull = weight * (
            1 + on[0] * e + on[1] * excess + on[2] * (e * (excess - 2 * variance) - third)
        )
        push = weight * (on[0] + 2 * on[1] * e + 3 * on[2] * excess)
        scratch[PULLS, i] = pull / scratch[of_choice, i]
        if signalled:
            push += (
                pull * signals.log_likelihood(track, k, nodes.mean + shift + e, pull, gradient)[1]
            )
        on_mean += push
        on_linear += push * POINTS[nodes.half, i, Z]
        on_square += push * POINTS[nodes.half, i, Z_SQUARED]
    more = _pass_choice(track.local, chosen, nodes, scratch, work.locals[1])
    on_mean, on_linear, on_square = on_mean + more[0], on_linear + more[1], on_square + more[2]
    reciprocal = 1 / nodes.linear
    on_third = (on_square - 2 * nodes.square * reciprocal * on_linear) * reciprocal * reciprocal
    return on_mean, 0.5 * on_linear * reciprocal - nodes.square * on_third, on_third * (1 / 6)


@kernel
def run_adjoint(work: Filter, theta: Array, index: int, gradient: Array) -> None:
    """After `run_filter`, add to `gradient`."""
    data, local, on_local = work.data, work.locals[0], work.locals[1]
    track = Track(
        data,
        data.offsets[index],
        data.offsets[index + 1],
        as_index(data.correct[index]),
        theta,
        local,
    )
    begin(theta, local)
    for row in range(len(on_local)):
        on_local[row] = spread(0)
    on, steepness = (spread(0), spread(0), spread(0)), slope_range(local)
    for k in range(track.stop - track.start - 1, -1, -1):
        at_trial(track, k)
        on = _pass_update(work, track, k, steepness, on, gradient)
        mean, variance, third = work.filtered[k, 0], work.filtered[k, 1], work.filtered[k, 2]
        a, _, noise = transition(local, mean, variance)
        on_local[RETENTION] += on[0] * mean + a * (2 * variance * on[1] + 3 * a * third * on[2])
        on_local[DRIFT] += on[0]
        on_local[PRECISION] -= on[1] * noise
        on = a * on[0], a * a * on[1], a * a * a * on[2]
        if len(data.effects) or k == 0:
            pass_back(track, k, on_local, gradient)
