"""Between all the states and those that a trial's choice sees, which alone have a third cumulant.

Usually a choice sees them all. With a state for each stimulus and no others it sees only one. Then
each state keeps a third cumulant of its own, and the rest follow that one by regression.
"""

from typing import NamedTuple

from fastvb.kernels.cumulants import Cumulants, new_cumulants, scale_third, third_count
from fastvb.kernels.observations.vector_choice import ChoiceRoom, new_choice_room
from fastvb.kernels.simd.algebra import lower
from fastvb.kernels.simd.aliases import LaneArray, Singles
from fastvb.kernels.simd.compiling import equation, routine
from fastvb.kernels.simd.scratch import new_lanes

_TINY = 1e-30  # added to a variance, which is 0 for a known state


class SeenStates(NamedTuple):
    one_at_a_time: bool
    belief: Cumulants  # over the seen states, and one more entry for `observe_choice`
    choice: ChoiceRoom  # likewise
    third: LaneArray  # from trial to trial: packed as in `belief`, or else an entry a state
    regressions: LaneArray  # (states): of each on the one that was seen


@routine
def new_seen_states(choices: int, states: int, one_at_a_time: bool) -> SeenStates:
    size = 1 if one_at_a_time else states
    return SeenStates(
        one_at_a_time=one_at_a_time,
        belief=new_cumulants(size + 1),
        choice=new_choice_room(choices, size),
        third=new_lanes(1, states if one_at_a_time else third_count(states))[0],
        regressions=new_lanes(1, states)[0],
    )


@equation
def _lone_state(loadings: Singles) -> int:
    for choice in range(loadings.shape[0]):
        for state in range(loadings.shape[1]):
            if loadings[choice, state]:
                return state
    return 0


@equation
def take_seen(seen: SeenStates, loadings: Singles, ahead: LaneArray, carried: LaneArray) -> int:
    """Fill `belief` and its loadings from a prediction, and return the first seen state.

    `carried` is each state's regression on its own last value. Each keeps the skew of its own past,
    which is exact unless they are coupled: passing skew between them would cost more than the rest
    of the filter.
    """
    belief = seen.belief
    size = len(belief.mean) - 1
    first = 0
    if seen.one_at_a_time:
        first = _lone_state(loadings)
        belief.third[0] = seen.third[first] * carried[first] * carried[first] * carried[first]
    else:
        scale_third(seen.third, carried, belief.third)
    for i in range(size):
        for choice in range(len(loadings)):
            seen.choice.loadings[choice, i] = loadings[choice, first + i]
        belief.mean[i] = ahead[-1, first + i]
        for j in range(i + 1):
            belief.covariance[i, j] = ahead[first + i, first + j]
    return first


@equation
def _keep_all(seen: SeenStates, out: LaneArray) -> None:
    belief = seen.belief
    for i in range(out.shape[1]):
        out[-1, i] = belief.mean[i]
        for j in range(i + 1):
            out[i, j] = out[j, i] = belief.covariance[i, j]
    for place in range(len(seen.third)):
        seen.third[place] = belief.third[place]


@equation
def _keep_lone(
    seen: SeenStates, state: int, ahead: LaneArray, carried: LaneArray, out: LaneArray
) -> None:
    belief = seen.belief
    regressions = seen.regressions
    shift = belief.mean[0] - ahead[-1, state]
    change = belief.covariance[0, 0] - ahead[state, state]
    unit = 1 / (ahead[state, state] + _TINY)
    for i in range(len(regressions)):
        regressions[i] = ahead[lower(i, state)] * unit
        out[-1, i] = ahead[-1, i] + regressions[i] * shift
        scaled = regressions[i] * change
        for j in range(i + 1):
            out[i, j] = out[j, i] = ahead[i, j] + scaled * regressions[j]
        # A normal update scales a third cumulant by the cube of the variance's ratio.
        ratio = carried[i] * out[i, i] / (ahead[i, i] + _TINY)
        seen.third[i] *= ratio * ratio * ratio
    seen.third[state] = belief.third[0]


@equation
def keep_seen(
    seen: SeenStates, first: int, ahead: LaneArray, carried: LaneArray, out: LaneArray
) -> None:
    """After `take_seen` and any choice, overwrite `out` with all the states' moments."""
    if seen.one_at_a_time:
        _keep_lone(seen, first, ahead, carried, out)
    else:
        _keep_all(seen, out)
