"""The gradient of the scalar filter's log-likelihood, by running its steps backwards.

`on` holds the derivatives by a belief's mean, variance and third moment.
"""

from fastvb.kernels.filters import interface
from fastvb.kernels.filters.scalar.three_moments import (
    Moments,
    ScalarFilter,
    nodes_ahead,
    tilted_moments,
)
from fastvb.kernels.observations import trial
from fastvb.kernels.observations.nodes import POINTS, WEIGHT, Z_SQUARED, Z, node_count, node_offset
from fastvb.kernels.observations.softmax import slope_range
from fastvb.kernels.paths import transition
from fastvb.kernels.simd.aliases import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track, at_trial, pass_back
from fastvb.kernels.vector_layout import DRIFT, PRECISION, RETENTION

Derivatives = tuple[Lanes, Lanes, Lanes]


@equation
def _pass_update(
    work: ScalarFilter, track: Track, k: int, before: Moments, on: Derivatives, gradient: LaneArray
) -> Derivatives:
    """Carry `on` back through trial k's observations."""
    table = work.nodes
    nodes = nodes_ahead(track, k, before)
    row = trial.weigh_nodes(track, k, nodes, table)[0]
    mass, shift, variance, third = tilted_moments(nodes, table[row])
    share = 1 / mass
    on_mean = on_linear = on_square = spread(0)
    for i in range(node_count(nodes)):
        e = node_offset(nodes, i) - shift
        excess = e * e - variance
        weight = POINTS[nodes.half, i, WEIGHT] * share / table[row, i]
        skew = e * (excess - 2 * variance) - third
        table[trial.PULLS, i] = weight * (1 + on[0] * e + on[1] * excess + on[2] * skew)
        on_position = weight * (on[0] + 2 * on[1] * e + 3 * on[2] * excess)
        on_mean += on_position
        on_linear += on_position * POINTS[nodes.half, i, Z]
        on_square += on_position * POINTS[nodes.half, i, Z_SQUARED]
    more = trial.pass_nodes(track, k, nodes, table, work.locals[1], gradient)
    on_mean += more[0]
    on_linear += more[1]
    on_square += more[2]
    reciprocal = 1 / nodes.linear
    on_third = (on_square - 2 * nodes.square * reciprocal * on_linear) * reciprocal * reciprocal
    return on_mean, 0.5 * on_linear * reciprocal - nodes.square * on_third, on_third * (1 / 6)


@interface.add_gradient.register(ScalarFilter)
@kernel
def _add_gradient(work: ScalarFilter, track: Track, gradient: LaneArray) -> None:
    on_local = work.locals[1]
    for row in range(len(on_local)):
        on_local[row] = spread(0)
    on = (spread(0), spread(0), spread(0))
    steepness = slope_range(track.local)
    for k in range(track.stop - track.start - 1, -1, -1):
        at_trial(track, k)
        mean, variance, third = work.filtered[k, 0], work.filtered[k, 1], work.filtered[k, 2]
        if trial.is_observed(track, k):
            before = Moments(mean, variance, third, steepness)
            on = _pass_update(work, track, k, before, on, gradient)
        a, _, noise = transition(track.local, mean, variance)
        on_local[RETENTION] += on[0] * mean + a * (2 * variance * on[1] + 3 * a * third * on[2])
        on_local[DRIFT] += on[0]
        on_local[PRECISION] -= on[1] * noise
        on = a * on[0], a * a * on[1], a * a * a * on[2]
        if len(track.data.effects) or k == 0:
            pass_back(track, k, on_local, gradient)
