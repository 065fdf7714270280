"""Sweep the updates to a fixed point."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.meanfield import anderson, ridges
from fastvb.kernels.meanfield.moments import (
    SoftmaxDraws,
    SoftmaxMoments,
    anticipate_pairs,
    draw_parameters,
    new_draws,
    new_moments,
    take_moments,
)
from fastvb.kernels.meanfield.pairs import update_pairs
from fastvb.kernels.meanfield.posterior import MeanField, set_weights, vector_size, view_posterior
from fastvb.kernels.meanfield.states import (
    StateRecursion,
    filter_states,
    smooth_states,
    trials_of,
    update_transition,
)
from fastvb.kernels.observations.softmax import slope_range
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Records, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, largest, spread
from fastvb.kernels.simd.scratch import new_lanes, new_zeros, padded
from fastvb.kernels.vector_layout import INITIAL, SLOPES, choice_count, slope_of
from fastvb.status import Status

# The largest change in a sweep, in posterior sd, at up to _USUAL_DRAWS: it leaves far less than
# their Monte Carlo error. With more draws it falls in proportion, as far as float32 allows.
TOLERANCE, _LEAST_TOLERANCE = 0.01, 1e-4
_USUAL_DRAWS = 8
MAX_SWEEPS = 2000
_FLIPPING_SWEEPS = 60  # near slope 0 the draws' own noise would flip the mode for ever
_LEAST_FLIP_GAIN = 1e-3  # in nats; between equal modes, rounding must not decide
_PLAIN_SWEEPS = 2  # too far from linear to extrapolate from
# Made with one pair of draws, the first row of the noise. They must not fill Anderson's memory.
_ROUGH_SWEEPS = 6
_PATIENCE = 12  # sweeps without progress, over twice Anderson's memory, before damping is halved
_LEAST_DAMPING = 0.1  # below this it is not helping, and starts again from 1
_LONGEST_STEP = 3.0  # in posterior sd, or in logits
_HALF_STEP_VARIANCE = 30.0  # the state's, in logits, at which its sd takes half steps
# The start is nearly certain, so that the first sweep is nearly one of Laplace's method.
_FIRST_STATE_SD, _FIRST_PAIR_SD = 0.3, 0.1


class SweepRoom(NamedTuple):
    draws: SoftmaxDraws
    moments: SoftmaxMoments
    smoothed: MeanField  # only its states are used
    information: Floats  # (2 choices, 2 choices): of the pairs
    pair_step: Floats  # (parameters)


@routine
def _new_room(prior: Records, trials: int, draws: int) -> SweepRoom:
    choices = choice_count(prior)
    smoothed = new_zeros(1, vector_size(trials, len(prior)))[0]
    return SweepRoom(
        new_draws(draws, len(prior), choices),
        new_moments(padded(trials + 1) // WIDTH, choices),
        view_posterior(smoothed, trials, len(prior)),
        np.zeros((2 * choices, 2 * choices)),
        np.zeros(len(prior)),
    )


@kernel
def _start(q: MeanField, prior: Records, target: int, trials: int) -> None:
    """Start at the prior's means, with the target's slope standing out."""
    for row in range(len(prior)):
        q.mean[row] = prior[row].mean
    for row in range(SLOPES, len(prior)):
        q.diagonal[row] = _FIRST_PAIR_SD * min(prior[row].sd, 1.0)
    q.mean[slope_of(target)] += min(prior[slope_of(target)].sd, 1.0)
    for k in range(trials + 1):
        q.state_mean[k], q.state_sd[k] = prior[INITIAL].mean, _FIRST_STATE_SD
    q.state_sd[0] = min(prior[INITIAL].sd, _FIRST_STATE_SD)


@equation
def _sd_share(logit_sd: Lanes) -> Lanes:
    """How much of its step a state's sd takes: all if it is narrow, a third if it is wide.

    In a long run of one choice a wider sd raises the curvature, which narrows the sd, and whole
    steps would oscillate between the two.
    """
    variance = logit_sd * logit_sd
    return (_HALF_STEP_VARIANCE + variance) / (_HALF_STEP_VARIANCE + 3 * variance)


@kernel
def _step_states(q: MeanField, smoothed: MeanField) -> float:
    """Move q's states towards `smoothed`; return the share of the way that the means could go."""
    steepness = slope_range(q.mean) + 1e-9
    one_logit = 1 / steepness
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    new_means = as_lanes(smoothed.state_mean)
    new_sds = as_lanes(smoothed.state_sd)
    longest = spread(0)
    for block in range(len(means)):
        sds[block] += _sd_share(steepness * sds[block]) * (new_sds[block] - sds[block])
        longest = max(longest, abs(new_means[block] - means[block]) / (sds[block] + one_logit))
    share = min(1.0, _LONGEST_STEP / (largest(longest) + 1e-30))
    for block in range(len(means)):
        means[block] += share * (new_means[block] - means[block])
    return share


