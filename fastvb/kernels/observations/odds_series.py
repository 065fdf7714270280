"""The choice's likelihood at a row of nodes, and its derivatives, with three exps a rival."""

from fastvb.kernels.observations.nodes import (
    POINTS,
    SPACINGS,
    Z_SQUARED,
    Nodes,
    Z,
    node_count,
    node_offset,
)
from fastvb.kernels.observations.softmax import line_against, rival
from fastvb.kernels.simd.aliases import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.elementary import LOG_2, exp2_unchecked
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.vector_layout import choice_count, intercept_of, slope_of

# With the nodes within _REACH logits of their centre (twice that, once warped), odds clamped at
# _CLAMP there stay negligible or overwhelming, and within float32.
_REACH, _CLAMP = 21.0, 38.0
_STEEPEST = 60.0  # logits in one sd; the odds' sixteenth roots reach this far


@equation
def _series(level: Lanes, slope: Lanes, nodes: Nodes, root: int) -> tuple[Lanes, Lanes, Lanes]:
    """A root of the odds at the first node, its ratio to the next, and that ratio's growth.

    The log-odds are quadratic in the node's index: three exps, then two products a node.
    """
    unit = 1 / (root * LOG_2)
    spacing = SPACINGS[nodes.half]
    curvature = nodes.square * (spacing * spacing * unit)
    step = nodes.linear * (spacing * unit) + (1 - 2 * nodes.half) * curvature
    centre = min(max(level, -_CLAMP * root), _CLAMP * root) * unit
    return (
        exp2_unchecked(centre + slope * (node_offset(nodes, 0) * unit)),
        exp2_unchecked(slope * step),
        exp2_unchecked(slope * (curvature + curvature)),
    )


@equation
def add_odds(
    theta: LaneArray, other: int, chosen: int, nodes: Nodes, start: LaneArray, out: LaneArray
) -> None:
    """out[i] = start[i] + the odds of `other` against `chosen` at node i."""
    slope, intercept = line_against(theta, other, chosen)
    level = slope * nodes.mean + intercept
    if nodes.reach < _REACH:
        term, ratio, growth = _series(level, slope, nodes, 1)
        for i in range(node_count(nodes)):
            out[i] = start[i] + term
            term *= ratio
            ratio *= growth
    else:
        # A line too steep even for that is flattened. It still jumps from one node to the next.
        flatten = min(_STEEPEST / abs(slope * nodes.linear), 1)
        term, ratio, growth = _series(level * flatten, slope * flatten, nodes, 16)
        for i in range(node_count(nodes)):
            root = min(max(term, 0.01), 100)
            root *= root
            root *= root
            root *= root
            out[i] = start[i] + root * root
            term *= ratio
            ratio *= growth


@equation
def invert_choice(
    theta: LaneArray, chosen: int, nodes: Nodes, ones: LaneArray, out: LaneArray
) -> None:
    """out = 1 / P(chosen | x) at each node."""
    for index in range(choice_count(theta) - 1):
        add_odds(theta, rival(chosen, index), chosen, nodes, out if index else ones, out)


@equation
def pass_choice(
    theta: LaneArray,
    chosen: int,
    nodes: Nodes,
    pulls: LaneArray,
    zeros: LaneArray,
    odds: LaneArray,
    on_theta: LaneArray,
) -> tuple[Lanes, Lanes, Lanes]:
    """Carry `pulls`, minus the derivatives by `invert_choice`'s values, back to its inputs.

    Adds to `on_theta`, and returns the derivatives by the nodes' mean, linear and square terms.
    """
    on_mean = on_linear = on_square = spread(0)
    for index in range(choice_count(theta) - 1):
        other = rival(chosen, index)
        add_odds(theta, other, chosen, nodes, zeros, odds)
        level = linear = square = spread(0)
        for i in range(node_count(nodes)):
            pull = pulls[i] * odds[i]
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
