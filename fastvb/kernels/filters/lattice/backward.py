"""The lattice filter's backward pass, and the log-likelihood's gradient from it.

By Fisher's identity the gradient is that of the choices' log-likelihood, averaged over the smoothed
states. The lattice stretches with the step, so the precision acts only through the logits and the
first trial's spread.
"""

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.lattice.points import (
    FIRST_FILLED,
    FLOOR,
    IS_WIDE,
    LAST_FILLED,
    PASSES,
    diffuse,
    offset_at,
)
from fastvb.kernels.filters.lattice.windows import (
    LatticeFilter,
    Window,
    likelihood_row,
    put,
    segment_length,
    take_in,
)
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.simd.aliases import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import any_lane, spread
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION, intercept_of, slope_of

_UNREACHED = 1e-6  # of a lane's smoothed mass, at a point


@kernel
def _redo_segment(work: LatticeFilter, track: Track, number: int) -> None:
    shelf = work.checkpoints
    length = segment_length(work)
    saved = shelf.masses[shelf.starts[number] : shelf.starts[number + 1]]
    low = shelf.lows[number]
    for i in range(len(saved)):
        work.mass[low + i] = saved[i]
    belief = Window(low, low + len(saved), spread(1))
    for place in range(length):
        belief = take_in(work, track, number * length + place, belief)[0]
        put(work.segment, place, work.mass, belief)


@equation
def filtered_on(work: LatticeFilter, track: Track, k: int) -> tuple[int, int, int]:
    """Trial k's filtered masses: their first point, and their bounds in the segment's masses.

    Take the trials from the last to the first.
    """
    length = segment_length(work)
    place = k % length
    if place == length - 1 and k + 1 < track.stop - track.start:
        _redo_segment(work, track, k // length)
    return work.segment.lows[place], work.segment.starts[place], work.segment.starts[place + 1]


@equation
def _reached(mass: LaneArray, low: int, high: int, scale: Lanes) -> Window:
    """No path worth counting goes through the other points, so earlier trials can ignore them."""
    least = _UNREACHED / scale
    while high - low > 3 and not any_lane(mass[low + 1] > least):
        low += 1
    while high - low > 3 and not any_lane(mass[high - 2] > least):
        high -= 1
    return Window(low, high, scale)


@equation
def step_back(
    work: LatticeFilter, track: Track, k: int, place: tuple[int, int, int], after: Window
) -> Window:
    """Fill `work.smoothed` for trial k, from its `filtered_on` and the next trial's window.

    `work.later` becomes the likelihood of the choices from trial k on.
    """
    lattice = work.lattice
    later = work.later
    filtered = work.segment.masses[place[1] : place[2]]
    low, high = place[0], place[0] + len(filtered)
    if k + 1 == track.stop - track.start:
        for i in range(low, high):
            later[i] = spread(1)
    else:
        reach = lattice.counts[PASSES] << lattice.counts[IS_WIDE]
        low = max(low, min(after.low - reach, high - 1))
        high = min(high, max(after.high + reach, low + 1))
        for i in range(low, after.low):
            later[i] = spread(FLOOR)
        for i in range(after.high, high):
            later[i] = spread(FLOOR)
        no_factors = later[:0]
        diffuse(lattice, later, min(low, after.low), max(high, after.high), after.scale, no_factors)

    likelihood = lattice.probability[likelihood_row(work, track, k)][low:]
    own = later[low:high]
    smoothed = work.smoothed[low:]
    earlier = filtered[low - place[0] :]
    summed = spread(0)
    for i in range(len(own)):
        smoothed[i] = mass = earlier[i] * own[i] + FLOOR
        summed += mass
        own[i] = own[i] * likelihood[i] + FLOOR
    return _reached(work.smoothed, low, high, 1 / summed)


@kernel
def _count_choices(work: LatticeFilter, track: Track) -> Lanes:
    """Fill `work.by_choice`. Returns the first state's mean square about the initial mean."""
    counts = work.lattice.counts
    for choice in range(len(work.by_choice)):
        for i in range(counts[FIRST_FILLED], counts[LAST_FILLED]):
            work.by_choice[choice, i] = spread(0)
    window = Window(0, 0, spread(1))
    for k in range(track.stop - track.start - 1, -1, -1):
        window = step_back(work, track, k, filtered_on(work, track, k), window)
        chosen = chosen_on(track, k)
        if chosen != UNKNOWN:
            sums = work.by_choice[chosen][window.low : window.high]
            smoothed = work.smoothed[window.low :]
            for i in range(len(sums)):
                sums[i] += window.scale * smoothed[i]
    square = spread(0)
    for i in range(window.low, window.high):
        square += work.smoothed[i] * offset_at(work.lattice, i) * offset_at(work.lattice, i)
    return square * window.scale


@interface.add_gradient.register(LatticeFilter)
@kernel
def _add_gradient(work: LatticeFilter, track: Track, gradient: LaneArray) -> None:
    if track.stop == track.start:
        return
    lattice = work.lattice
    initial = track.data.states[0]
    first_square = _count_choices(work, track)
    on_stretch = spread(0)  # by the log of a stretch of all the states about the initial mean
    for i in range(lattice.counts[FIRST_FILLED], lattice.counts[LAST_FILLED]):
        offset = offset_at(lattice, i)
        visits = spread(0)
        for choice in range(len(work.by_choice)):
            visits += work.by_choice[choice, i]
        for choice in range(len(work.by_choice)):
            residual = work.by_choice[choice, i] - visits * lattice.probability[choice, i]
            gradient[intercept_of(choice)] += residual
            gradient[slope_of(choice)] += residual * (initial.initial_mean + offset)
            on_stretch += residual * offset * track.local[slope_of(choice)]
    initial_variance = initial.initial_sd * initial.initial_sd
    first_variance = initial_variance + 1 / track.local[PRECISION]
    on_initial_sd = initial_variance / first_variance * (first_square / first_variance - 1)
    gradient[PRECISION] -= 0.5 * (on_stretch - on_initial_sd)
