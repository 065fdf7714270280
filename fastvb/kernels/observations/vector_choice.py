"""A choice as an observation of a vector state: the vector filter's one interface to it.

The rivals are taken in turn. With s the log of 1 + the odds so far, the softmax is exactly

    P(chosen) = Π 1 / (1 + exp(v)),  v = a rival's logit - the chosen one's - s,

and each rival adds log(1 + exp(v)) to s. So s is carried as one more entry of the belief, and every
factor needs only a one-dimensional quadrature.
"""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.cumulants import (
    COVARIANCE,
    Cumulants,
    Direction,
    Line,
    Tilt,
    project,
    third_count,
    update,
)
from fastvb.kernels.observations.rival_quadrature import (
    new_rival_table,
    rival_probabilities,
    tilt_by_rival,
)
from fastvb.kernels.observations.softmax import rival
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Singles
from fastvb.kernels.simd.compiling import equation, routine
from fastvb.kernels.simd.elementary import exp, exp_negative, log
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_matrices
from fastvb.kernels.vector_layout import intercept_of

_LEAST_MASS = 1e-30  # a normal float32 number
_EVEN_VARIANCE = 4.0  # of v, at which a site's two forms count alike; set by finite differences
# A rival's site, after cov(y, v): v's variance, the gradient and curvature of its log mass in v's
# mean, and the increment's first and second derivatives by v.
_VARIANCE, _PULL, _CURVATURE, _GROWTH, _BEND = range(-5, 0)
# A trial's section: the log-odds against what happened, and their slope in the state that moves.
_LOG_ODDS, _LOG_ODDS_SLOPE, SECTION_SIZE = range(3)


class ChoiceRoom(NamedTuple):
    loadings: Singles  # (choices, states): see `terms.fill_loadings`
    direction: Direction  # room for the longest
    nodes: LaneArray


@routine
def new_choice_room(choices: int, states: int) -> ChoiceRoom:
    loadings = np.empty((choices, states), np.float32)
    direction = Direction(np.empty(states + 1, np.int64), np.empty(states + 1, np.float32))
    return ChoiceRoom(loadings, direction, new_rival_table())


@routine
def new_sites(trials: int, choices: int, states: int) -> LaneArray:
    """Room for what `observe_choice` leaves for `pass_choice_back`, a row a trial."""
    return new_matrices(trials, choices - 1, states + 1 - _VARIANCE)


@equation
def _direction_of(room: ChoiceRoom, chosen: int, index: int) -> Direction:
    """h for the index-th rival, such that v = h' (state, s) + the intercepts' gap."""
    entries, weights = room.direction
    states = room.loadings.shape[1]
    entries[0], weights[0] = 0, 0
    count = 0
    for i in range(states):
        weight = room.loadings[rival(chosen, index), i] - room.loadings[chosen, i]
        if weight:
            entries[count], weights[count] = i, weight
            count += 1
    if index:  # s is still 0 for the first
        entries[count], weights[count] = states, -1
        count += 1
    count = max(count, 1)
    return Direction(entries[:count], weights[:count])


@equation
def _clear_normaliser(belief: Cumulants) -> None:
    last = len(belief.mean) - 1
    belief.mean[last] = spread(0)
    for j in range(last + 1):
        belief.covariance[last, j] = spread(0)
    for place in range(third_count(last), len(belief.third)):
        belief.third[place] = spread(0)


@equation
def _keep_site(
    belief: Cumulants, line: Line, tilt: Tilt, nodes: LaneArray, size: int, site: LaneArray
) -> None:
    """The normal site that stands for a rival in the gradient.

    For a normal v, the likelihood's mean derivatives and the change in v's moments give the same
    site. For a skewed one, the first is right if v is narrow, and the second if it is wide.
    """
    for i in range(size):
        site[i] = belief.vectors[COVARIANCE, i] * line.sd
    p, pp = rival_probabilities(line, tilt, nodes)
    unit = 1 / line.sd
    variance = line.sd * line.sd
    wide = variance * variance / (variance * variance + _EVEN_VARIANCE**2)
    narrow = 1 - wide
    site[_VARIANCE] = variance
    site[_PULL] = wide * tilt.mean * unit - narrow * p
    site[_CURVATURE] = wide * (1 - tilt.variance) * unit * unit + narrow * (p - 2 * pp + p * p)
    site[_GROWTH] = wide * tilt.increment.slope * unit + narrow * p
    sd_after = tilt.variance * line.sd
    site[_BEND] = wide * tilt.increment.coskew / (sd_after * sd_after) + narrow * (p - pp)


@equation
def observe_choice(
    belief: Cumulants, local: LaneArray, chosen: int, room: ChoiceRoom, sites: LaneArray
) -> Lanes:
    """Condition the belief on a choice, and return its probability. `sites` may be empty."""
    choices, states = room.loadings.shape
    size = states
    if choices > 2:
        size += 1
        _clear_normaliser(belief)
    mass = spread(1)
    for index in range(choices - 1):
        is_last = index == choices - 2
        gap = local[intercept_of(rival(chosen, index))] - local[intercept_of(chosen)]
        line = project(belief, _direction_of(room, chosen, index), gap, size)
        tilt = tilt_by_rival(line, not is_last, room.nodes)
        if len(sites):
            _keep_site(belief, line, tilt, room.nodes, size, sites[index])
        update(belief, line, tilt, states if is_last else size)
        mass = max(_LEAST_MASS, mass * tilt.mass)
    return mass


