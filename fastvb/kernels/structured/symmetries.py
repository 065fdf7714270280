"""Changes to the parameters that the likelihood barely notices, which samplers must be told of.

Flipping the state's sign gives two mirror modes. Scaling it against the slopes gives a curved
ridge, which narrows to a funnel towards small slopes. And a subject who favours three or more
choices in turn can be described with their slopes in almost any order, each order a mode.
"""

import math

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.direction import changes_sign, is_slope, is_symmetric
from fastvb.kernels.observations.softmax import mean_slope
from fastvb.kernels.samplers.density import SIDE
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Records, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import exp, log
from fastvb.kernels.simd.lanes import spread, total, where
from fastvb.kernels.simd.streams import uniform_lanes
from fastvb.kernels.structured.space import Mirror, Space, is_anchor, reflected, unfold
from fastvb.kernels.vector_layout import DRIFT, PRECISION, SLOPES, slope_of

_SLIDE = 1.5  # the log of a typical scaling, over √(learned slopes + 1)


@equation
def scale_step(space: Space) -> float:
    """The log of a typical scaling; 0 if the model has no such ridge."""
    has_ridge = space.mirror.exists and space.slopes > 0 and space.prior[PRECISION].sd > 0
    return _SLIDE / math.sqrt(space.slopes + 1) if has_ridge else 0.0


@equation
def scaled_dimensions(space: Space) -> int:
    """`rescale`'s log Jacobian, over the log of its scale."""
    return space.slopes - 1 if space.prior[DRIFT].sd > 0 else space.slopes


@kernel
def log_slope_size(space: Space, point: LaneArray) -> Lanes:
    """The log of the slopes' squared differences, kept finite at 0."""
    core = space.vectors[0][: space.core]
    for row in range(SLOPES, space.core, 2):
        core[row] = spread(space.prior[row].mean)
    for i in range(space.slopes):
        core[space.rows[i]] = point[i]
    level = mean_slope(core)
    square = spread(1e-12)
    for row in range(SLOPES, space.core, 2):
        floor = 0.1 * min(space.prior[row].sd, 1.0)
        square += (core[row] - level) * (core[row] - level) + floor * floor
    return log(square)


@kernel
def rescale(space: Space, point: LaneArray, log_scale: Lanes, out: LaneArray) -> None:
    """Scale the slopes, and the step and drift against them."""
    scale = exp(log_scale)
    for i in range(len(space.rows)):
        value, pivot = point[i], space.mirror.pivots[i]
        if i < space.slopes:
            value = pivot + scale * (value - pivot)
        elif space.rows[i] == DRIFT:
            value /= scale
        elif space.rows[i] == PRECISION:
            value += 2 * log_scale
        out[i] = value
    out[SIDE] = point[SIDE]


@kernel
def reflect(mirror: Mirror, point: LaneArray, side: Lanes, out: LaneArray) -> None:
    """out = the coordinates, reflected in the lanes where `side` is negative."""
    for i in range(len(mirror.pivots)):
        out[i] = reflected(mirror, i, point[i], side)


@kernel
def fold_about(space: Space, axis: Floats, points: LaneArray, weights: LaneArray) -> None:
    """Reflect points, and their sides, so that all lie towards `axis` (parameters).

    The axis then moves to their weighted mean, as in two-means clustering.
    """
    prior = space.prior
    mirror = space.mirror
    vector = space.vectors[0]
    sums = space.vectors[1]
    for row in range(len(prior)):
        sums[row] = spread(0)
    for block in range(len(points)):
        point = points[block]
        projection = spread(0)
        for i in range(len(space.rows)):
            if not math.isnan(mirror.pivots[i]):
                projection += axis[space.rows[i]] * (point[i] - mirror.pivots[i])
        reflect(mirror, point, projection, point)
        point[SIDE] *= where(projection < 0, -1, 1)
        unfold(space, point, spread(1), vector)
        level = mean_slope(vector[: space.core])  # only slopes' differences tell the modes apart
        for row in range(len(prior)):
            value = vector[row] - level if is_slope(prior, row) else vector[row]
            sums[row] += weights[block] * value
    for row in range(len(prior)):
        axis[row] = total(sums[row]) * prior[row].precision


@kernel
def _exchange_rows(
    space: Space, kind: int, one: Lanes, other: Lanes, shift: Lanes, vector: LaneArray
) -> None:
    """Exchange two choices' slopes (0) or intercepts (1), and give `one` the `shift` from `other`.

    A single choice that is fixed or anchored is then put back, with all the rest moved alike.
    """
    pinned_row = 0
    pinned = 0
    of_one = of_other = is_pinned = spread(0)
    for row in range(SLOPES + kind, space.core, 2):
        choice = (row - SLOPES) // 2
        of_one = where(one == choice, vector[row], of_one)
        of_other = where(other == choice, vector[row], of_other)
        if space.prior[row].sd == 0 or is_anchor(row, space.core, space.levels):
            pinned_row = row
            pinned += 1
            is_pinned += where(one == choice, 1, 0) + where(other == choice, 1, 0)
    change = of_other - of_one + shift
    if pinned > 1:
        change = where(is_pinned > 0, 0, change)
    for row in range(SLOPES + kind, space.core, 2):
        choice = (row - SLOPES) // 2
        vector[row] += where(one == choice, change, 0) - where(other == choice, change, 0)
    if pinned == 1:
        excess = vector[pinned_row] - space.prior[pinned_row].mean
        for row in range(SLOPES + kind, space.core, 2):
            vector[row] -= excess


@equation
def _pick_choice(counts: Floats, without: Lanes, stream: Stream) -> tuple[Lanes, Lanes]:
    """A choice in each lane, by the root of how often it was made, and the log of that count."""
    choice = log_count = summed = spread(0)
    for each in range(len(counts)):
        weight = where(without == each, 0, math.sqrt(counts[each]))
        summed += weight
        is_picked = uniform_lanes(stream) * summed < weight
        choice = where(is_picked, each, choice)
        log_count = where(is_picked, math.log(counts[each]), log_count)
    return choice, log_count


@kernel
def exchange_choices(
    space: Space, counts: Floats, stream: Stream, point: LaneArray, out: LaneArray
) -> None:
    """Give two choices each other's logit lines; the one made more often also gets a higher one.

    `counts` says how often each was made. Doing this twice restores the point.
    """
    one, log_count = _pick_choice(counts, spread(-1), stream)
    other, log_other_count = _pick_choice(counts, one, stream)
    shift = (log_count - log_other_count) * uniform_lanes(stream)
    vector = space.vectors[0]
    unfold(space, point, spread(1), vector)
    _exchange_rows(space, 0, one, other, spread(0), vector)
    _exchange_rows(space, 1, one, other, shift, vector)
    for i in range(len(space.rows)):
        out[i] = vector[space.rows[i]]
    out[SIDE] = point[SIDE]


@kernel
def orient(prior: Records, core: int, target: int, theta: LaneArray) -> None:
    """Where the prior allows it, flip each lane so that the target's slope is above the mean."""
    if target == UNKNOWN or not is_symmetric(prior):
        return
    sign = where(theta[slope_of(target)] < mean_slope(theta[:core]), -1, 1)
    for row in range(len(prior)):
        if changes_sign(prior, row):
            theta[row] *= sign
