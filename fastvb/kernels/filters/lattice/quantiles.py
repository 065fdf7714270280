"""Paths through the smoothed masses.

A path's state on each trial is a quantile of that trial's own smoothed distribution, so each
trial's draws are exact. The quantiles' normal scores follow the Gaussian Markov chain that has the
same variances, which joins the trials up.
"""

import math
from typing import Any

from fastvb.kernels import kalman
from fastvb.kernels.buffers import MEAN, UNKNOWN, Outputs
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.interface import PATHS_PER_SET
from fastvb.kernels.filters.lattice.backward import filtered_on, step_back
from fastvb.kernels.filters.lattice.points import FIRST_FILLED, FLOOR, LAST_FILLED, offset_at
from fastvb.kernels.filters.lattice.windows import LatticeFilter, Window
from fastvb.kernels.observations.softmax import odds_against
from fastvb.kernels.paths import add_moments
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import log, logistic
from fastvb.kernels.simd.lanes import WIDTH, lane_numbers, spread, total, where
from fastvb.kernels.simd.streams import normal_lanes, normal_quantile, uniform
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION


@equation
def _moments(mass: LaneArray, scale: Lanes) -> tuple[Lanes, Lanes]:
    """Of the points' numbers, counted from 0. Sums of running sums need no multiplying."""
    once = twice = thrice = spread(0)
    for i in range(len(mass) - 1, 0, -1):
        once += mass[i]
        twice += once
        thrice += twice
    mean = twice * scale
    return mean, max(2 * thrice * scale - mean * (mean + 1), 1e-4)


@kernel
def _mark_above_chance(work: LatticeFilter, track: Track) -> None:
    """Take the correct choice's log odds as a straight line across each point's cell."""
    lattice = work.lattice
    origin = track.data.states[0].initial_mean
    first, last = lattice.counts[FIRST_FILLED], lattice.counts[LAST_FILLED]
    if track.correct == UNKNOWN:
        for i in range(first, last):
            work.above_chance[i] = spread(0)
        return
    before = spread(0)
    for i in range(first - 1, last):
        edge = origin + offset_at(lattice, i + 0.5)
        after = -log(odds_against(track.local, track.correct, edge)) - work.chance_logit
        if i >= first:
            share = max(before, after) / (abs(after - before) + 1e-20)
            work.above_chance[i] = min(max(share, 0), 1)
        before = after


@equation
def _add_averages(work: LatticeFilter, k: int, window: Window) -> None:
    smoothed = work.smoothed[window.low : window.high]
    for choice in range(len(work.lattice.terms)):
        probability = work.lattice.probability[choice][window.low :]
        summed = spread(0)
        for i in range(len(smoothed)):
            summed += smoothed[i] * probability[i]
        work.averages[k, choice] += total(summed * window.scale)


@equation
def _pass_cell(left: Lanes, point: Lanes, cell: Lanes, inverse: Lanes) -> tuple[Lanes, Lanes]:
    """Move a point across as much of a cell as the mass that is `left` below it pays for."""
    taken = min(left, cell)
    return left - taken, point + taken * inverse


@equation
def _quantiles(work: LatticeFilter, window: Window, one: Lanes, other: Lanes) -> Any:
    """The points with shares `one` and `other` below, and with them above; then P(above chance).

    Spreading a point's mass over its cell adds a twelfth to the variance, so the masses are first
    sharpened by as much.
    """
    low, high, scale = window
    mass = work.smoothed[low : high + 1]
    above = work.above_chance[low:]
    whole = 1 / scale
    mass[high - low] = before = summed_above = spread(0)
    edge = spread(low - 0.5)
    first, second = (whole * one, edge), (whole * (1 - one), edge)
    third, fourth = (whole * other, edge), (whole * (1 - other), edge)
    for i in range(high - low):
        here = mass[i]
        cell = max(here * (13 / 12) - (before + mass[i + 1]) * (1 / 24), FLOOR)
        inverse = 1 / cell
        first = _pass_cell(first[0], first[1], cell, inverse)
        second = _pass_cell(second[0], second[1], cell, inverse)
        third = _pass_cell(third[0], third[1], cell, inverse)
        fourth = _pass_cell(fourth[0], fourth[1], cell, inverse)
        summed_above += cell * above[i]
        before = here
    return (first[1], second[1], third[1], fourth[1]), min(summed_above * scale, 1)


@equation
def _normal_share(z: Lanes) -> Lanes:
    """The normal distribution function, to 2 parts in 10,000."""
    z = min(max(z, -4.5), 4.5)
    return logistic(z * (1.5957 + z * z * (0.0729 - 0.00035 * z * z)))


