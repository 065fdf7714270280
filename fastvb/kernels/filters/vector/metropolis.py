"""Metropolis moves that leave the exact posterior of a vector path unchanged.

A move adds a multiple of a tent, over a stretch of trials, to one state. The multiple is drawn from
its conditional prior, and accepted by the stretch's likelihood. So moves succeed where the choices
say little, which is in the long runs where a normal path is wrong. A sweep tiles each state with
tents of every width. The two paths of a pair get opposite draws.
"""

import math

import numpy as np

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.dynamics import drift_of
from fastvb.kernels.filters.vector.beliefs import VectorFilter
from fastvb.kernels.filters.vector.rooms import Conditional, DrawingRoom, SweepPlan
from fastvb.kernels.filters.vector.transition import Transition, links_of
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.observations.vector_choice import fill_section, inverse_likelihood
from fastvb.kernels.simd.algebra import solve
from fastvb.kernels.simd.aliases import Integers, LaneArray, Lanes, Record, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import WIDTH, spread, total, where
from fastvb.kernels.simd.streams import normal_lanes, uniform, uniform_lanes
from fastvb.kernels.terms import Track, at_trial, fill_loadings
from fastvb.kernels.vector_layout import PRECISION, intercept_of

# In trials. The widest come first, so that the narrow ones mend the corners that those leave.
# Beyond the first, a tent's stiffness is lost in rounding.
_HALF_WIDTHS = (162, 54, 18, 6, 2)
# Each sweep about halves the bias of a normal start, which grows with the step's sd in logits.
# These keep probabilities within about 0.03 of a grid's, even at a reversal.
_SWEEPS_A_LOGIT, _MOST_SWEEPS = 12, 24
_GENTLE_STEP = 0.28  # up to a little beyond it, one sweep is enough
_LEAST_RISE = 0.4  # a tent's sd at its peak, in logits; a lower one is not worth its cost
_LEAST_RATIO = 1e-30  # of likelihoods, above float32's slow subnormal numbers


@equation
def _read_trials(work: VectorFilter, track: Track, pair: LaneArray) -> None:
    """Fill the schedule, and the pair's logits and innovations."""
    room = work.drawing
    step = work.transition
    schedule = room.schedule
    loadings = work.choice.loadings
    choices, size = loadings.shape
    for i in range(size):
        schedule.loaded[i, 0] = UNKNOWN
    for k in range(1, track.stop - track.start + 1):
        at_trial(track, k - 1)
        fill_loadings(track, k - 1, loadings)
        schedule.precision[k] = track.local[PRECISION]
        schedule.chosen[k] = chosen = chosen_on(track, k - 1)
        for choice in range(choices):
            room.logits[k, 0, choice] = room.logits[k, 1, choice] = track.local[
                intercept_of(choice)
            ]
        for i in range(size):
            loaded = UNKNOWN
            for choice in range(choices):
                if loadings[choice, i] and chosen != UNKNOWN:
                    loaded = choice
            schedule.loaded[i, k] = loaded
            schedule.loading[i, k] = loadings[loaded, i]
            for side in range(2):
                state = pair[side, k * size + i]
                innovation = state - drift_of(track, i)
                for j in range(*links_of(step.coupled, i)):
                    innovation -= step.forward[i, j] * pair[side, (k - 1) * size + j]
                room.innovations[k, side, i] = innovation
                if loaded != UNKNOWN:
                    room.logits[k, side, loaded] += loadings[loaded, i] * state


@kernel
def _condition_prior(
    room: DrawingRoom, step: Transition, initial: Record, state: int, last: int, pair: LaneArray
) -> None:
    """Fill the conditional's normal part.

    A shift of this state changes its own trial's innovation along e, a unit vector, and the next
    trial's along -A e. `own` and `onward` are those two, times the steps' unit precision matrix.
    """
    out = room.conditional
    own = room.vectors[0]
    onward = room.vectors[1]
    for i in range(len(own)):
        own[i] = spread(1 if i == state else 0)
        onward[i] = step.forward[i, state]
    solve(step.noise_root, own, len(own))
    solve(step.noise_root, onward, len(own))
    onward_square = spread(0)
    for i in range(len(own)):
        onward_square += onward[i] * step.forward[i, state]

    initial_precision = 1 / initial.initial_sd**2 if initial.initial_sd else 0.0
    out.diagonal[0] = spread(initial_precision)
    for side in range(2):
        out.gradient[0, side] = initial_precision * (initial.initial_mean - pair[side, state])
    for k in range(1, last + 1):
        precision = room.schedule.precision[k]
        out.diagonal[k] = precision * own[state]
        out.diagonal[k - 1] += precision * onward_square
        out.subdiagonal[k] = -precision * onward[state]
        for side in range(2):
            along_own = along_onward = spread(0)
            for i in range(*links_of(step.coupled, state)):
                along_own += own[i] * room.innovations[k, side, i]
                along_onward += onward[i] * room.innovations[k, side, i]
            out.gradient[k, side] = -precision * along_own
            out.gradient[k - 1, side] += precision * along_onward
    out.subdiagonal[0] = out.subdiagonal[last + 1] = spread(0)


@kernel
def _condition_likelihood(room: DrawingRoom, state: int, last: int) -> None:
    out = room.conditional
    schedule = room.schedule
    for k in range(last + 1):
        loaded = schedule.loaded[state, k]
        for side in range(2):
            out.shift[k, side] = spread(0)
            if loaded != UNKNOWN:
                section = out.sections[k, side]
                loading = schedule.loading[state, k]
                fill_section(room.logits[k, side], schedule.chosen[k], loaded, loading, section)
                out.inverse[k, side] = inverse_likelihood(section, spread(0))


