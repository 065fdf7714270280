"""The vector filter's forward steps, for a parameter set in each lane.

In a long run of one choice the state piles up against the point where another would start, and a
normal belief misjudges the likelihood by whole nats. So a belief has three `cumulants`. Its mean
and covariance are kept for each trial, as a matrix with the mean as one more row.
"""

from typing import NamedTuple

from fastvb.kernels.buffers import UNKNOWN, Sequences
from fastvb.kernels.dynamics import drift_of
from fastvb.kernels.filters import interface
from fastvb.kernels.filters.vector.matrices import clear
from fastvb.kernels.filters.vector.rooms import (
    DrawingRoom,
    ScoreRoom,
    new_drawing_room,
    new_score_room,
)
from fastvb.kernels.filters.vector.seen import SeenStates, keep_seen, new_seen_states, take_seen
from fastvb.kernels.filters.vector.transition import (
    Transition,
    add_noise,
    gather,
    new_transition,
    transform,
)
from fastvb.kernels.observations.trial import chosen_on
from fastvb.kernels.observations.vector_choice import (
    ChoiceRoom,
    new_choice_room,
    new_sites,
    observe_choice,
    widen_sites,
)
from fastvb.kernels.paths import add_moments
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_lanes, new_matrices
from fastvb.kernels.terms import Track, fill_loadings
from fastvb.kernels.vector_layout import PRECISION, choice_count


class VectorSequences(Sequences):
    """Data for this filter."""


class VectorFilter(NamedTuple):
    data: Sequences
    locals: LaneArray  # (2, core): a trial's parameters, and the derivatives by them
    transition: Transition  # of the last run
    choice: ChoiceRoom  # over all the states
    seen: SeenStates
    filtered: LaneArray  # (trials + 1, states + 1, states)
    sites: LaneArray  # (trials, ...): see `observe_choice`
    ahead: LaneArray  # (states + 1, states): a prediction
    lagged: LaneArray  # likewise: the covariance of a state with that prediction, P A'
    carried: LaneArray  # (states): each one's regression on its own last value
    backward: ScoreRoom
    drawing: DrawingRoom


@interface.new_filter.register(VectorSequences)
@routine
def _new_filter(data: Sequences, longest: int) -> VectorFilter:
    size = len(data.states)
    locals_ = new_lanes(2, data.core)
    choices = choice_count(locals_[0])
    return VectorFilter(
        data=data,
        locals=locals_,
        transition=new_transition(data.wiring),
        choice=new_choice_room(choices, size),
        seen=new_seen_states(choices, size, data.one_at_a_time),
        filtered=new_matrices(longest + 1, size + 1, size),
        sites=new_sites(longest, choices, size),
        ahead=new_lanes(size + 1, size),
        lagged=new_lanes(size + 1, size),
        carried=new_lanes(1, size)[0],
        backward=new_score_room(size),
        drawing=new_drawing_room(longest, choices, size),
    )


@equation
def predict(work: VectorFilter, track: Track, before: LaneArray) -> None:
    """After `at_trial`, fill `lagged`, and `ahead` short of its upper triangle."""
    step = work.transition
    transform(step.forward, step.coupled, before, work.lagged, work.ahead)
    add_noise(step.noise, step.coupled, track.local[PRECISION], work.ahead)
    for i in range(len(step.forward)):
        work.ahead[-1, i] += drift_of(track, i)


@equation
def _prepare_trial(work: VectorFilter, track: Track, k: int, before: LaneArray) -> None:
    predict(work, track, before)
    for i in range(len(work.carried)):
        work.carried[i] = work.lagged[i, i] / (before[i, i] + 1e-30)
    fill_loadings(track, k, work.choice.loadings)


@interface.start.register(VectorFilter)
@kernel
def _start(work: VectorFilter, track: Track) -> int:
    """A belief is known by its row of `filtered`. Only the latest has its third cumulant."""
    states = track.data.states
    gather(track.data, track.theta, work.transition)
    first = work.filtered[0]
    clear(first)
    for i in range(len(states)):
        first[-1, i] = spread(states[i].initial_mean)
        first[i, i] = spread(states[i].initial_sd * states[i].initial_sd)
    for place in range(len(work.seen.third)):
        work.seen.third[place] = spread(0)
    return 0


@interface.step.register(VectorFilter)
@equation
def _step(
    work: VectorFilter, track: Track, k: int, before: int, keep: bool
) -> tuple[int, Lanes, Lanes]:
    seen = work.seen
    _prepare_trial(work, track, k, work.filtered[before])
    first = take_seen(seen, work.choice.loadings, work.ahead, work.carried)
    chosen = chosen_on(track, k)
    sites = work.sites[k] if keep else work.sites[k][:0]
    mass = spread(1)
    if chosen != UNKNOWN:
        mass = observe_choice(seen.belief, track.local, chosen, seen.choice, sites)
    row = k + 1 if keep else 0
    keep_seen(seen, first, work.ahead, work.carried, work.filtered[row])
    if seen.one_at_a_time and chosen != UNKNOWN:
        widen_sites(sites, seen.regressions)
    overflow = seen.belief.mean[0] - seen.belief.mean[0]  # NaN, or else 0
    return row, mass + overflow, spread(0)


@interface.predict_choices.register(VectorFilter)
@kernel
def _predict_choices(work: VectorFilter, track: Track, k: int, before: int, out: LaneArray) -> None:
    seen = work.seen
    no_sites = work.sites[k][:0]
    _prepare_trial(work, track, k, work.filtered[before])
    for choice in range(len(out)):
        take_seen(seen, work.choice.loadings, work.ahead, work.carried)
        out[choice] = observe_choice(seen.belief, track.local, choice, seen.choice, no_sites)


@interface.add_filtered.register(VectorFilter)
@kernel
def _add_filtered(work: VectorFilter, track: Track, sums: Floats) -> None:
    wiring = work.data.wiring
    size = len(wiring)
    for k in range(track.stop - track.start):
        belief = work.filtered[k + 1]
        for i in range(size):
            mean = variance = spread(0)
            for j in range(size):
                if wiring[i, j].centring:
                    mean += wiring[i, j].centring * belief[size, j]
                    for m in range(size):
                        variance += wiring[i, j].centring * wiring[i, m].centring * belief[j, m]
            add_moments(mean, variance, sums, k * size + i)