@equation
def _correlation(variance: Lanes, next_variance: Lanes, step_variance: Lanes) -> Lanes:
    """Of neighbouring states, from variance = gain² next_variance + gain step_variance."""
    product = 4 * variance * next_variance
    return math.sqrt(product) / (step_variance + math.sqrt(step_variance * step_variance + product))


@equation
def _next_score(score: Lanes, correlation: Lanes, stream: Stream) -> Lanes:
    rest = math.sqrt(max(1 - correlation * correlation, 0))
    return correlation * score + rest * normal_lanes(stream)


@equation
def _stratified_shares(stream: Stream) -> tuple[Lanes, Lanes]:
    """With their complements, one in each quarter for every lane, and even across the lanes."""
    within = (lane_numbers() + uniform(stream)) * (1 / WIDTH)
    return 0.25 * within, 0.5 - 0.25 * within


@equation
def _note_crossings(crossings: LaneArray, k: int, one: Lanes, other: Lanes, above: Lanes) -> None:
    """Going backwards, a path's first trial that is not above chance is its last."""
    limit = normal_quantile(min(max(above, 1e-6), 1 - 1e-6))
    scores = one, -one, other, -other
    for i in range(PATHS_PER_SET):
        crossings[i] = max(crossings[i], where(scores[i] < limit, 1, k + 2))


@interface.smooth.register(LatticeFilter)
@kernel
def _smooth(
    work: LatticeFilter, track: Track, care: int, even: bool, stream: Stream, paths: LaneArray
) -> None:
    """`even` paths keep the same quantiles throughout, and only they add to the averages."""
    lattice = work.lattice
    initial = track.data.states[0]
    squared_spacing = lattice.spacing[0] * lattice.spacing[0]
    step_variance = 1 / track.local[PRECISION]
    _mark_above_chance(work, track)
    for i in range(PATHS_PER_SET):
        work.crossings[i] = spread(1)
    window = Window(0, 0, spread(1))
    shares = _stratified_shares(stream)
    one = other = next_variance = spread(0)
    for k in range(track.stop - track.start - 1, -1, -1):
        place = filtered_on(work, track, k)
        mean, variance = _moments(work.segment.masses[place[1] : place[2]], spread(1))
        work.filtered[k, 0] = initial.initial_mean + offset_at(lattice, place[0] + mean)
        work.filtered[k, 1] = variance * squared_spacing

        window = step_back(work, track, k, place, window)
        if track.correct != UNKNOWN or not even:
            smoothed = work.smoothed[window.low : window.high]
            variance = _moments(smoothed, window.scale)[1] * squared_spacing
            correlation = _correlation(variance, next_variance, step_variance)
            next_variance = variance
            one = _next_score(one, correlation, stream)
            other = _next_score(other, correlation, stream)
        if not even:
            shares = _normal_share(one), _normal_share(other)
        points, above = _quantiles(work, window, shares[0], shares[1])
        for i in range(len(paths)):
            paths[i, k + 1] = initial.initial_mean + offset_at(lattice, points[i])
        if even:
            _add_averages(work, k, window)
        if even and track.correct != UNKNOWN:
            work.averages[k, -1] += total(above)
            _note_crossings(work.crossings, k, one, other, above)

    prior = spread(initial.initial_mean), spread(initial.initial_sd * initial.initial_sd)
    base, gain, rest = kalman.look_back(prior[0], prior[1], spread(1), spread(0), step_variance)
    for i in range(len(paths)):
        paths[i, 0] = base + gain * paths[i, 1] + math.sqrt(rest) * normal_lanes(stream)


@interface.care_needed.register(LatticeFilter)
@kernel
def _care_needed(work: LatticeFilter, track: Track) -> int:
    return 0


@interface.add_filtered.register(LatticeFilter)
@kernel
def _add_filtered(work: LatticeFilter, track: Track, sums: Floats) -> None:
    for k in range(track.stop - track.start):
        add_moments(work.filtered[k, 0], work.filtered[k, 1], sums, k)


@interface.find_crossings.register(LatticeFilter)
@kernel
def _find_crossings(
    work: LatticeFilter, track: Track, paths: LaneArray, logit: float, out: LaneArray, above: Floats
) -> None:
    for i in range(len(out)):
        out[i] = work.crossings[i]


@interface.refine_averages.register(LatticeFilter)
@kernel
def _refine_averages(work: LatticeFilter, track: Track, out: Outputs) -> None:
    choices = len(work.lattice.terms)
    for k in range(track.stop - track.start):
        lanes = 0.0
        for choice in range(choices):
            lanes += work.averages[k, choice]
        for choice in range(choices):
            out.probability[MEAN, track.start + k, choice] = work.averages[k, choice] / lanes
        out.above_chance[track.start + k] = min(work.averages[k, choices] / lanes, 1.0)
