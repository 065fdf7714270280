"""Sweep the updates to a fixed point."""

import math

import numpy as np

from fastvb.kernels.meanfield import anderson, ridges
from fastvb.kernels.meanfield.moments import TERMS, Moments, anticipate_pairs, take_moments
from fastvb.kernels.meanfield.pairs import update_pairs
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    draw_parameters,
    set_units,
    slope_gap,
    view_posterior,
)
from fastvb.kernels.meanfield.states import (
    Chain,
    filter_states,
    smooth_states,
    trials_of,
    update_transition,
)
from fastvb.kernels.parameters import INITIAL, SLOPES, choice_count, slope_of
from fastvb.kernels.simd.arrays import LaneArray, Lanes, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, largest, spread
from fastvb.kernels.simd.scratch import new_zeros
from fastvb.status import Status

# The largest change in a sweep, in posterior sd, at up to 8 draws: it leaves far less than their
# Monte Carlo error. With more draws it falls in proportion, as far as float32 allows.
TOLERANCE, _LEAST_TOLERANCE = 0.01, 1e-4
MAX_SWEEPS = 2000
_FLIPPING_SWEEPS = 60  # near slope 0 the draws' own noise would flip the mode for ever
_PLAIN_SWEEPS = 2  # too far from linear to extrapolate from
# Made with one pair of draws, the first row of the noise. They must not fill Anderson's memory.
_ROUGH_SWEEPS = 6
_LONGEST_STEP = 3.0  # in posterior sd, or in logits
_SWINGING = 30.0  # the state's variance, in logits, at which its sd takes half steps


@kernel
def _start(q: Posterior, prior: Records, target: int, trials: int) -> None:
    """Start at the prior's means, nearly certain, with the target's slope standing out."""
    for row in range(len(prior)):
        q.centre[row] = prior[row].mean
        q.spread[row] = 0.1 * min(prior[row].sd, 1.0) * (row >= SLOPES)
    q.centre[slope_of(target)] += min(prior[slope_of(target)].sd, 1.0)
    for k in range(trials + 1):
        q.mean[k], q.sd[k] = prior[INITIAL].mean, 0.3
    q.sd[0] = min(prior[INITIAL].sd, 0.3)


@equation
def _sd_share(logit_sd: Lanes) -> Lanes:
    """How much of its step a state's sd takes: all if it is narrow, a third if it is wide.

    In a long run of one choice a wider sd raises the curvature, which narrows the sd, and whole
    steps would swing between the two.
    """
    return (_SWINGING + logit_sd * logit_sd) / (_SWINGING + 3 * logit_sd * logit_sd)


@kernel
def _step_states(q: Posterior, smoothed: Posterior) -> float:
    """Move q's states towards `smoothed`; return the share of the way that the means could go."""
    gap = slope_gap(q) + 1e-9
    logit, longest = 1 / gap, spread(0)
    old, new, sds = as_lanes(q.mean), as_lanes(smoothed.mean), as_lanes(q.sd)
    for block in range(len(old)):
        sds[block] += _sd_share(gap * sds[block]) * (as_lanes(smoothed.sd)[block] - sds[block])
        longest = max(longest, abs(new[block] - old[block]) / (sds[block] + logit))
    share = min(1.0, _LONGEST_STEP / (largest(longest) + 1e-30))
    for block in range(len(old)):
        old[block] += share * (new[block] - old[block])
    return share


@routine
def converge(
    vector: LaneArray,
    prior: Records,
    chosen: LaneArray,
    target: int,
    noise: LaneArray,
    chain: Chain,
) -> tuple[int, int]:
    """Overwrite the posterior in `vector`, and the chain. Returns the status and the sweeps."""
    trials, count, rows = trials_of(chain), choice_count(prior), len(chosen) * WIDTH
    spare, draws = new_zeros(5, len(vector)), 2 * (len(noise) - 1)
    q = view_posterior(vector, trials, len(prior))
    units = view_posterior(spare[0], trials, len(prior))
    smoothed = view_posterior(spare[2], trials, len(prior))
    point, weights, before = as_lanes(vector), as_lanes(spare[0]), as_lanes(spare[1])
    thetas = as_lanes(new_zeros(draws, len(prior) * WIDTH))
    moments = Moments(
        spare[3][:rows],
        spare[4][:rows],
        as_lanes(new_zeros(len(chosen), count * WIDTH)),
        as_lanes(new_zeros(count, 5 * WIDTH)),
        as_lanes(new_zeros(TERMS + count, draws * WIDTH)),
    )
    matrix, step = np.zeros((2 * count, 2 * count)), np.zeros(len(prior))
    history = anderson.new_history(len(vector))
    tolerance = max(TOLERANCE * min(8 / draws, 1.0), _LEAST_TOLERANCE)

    _start(q, prior, target, trials)
    # `linked`: whether this sweep can be compared with the last.
    remembered, linked, damping, best, stalled = 0, False, 1.0, math.inf, 0
    for sweep in range(1, MAX_SWEEPS + 1):
        if 1 < sweep <= _FLIPPING_SWEEPS and ridges.flip_gain(q, prior) > 1e-3:
            ridges.flip_states(q, prior)
            remembered, linked = 0, False
        for block in range(len(point)):
            before[block] = point[block]
        if sweep > 1:
            ridges.shift_states(q, prior)
            ridges.scale_states(q, prior)
        normals = noise[1:] if sweep > _ROUGH_SWEEPS else noise[:1]
        draw_parameters(q, normals, thetas)
        take_moments(q, thetas[: 2 * len(normals)], chosen, moments)
        if sweep > 1:
            update_pairs(q, prior, moments, matrix, step)
            anticipate_pairs(q, step, chosen, moments)
        filter_states(q, prior, moments.gradient, moments.curvature, chain)
        sums = smooth_states(q, chain, smoothed)
        share = _step_states(q, smoothed)
        update_transition(q, prior, sums, trials, share)

        set_units(q, units)
        change = anderson.remember(history, remembered, before, point, weights, damping)
        if math.isnan(change):
            return Status.FAILED, sweep
        if sweep > _ROUGH_SWEEPS:
            if change < tolerance:
                return Status.OK, sweep
            best, stalled = (change, 0) if change < best else (best, stalled + 1)
        if stalled > 12:
            remembered, linked, best, stalled = 0, False, math.inf, 0
            damping = damping / 2 if damping > 0.1 else 1.0
        elif _PLAIN_SWEEPS < sweep < MAX_SWEEPS and share == 1:
            remembered += linked
            if not anderson.extrapolate(
                history, remembered, weights, damping, _LONGEST_STEP, point
            ):
                remembered = 0
            # Differences between rough sweeps stay useful; the one across the change does not.
            linked = sweep != _ROUGH_SWEEPS
        else:
            remembered, linked = 0, False
    return Status.NOT_CONVERGED, MAX_SWEEPS