@equation
def _sweep(
    q: MeanField,
    prior: Records,
    chosen: LaneArray,
    noise: Singles,
    is_first: bool,
    recursion: StateRecursion,
    room: SweepRoom,
) -> bool:
    """Update each factor once, but at first not the pairs. Returns whether no step was cut."""
    moments = room.moments
    if not is_first:
        ridges.shift_states(q, prior)
        ridges.scale_states(q, prior)
    draw_parameters(q, noise, room.draws)
    take_moments(q, room.draws, 2 * len(noise), chosen, moments)
    if not is_first:
        update_pairs(q, prior, moments, room.information, room.pair_step)
        anticipate_pairs(q, room.pair_step, chosen, moments)
    filter_states(q, prior, moments.gradient, moments.curvature, recursion)
    sums = smooth_states(q, recursion, room.smoothed)
    share = _step_states(q, room.smoothed)
    update_transition(q, prior, sums, trials_of(recursion), share)
    return share == 1


@routine
def converge(
    vector: Singles,
    prior: Records,
    chosen: LaneArray,
    target: int,
    noise: Singles,
    recursion: StateRecursion,
) -> tuple[int, int]:
    """Overwrite the posterior in `vector`, and the recursion. Returns the status and the sweeps."""
    trials = trials_of(recursion)
    rough_noise = noise[:1]
    full_noise = noise[1:]
    draws = 2 * len(full_noise)
    tolerance = max(TOLERANCE * min(_USUAL_DRAWS / draws, 1.0), _LEAST_TOLERANCE)
    room = _new_room(prior, trials, draws)
    history = anderson.new_history(len(vector))
    point = as_lanes(vector)
    before = new_lanes(1, len(vector) // WIDTH)[0]
    weight_vector = new_zeros(1, len(vector))[0]
    weights = as_lanes(weight_vector)
    q = view_posterior(vector, trials, len(prior))
    weights_of_q = view_posterior(weight_vector, trials, len(prior))

    _start(q, prior, target, trials)
    remembered = 0  # differences between sweeps
    is_comparable = False  # whether this sweep may be differenced with the last
    damping = 1.0
    least_change = math.inf
    stalled = 0  # sweeps since the least change
    for sweep in range(1, MAX_SWEEPS + 1):
        if 1 < sweep <= _FLIPPING_SWEEPS and ridges.flip_gain(q, prior) > _LEAST_FLIP_GAIN:
            ridges.flip_states(q, prior)
            remembered = 0
            is_comparable = False
        for block in range(len(point)):
            before[block] = point[block]
        is_rough = sweep <= _ROUGH_SWEEPS
        normals = rough_noise if is_rough else full_noise
        is_whole = _sweep(q, prior, chosen, normals, sweep == 1, recursion, room)

        set_weights(q, weights_of_q)
        change = anderson.remember(history, remembered, before, point, weights, damping)
        if math.isnan(change):
            return Status.FAILED, sweep
        if not is_rough:
            if change < tolerance:
                return Status.OK, sweep
            stalled = 0 if change < least_change else stalled + 1
            least_change = min(change, least_change)

        is_linear = is_whole and _PLAIN_SWEEPS < sweep < MAX_SWEEPS
        if stalled > _PATIENCE:
            damping = damping / 2 if damping > _LEAST_DAMPING else 1.0
            least_change = math.inf
            stalled = 0
            is_linear = False
        if is_linear and is_comparable:
            remembered += 1
        if not (
            is_linear
            and anderson.extrapolate(history, remembered, weights, damping, _LONGEST_STEP, point)
        ):
            remembered = 0
        # Differences between rough sweeps stay useful; the one across the change does not.
        is_comparable = is_linear and sweep != _ROUGH_SWEEPS
    return Status.NOT_CONVERGED, MAX_SWEEPS
