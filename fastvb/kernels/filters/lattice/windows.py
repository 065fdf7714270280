"""The lattice filter's forward steps.

The density is held as it is, so long runs, switches and lapses need no correction. A window follows
the points that hold any lane's mass, and a trial's cost does not grow with the number of choices.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, Sequences
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.interface import PATHS_PER_SET
from fastvb.kernels.filters.lattice.points import (
    FLOOR,
    PASSES,
    REACH,
    Lattice,
    cover,
    diffuse,
    five_point,
    lay_out,
    new_lattice,
    point_count,
)
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.simd.aliases import Floats, Integers, LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp_negative
from fastvb.kernels.simd.lanes import any_lane, largest, spread, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION, SLOPES

_NEGLIGIBLE = 1e-8  # of a lane's mass, at a point: a normal's beyond 5.5 sd
_NARROW = 0.7  # variance in points², below which a normal's samples do not have its moments
_USUAL_SEGMENT = 256  # trials, whose kept masses then stay in the processor's cache


class LatticeSequences(Sequences):
    """Data for this filter."""


class Window(NamedTuple):
    """A belief: `scale` times the masses on the points from `low` to `high`."""

    low: int
    high: int
    scale: Lanes


class Shelf(NamedTuple):
    """Beliefs, end to end."""

    masses: LaneArray
    starts: Integers  # (beliefs + 1), in `masses`
    lows: Integers  # (beliefs)


class LatticeFilter(NamedTuple):
    """Keeping every trial's masses would take too much memory, so they are kept in segments.

    The backward pass works out each segment's again, from a checkpoint.
    """

    data: Sequences
    locals: LaneArray  # (1, core)
    lattice: Lattice
    mass: LaneArray  # (points + 2): of the belief in hand
    later: LaneArray  # likewise: the later trials' likelihood
    smoothed: LaneArray  # likewise
    checkpoints: Shelf  # before each segment
    segment: Shelf  # after each of one segment's trials
    by_choice: LaneArray  # (L, points): smoothed mass, summed over the trials with each choice
    # The rest is for `quantiles`. Unless it is wanted, the next two are empty.
    filtered: LaneArray  # (trials, 2): means and variances
    averages: Floats  # (trials, L + 1): each probability, then P(above chance), summed over lanes
    above_chance: LaneArray  # (points): the share of each point's cell that is above chance
    crossings: LaneArray  # (PATHS_PER_SET)
    chance_logit: float


@routine
def _new_shelf(beliefs: int, points: int) -> Shelf:
    starts = np.empty(beliefs + 1, np.int64)
    starts[0] = 0
    return Shelf(new_lanes(1, beliefs * points)[0], starts, np.empty(beliefs, np.int64))


@routine
def _new(data: Sequences, longest: int, smoothed_trials: int, chance_logit: float) -> LatticeFilter:
    choices = (data.core - SLOPES) // 2
    lattice = new_lattice(choices, longest)
    points = point_count(lattice)
    length = max(min(longest + 1, _USUAL_SEGMENT), int(math.sqrt(longest)))
    rows = new_lanes(4, points + 2)
    return LatticeFilter(
        data,
        new_lanes(1, data.core),
        lattice,
        rows[0],
        rows[1],
        rows[2],
        _new_shelf(longest // length + 1, points),
        _new_shelf(length, points),
        new_lanes(choices, points),
        new_lanes(smoothed_trials, 2),
        np.zeros((smoothed_trials, choices + 1)),
        rows[3],
        new_lanes(1, PATHS_PER_SET)[0],
        chance_logit,
    )


@interface.new_filter.register(LatticeSequences)
@routine
def _new_filter(data: Sequences, longest: int) -> LatticeFilter:
    return _new(data, longest, 0, 0.0)


@interface.new_smoother.register(LatticeSequences)
@routine
def _new_smoother(data: Sequences, longest: int, chance_logit: float) -> LatticeFilter:
    return _new(data, longest, longest, chance_logit)


@equation
def segment_length(work: LatticeFilter) -> int:
    return len(work.segment.lows)


@equation
def put(shelf: Shelf, place: int, mass: LaneArray, belief: Window) -> None:
    """After those before `place`."""
    window = mass[belief.low : belief.high]
    copy = shelf.masses[shelf.starts[place] :]
    for i in range(len(window)):
        copy[i] = window[i] * belief.scale
    shelf.starts[place + 1] = shelf.starts[place] + len(window)
    shelf.lows[place] = belief.low


@interface.start.register(LatticeFilter)
@kernel
def _start(work: LatticeFilter, track: Track) -> Window:
    lattice = work.lattice
    lay_out(lattice, track, len(work.filtered) > 0)
    sd = track.data.states[0].initial_sd / abs(lattice.spacing[0])
    variance = sd * sd
    centre = point_count(lattice) // 2
    step_variance = 1 / (track.local[PRECISION] * lattice.spacing[0] * lattice.spacing[0])
    half = int(min(REACH * math.sqrt(largest(variance + step_variance)), centre - 3.0)) + 3
    half = min(max(half, 3), centre)  # even for a lane of NaN
    narrow = five_point(variance)
    summed = spread(0)
    for distance in range(half + 1):
        sampled = exp_negative((-0.5 * distance * distance) / (variance + 1e-9))
        matched = narrow[distance] if distance < 3 else spread(0)
        mass = where(variance < _NARROW, matched, sampled) + FLOOR
        work.mass[centre - distance] = work.mass[centre + distance] = mass
        summed += mass + mass if distance else mass
    cover(lattice, track, centre - half, centre + half + 1)
    return Window(centre - half, centre + half + 1, 1 / summed)


@equation
def _holds_mass(mass: Lanes, scale: Lanes) -> bool:
    return any_lane(mass * scale > _NEGLIGIBLE)


@equation
def _follow(work: LatticeFilter, track: Track, belief: Window) -> Window:
    """Move each end of the window, in strides, so that its last few points are empty."""
    mass = work.mass
    lattice = work.lattice
    low, high, scale = belief
    margin = lattice.counts[PASSES] - 1
    stride = 2 * margin + 3
    if _holds_mass(mass[low + margin], scale):
        low = max(low - stride, 0)
        for i in range(low, belief.low):
            mass[i] = spread(FLOOR)
    elif high - low > 3 * stride and not _holds_mass(mass[low + margin + stride + 1], scale):
        low += stride
    if _holds_mass(mass[high - 1 - margin], scale):
        high = min(high + stride, point_count(lattice))
        for i in range(belief.high, high):
            mass[i] = spread(FLOOR)
    elif high - low > 3 * stride and not _holds_mass(mass[high - 2 - margin - stride], scale):
        high -= stride
    cover(lattice, track, low, high)
    return Window(low, high, scale)


@equation
def likelihood_row(work: LatticeFilter, track: Track, k: int) -> int:
    chosen = chosen_on(track, k)
    return len(work.lattice.terms) if chosen == UNKNOWN else chosen


@equation
def take_in(work: LatticeFilter, track: Track, k: int, belief: Window) -> tuple[Window, Lanes]:
    """The belief after trial k, and the probability of its choice."""
    low, high, scale = _follow(work, track, belief)
    likelihood = work.lattice.probability[likelihood_row(work, track, k)]
    mass = diffuse(work.lattice, work.mass, low, high, scale, likelihood)
    return Window(low, high, 1 / mass), mass


@interface.step.register(LatticeFilter)
@equation
def _step(
    work: LatticeFilter, track: Track, k: int, belief: Window, keep: bool
) -> tuple[Window, Lanes, Lanes]:
    length = segment_length(work)
    if keep and k % length == 0:
        put(work.checkpoints, k // length, work.mass, belief)
    belief, mass = take_in(work, track, k, belief)
    if keep and k // length == (track.stop - track.start - 1) // length:
        put(work.segment, k % length, work.mass, belief)
    return belief, mass, spread(0)


@interface.predict_choices.register(LatticeFilter)
@kernel
def _predict_choices(
    work: LatticeFilter, track: Track, k: int, belief: Window, out: LaneArray
) -> None:
    low, high, scale = belief
    probability = work.lattice.probability
    ahead = work.later
    for i in range(low, high):
        ahead[i] = work.mass[i]
    diffuse(work.lattice, ahead, low, high, scale, probability[len(out)])
    for choice in range(len(out)):
        summed = spread(0)
        for i in range(low, high):
            summed += ahead[i] * probability[choice, i]
        out[choice] = summed