@equation
def widen_sites(sites: LaneArray, regressions: LaneArray) -> None:
    """Turn a lone state's sites into those of all the states, which regress on it."""
    for index in range(len(sites)):
        with_state = sites[index, 0]
        with_normaliser = sites[index, 1]
        for i in range(len(regressions)):
            sites[index, i] = regressions[i] * with_state
        sites[index, len(regressions)] = with_normaliser


@equation
def _add_along(
    h: Direction, pull: Lanes, along: Lanes, half: LaneArray, size: int, on: LaneArray
) -> None:
    """r += pull h, and T += half h' + h half' + along h h'. It overwrites `half`."""
    for term in range(len(h.entries)):
        half[h.entries[term]] += 0.5 * along * h.weights[term]
    for term in range(len(h.entries)):
        i = h.entries[term]
        weight = h.weights[term]
        on[-1, i] += weight * pull
        for j in range(size):
            on[i, j] += weight * half[j]
            on[j, i] += weight * half[j]


@equation
def _pass_increment(site: LaneArray, h: Direction, on: LaneArray, half: LaneArray) -> Lanes:
    """Back through s += its increment. Returns the derivative by v."""
    last = len(half) - 1
    growth = site[_GROWTH]
    on_s = on[-1, last]
    # The growth itself changes with v, and with it s's covariances.
    on_growth = (on[last, last] - on_s * on_s) * growth * site[_VARIANCE]
    for i in range(len(half)):
        half[i] = growth * on[last, i]
        on_growth += (on[last, i] - on_s * on[-1, i]) * site[i]
    variance_ratio = 1 - site[_CURVATURE] * site[_VARIANCE]
    pull = growth * on_s + on_growth * site[_BEND] * variance_ratio
    _add_along(h, pull, growth * half[last], half, len(half), on)
    return pull


@equation
def _pass_site(
    site: LaneArray, curvature: Lanes, h: Direction, size: int, on: LaneArray, half: LaneArray
) -> Lanes:
    """Back through the update, by Bryson and Frazier's formulas. Returns as above."""
    slope = site[_PULL]
    shift = square = spread(0)  # what the later choices add to v's mean and mean square
    for i in range(size):
        moved = spread(0)
        for j in range(size):
            moved += on[i, j] * site[j]
        half[i] = on[-1, i] * slope - curvature * moved
        shift += site[i] * on[-1, i]
        square += site[i] * moved
    pull = slope - curvature * shift
    along = slope * slope - curvature * (1 + 2 * slope * shift - curvature * square)
    _add_along(h, pull, along, half, size, on)
    return pull


@equation
def pass_choice_back(
    sites: LaneArray,
    chosen: int,
    room: ChoiceRoom,
    on: LaneArray,
    on_local: LaneArray,
    scratch: LaneArray,
) -> None:
    """Carry `on` back through `observe_choice`, as for a normal belief, and add to `on_local`.

    `on` is (states + 2, states + 1): T, twice the derivative by the covariance of (state, s), and
    then r, that by its mean.
    """
    choices, states = room.loadings.shape
    size = states + 1 if choices > 2 else states
    for i in range(states + 1):
        on[states, i] = on[i, states] = spread(0)
    on[-1, states] = spread(0)
    for index in range(choices - 2, -1, -1):
        h = _direction_of(room, chosen, index)
        site = sites[index]
        # The later rivals pull on s, and so through the increment's bend they curve this site.
        variance_ratio = 1 - site[_CURVATURE] * site[_VARIANCE]
        curvature = (
            site[_CURVATURE] - site[_BEND] * on[-1, states] * variance_ratio * variance_ratio
        )
        pull = spread(0)
        if index < choices - 2:
            pull += _pass_increment(site, h, on, scratch)
        pull += _pass_site(site, curvature, h, size, on, scratch)
        on_local[intercept_of(rival(chosen, index))] += pull
        on_local[intercept_of(chosen)] -= pull


@equation
def fill_section(
    logits: LaneArray, chosen: int, moved: int, loading: float, section: LaneArray
) -> None:
    """Prepare `inverse_likelihood` for a state that has this loading on the choice `moved`."""
    others = logits[rival(moved, 0)]
    if len(logits) > 2:
        for index in range(1, len(logits) - 1):
            others = max(others, logits[rival(moved, index)])
        summed = spread(0)
        for index in range(len(logits) - 1):
            summed += exp_negative(logits[rival(moved, index)] - others)
        others += log(summed)
    sign = -1 if moved == chosen else 1
    section[_LOG_ODDS] = sign * (logits[moved] - others)
    section[_LOG_ODDS_SLOPE] = spread(sign * loading)


@equation
def inverse_likelihood(section: LaneArray, shift: Lanes) -> Lanes:
    """A constant over the choice's probability, once the state has moved by `shift`."""
    return 1 + exp(section[_LOG_ODDS] + section[_LOG_ODDS_SLOPE] * shift)
