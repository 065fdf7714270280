"""Each lane's lattice of states, the walk's step on it, and the choices' probabilities there.

Point i is the state initial mean + spacing × (i - centre). One pass of a five-point stencil moves
mass by up to two points, with the variance and the kurtosis of a normal step.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.observations.softmax import mean_slope, slope_range, softmax
from fastvb.kernels.simd.aliases import Integers, LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import any_lane, lane, largest, spread, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION, choice_count, slope_of

_PASS_VARIANCE = 0.75  # in points²; with more, the stencil no longer smooths
MOST_PASSES = 3  # a logit too steep for the spacing that these allow is all but a step
_THREE_POINT_SPACING = 1.7321  # in step sd, at which three points have a normal's kurtosis
# With a step of s logits, the smoothed state's sd is at least 1 / √s steps. These are spacings in
# that unit: for the likelihood, for quantiles, and for both where the kurtosis cannot be matched.
_COARSE_SPACING, _FINE_SPACING, _HEAVY_TAILED_SPACING = 1.3, 1.0, 0.65
# Where the choices say nothing, the prior's sd must span this many points.
_POINTS_A_LAST_SD, _FINE_POINTS_A_LAST_SD, _FINE_POINTS_A_FIRST_SD = 3.0, 12.0, 1.2
REACH = 5.5  # sd of a normal that the lattice holds
_SPARE_POINTS = 48  # for the initial state's spread
FLOOR = 1e-30  # added to every mass, since smaller numbers are slow to work with


class Lattice(NamedTuple):
    spacing: LaneArray  # (1)
    stencils: LaneArray  # (MOST_PASSES, 3): the weights at distances 0, 1 and 2
    probability: LaneArray  # (L + 1, points); the last row is ones, for a missed trial
    terms: LaneArray  # (L), scratch
    counts: Integers  # (4): see below


# The stencils in use, whether any has weight at distance 2, and the bounds of the filled points.
PASSES, IS_WIDE, FIRST_FILLED, LAST_FILLED = range(4)


@routine
def new_lattice(choices: int, longest: int) -> Lattice:
    half = int(1.6 * REACH * math.sqrt(longest)) + _SPARE_POINTS
    return Lattice(
        new_lanes(1, 1)[0],
        new_lanes(MOST_PASSES, 3),
        new_lanes(choices + 1, 2 * half + 1),
        new_lanes(1, choices)[0],
        np.empty(4, np.int64),
    )


@equation
def point_count(lattice: Lattice) -> int:
    return lattice.probability.shape[1]


@equation
def offset_at(lattice: Lattice, i: Lanes) -> Lanes:
    """Of point i's state, from the initial mean."""
    return lattice.spacing[0] * (i - point_count(lattice) // 2)


@equation
def five_point(variance: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Weights for a step of this variance. Below 1/3 the kurtosis would need a negative one."""
    far = max(variance * (3 * variance - 1) * (1 / 24), 0)
    near = 0.5 * variance - 4 * far
    return 1 - 2 * (near + far), near, far


@equation
def _spacing_in_steps(logit_step: Lanes, first_sd: Lanes, trials: int, fine: bool) -> Lanes:
    """As wide as the posterior allows. `first_sd` is the first trial's prior sd, in steps."""
    last_sd = math.sqrt(first_sd * first_sd + trials)
    least_sd = 1 / math.sqrt(logit_step)
    widest = min(least_sd * _HEAVY_TAILED_SPACING, last_sd / _POINTS_A_LAST_SD)
    if fine:
        early = max(first_sd / _FINE_POINTS_A_FIRST_SD, last_sd / _FINE_POINTS_A_LAST_SD)
        widest = min(widest, early)
    spacing = min(
        max(widest, _THREE_POINT_SPACING), least_sd * (_FINE_SPACING if fine else _COARSE_SPACING)
    )
    return max(spacing, 1 / math.sqrt(MOST_PASSES * _PASS_VARIANCE))


@equation
def _direction(theta: LaneArray) -> Lanes:
    """-1 for the lanes that mirror the first, so that all their masses lie on the same points."""
    level = mean_slope(theta)
    agreement = spread(0)
    for choice in range(choice_count(theta)):
        excess = theta[slope_of(choice)] - level
        agreement += excess * lane(excess, 0)
    return where(agreement < 0, -1, 1)


@kernel
def lay_out(lattice: Lattice, track: Track, fine: bool) -> None:
    """Choose each lane's spacing and stencils. `fine` ones also resolve the smoothed states."""
    theta = track.local
    initial_sd = track.data.states[0].initial_sd
    step_sd = 1 / math.sqrt(theta[PRECISION])
    first_sd = math.sqrt(1 + initial_sd * initial_sd * theta[PRECISION])
    logit_step = step_sd * slope_range(theta) + 1e-12
    spacing = _spacing_in_steps(logit_step, first_sd, track.stop - track.start, fine)
    spacing = max(spacing, first_sd * (2.5 * REACH / point_count(lattice)))
    lattice.spacing[0] = spacing * step_sd * _direction(theta)

    variance = 1 / (spacing * spacing)
    passes = spread(1)
    for number in range(1, MOST_PASSES):
        passes += where(variance > number * _PASS_VARIANCE, 1, 0)
    lattice.counts[PASSES] = int(largest(passes))
    lattice.counts[IS_WIDE] = any_lane(variance > 1 / 3)
    for number in range(lattice.counts[PASSES]):
        stencil = lattice.stencils[number]
        stencil[0], stencil[1], stencil[2] = five_point(
            where(passes > number, variance / passes, 0)
        )
    lattice.counts[FIRST_FILLED] = lattice.counts[LAST_FILLED] = point_count(lattice) // 2


@kernel
def _fill(lattice: Lattice, track: Track, low: int, high: int) -> None:
    terms = lattice.terms
    origin = track.data.states[0].initial_mean
    for i in range(low, high):
        share = softmax(track.local, origin + offset_at(lattice, i), terms)
        for choice in range(len(terms)):
            lattice.probability[choice, i] = terms[choice] * share
        lattice.probability[len(terms), i] = spread(1)


@equation
def cover(lattice: Lattice, track: Track, low: int, high: int) -> None:
    """Make sure that the probabilities at these points are filled in."""
    counts = lattice.counts
    if low < counts[FIRST_FILLED]:
        _fill(lattice, track, low, counts[FIRST_FILLED])
        counts[FIRST_FILLED] = low
    if high > counts[LAST_FILLED]:
        _fill(lattice, track, counts[LAST_FILLED], high)
        counts[LAST_FILLED] = high


@equation
def _one_pass(
    mass: LaneArray, stencil: LaneArray, is_wide: bool, scale: Lanes, factors: LaneArray
) -> Lanes:
    """mass = scale × factors × the stencil's sum of its neighbours. Returns its sum.

    Empty `factors` are ones. Neighbours stay in registers, so this can work in place.
    """
    own, near, far = stencil[0] * scale, stencil[1] * scale, stencil[2] * scale
    second_before = before = summed = spread(0)
    here, after = mass[0], mass[1]
    for i in range(np.uint64(len(mass) - 2)):
        second_after = mass[i + np.uint64(2)]
        value = own * here + near * (before + after)
        if is_wide:
            value += far * (second_before + second_after)
        if len(factors):
            value = value * factors[i] + FLOOR
            summed += value
        mass[i] = value
        second_before = before
        before = here
        here = after
        after = second_after
    return summed


@equation
def diffuse(
    lattice: Lattice, mass: LaneArray, low: int, high: int, scale: Lanes, factors: LaneArray
) -> Lanes:
    """Take one step of the walk within a window, then multiply by scale × factors and sum."""
    mass[high] = mass[high + 1] = spread(0)
    window = mass[low : high + 2]
    stencils = lattice.stencils
    if not lattice.counts[IS_WIDE]:
        return _one_pass(window, stencils[0], False, scale, factors[low:])
    for number in range(1, lattice.counts[PASSES]):
        _one_pass(window, stencils[number], True, spread(1), factors[:0])
    return _one_pass(window, stencils[0], True, scale, factors[low:])