@equation
def _tent(k: int, peak: int, half_width: int, first: int, last: int) -> np.float32:
    """Its height on row k. It is cut off outside the rows from `first` to `last`."""
    return np.float32(max(half_width - abs(k - peak), 0) if first <= k <= last else 0)


@equation
def _propose(
    given: Conditional, peak: int, half_width: int, first: int, last: int, stream: Stream
) -> tuple[Lanes, Lanes]:
    """The tent's multiple for each of the pair, from its conditional prior."""
    stiffness = pull = other_pull = spread(0)
    start = max(peak - half_width, 0)
    before = np.float32(0)
    height = _tent(start, peak, half_width, first, last)
    for k in range(start, min(peak + half_width, last) + 1):
        after = _tent(k + 1, peak, half_width, first, last)
        force = given.diagonal[k] * height
        force += given.subdiagonal[k] * before + given.subdiagonal[k + 1] * after
        stiffness += force * height
        pull += given.gradient[k, 0] * height - given.shift[k, 0] * force
        other_pull += given.gradient[k, 1] * height - given.shift[k, 1] * force
        before = height
        height = after
    variance = 1 / stiffness
    noise = math.sqrt(variance) * normal_lanes(stream)
    return variance * pull + noise, variance * other_pull - noise


@equation
def _move(
    given: Conditional,
    loaded: Integers,
    peak: int,
    half_width: int,
    first: int,
    last: int,
    stream: Stream,
) -> None:
    multiples = _propose(given, peak, half_width, first, last, stream)
    threshold = uniform_lanes(stream)
    rows = range(max(peak - half_width + 1, first), min(peak + half_width - 1, last) + 1)
    for side in range(2):
        multiple = multiples[0] if side == 0 else multiples[1]
        ratio = spread(1)
        for k in rows:
            if loaded[k] != UNKNOWN:
                shift = given.shift[k, side] + multiple * (half_width - abs(k - peak))
                given.proposed[k, side] = inverse_likelihood(given.sections[k, side], shift)
                ratio *= given.inverse[k, side] / given.proposed[k, side]
                ratio = max(_LEAST_RATIO, ratio)
        is_accepted = threshold < ratio + (multiple - multiple)  # never a NaN or an infinity
        multiple = where(is_accepted, multiple, 0)
        for k in rows:
            given.shift[k, side] += multiple * (half_width - abs(k - peak))
            if loaded[k] != UNKNOWN:
                inverse = where(is_accepted, given.proposed[k, side], given.inverse[k, side])
                given.inverse[k, side] = inverse


@kernel
def _move_at_every_width(
    given: Conditional, loaded: Integers, step_sd: float, first: int, last: int, stream: Stream
) -> None:
    for half_width in _HALF_WIDTHS:
        rise = step_sd * math.sqrt(half_width / 2)
        if half_width <= max(last, _HALF_WIDTHS[-1]) and rise >= _LEAST_RISE:
            origin = first - half_width + 1 + int(uniform(stream) * 2 * half_width)
            for peak in range(origin, last + half_width, 2 * half_width):
                _move(given, loaded, peak, half_width, first, last, stream)


@kernel
def _apply_shift(
    room: DrawingRoom, step: Transition, state: int, last: int, pair: LaneArray
) -> None:
    size = len(step.forward)
    for k in range(last + 1):
        loaded = room.schedule.loaded[state, k]
        for side in range(2):
            shift = room.conditional.shift[k, side]
            pair[side, k * size + state] += shift
            if k > 0:
                room.innovations[k, side, state] += shift
            if k < last:
                for i in range(*links_of(step.coupled, state)):
                    room.innovations[k + 1, side, i] -= step.forward[i, state] * shift
            if loaded != UNKNOWN:
                room.logits[k, side, loaded] += room.schedule.loading[state, k] * shift


@kernel
def _step_in_logits(schedule: SweepPlan, step: Transition, last: int) -> float:
    """The sd of a trial's largest step in a logit, averaged over the trials and the lanes."""
    summed = spread(0)
    for k in range(1, last + 1):
        variance = spread(0)
        for state in range(len(step.noise)):
            if schedule.loaded[state, k] != UNKNOWN:
                variance = max(variance, step.noise[state, state] * schedule.loading[state, k] ** 2)
        summed += math.sqrt(variance / schedule.precision[k])
    return total(summed) / (WIDTH * max(last, 1))


@equation
def _sweeps_needed(step_sd: float) -> int:
    wanted = 1 + _SWEEPS_A_LOGIT * (step_sd - _GENTLE_STEP)
    return max(int(wanted), 1) if wanted < _MOST_SWEEPS else _MOST_SWEEPS


@kernel
def refine_pair(
    work: VectorFilter, track: Track, care: int, stream: Stream, pair: LaneArray
) -> None:
    """Move two paths, not yet centred. On any trial, a state loads on one choice at most."""
    room = work.drawing
    states = track.data.states
    last = track.stop - track.start
    _read_trials(work, track, pair)
    step_sd = _step_in_logits(room.schedule, work.transition, last)
    for _ in range((1 + care) * _sweeps_needed(step_sd)):
        for state in range(len(states)):
            first = 0 if states[state].initial_sd else 1  # a known start stays
            _condition_prior(room, work.transition, states[state], state, last, pair)
            _condition_likelihood(room, state, last)
            loaded = room.schedule.loaded[state]
            _move_at_every_width(room.conditional, loaded, step_sd, first, last, stream)
            _apply_shift(room, work.transition, state, last, pair)
