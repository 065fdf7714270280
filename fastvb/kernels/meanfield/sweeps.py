"""Sweep the updates to a fixed point."""

import math

import numpy as np

from fastvb.kernels import status
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.lanes import WIDTH, Array, as_lanes, largest, spread
from fastvb.kernels.layout import (
    INITIAL,
    PRIOR_MEAN,
    PRIOR_SD,
    SLOPES,
    choice_count,
    new_lanes,
    padded,
    slope_of,
)
from fastvb.kernels.meanfield import anderson, ridges
from fastvb.kernels.meanfield.moments import Moments, anticipate_pairs, take_moments
from fastvb.kernels.meanfield.pairs import update_pairs
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    draw_parameters,
    set_units,
    slope_gap,
    view_posterior,
)
from fastvb.kernels.meanfield.states import filter_states, smooth_states, update_transition

# The largest change in a sweep, in posterior sd, at 8 draws. It falls with the Monte Carlo error.
TOLERANCE = 2e-3
MAX_SWEEPS = 2000
_FLIPPING_SWEEPS = 60  # near slope 0 the draws' own noise would flip the mode for ever
_ROUGH_SWEEPS = 3  # made with one pair of draws, and not extrapolated
_LONGEST_STEP = 3.0  # in posterior sd, or in logits


@kernel
def _start(q: Posterior, prior: Array, target: int) -> None:
    """Start at the prior's means, nearly certain, with the target's slope standing out."""
    for row in range(len(prior)):
        q.centre[row] = prior[row, PRIOR_MEAN]
        q.spread[row] = 0.1 * min(prior[row, PRIOR_SD], 1.0) * (row >= SLOPES)
    q.centre[slope_of(target)] += min(prior[slope_of(target), PRIOR_SD], 1.0)
    for k in range(len(q.mean)):
        q.mean[k], q.sd[k] = prior[INITIAL, PRIOR_MEAN], 0.3


@kernel
def _step_states(q: Posterior, means: Array) -> float:
    """Move q.mean towards `means`, and return the share of the way that it was safe to go."""
    logit = 1 / (slope_gap(q) + 1e-9)
    old, new, sds, longest = as_lanes(q.mean), as_lanes(means), as_lanes(q.sd), spread(0)
    for block in range(len(old)):
        longest = max(longest, abs(new[block] - old[block]) / (sds[block] + logit))
    share = min(1.0, _LONGEST_STEP / (largest(longest) + 1e-30))
    for block in range(len(old)):
        old[block] += share * (new[block] - old[block])
    return share


@routine
def converge(
    vector: Array, prior: Array, chosen: Array, target: int, noise: Array, filtered: Array
) -> tuple[int, int]:
    """Overwrite the posterior in `vector`, and `filtered`. Returns the status and the sweeps."""
    trials, count, rows = len(filtered) - 1, choice_count(prior), padded(len(filtered))
    spare = np.zeros((5, len(vector)), np.float32)
    q = view_posterior(vector, trials, len(prior))
    units = view_posterior(spare[0], trials, len(prior))
    point, weights, before = as_lanes(vector), as_lanes(spare[0]), as_lanes(spare[1])
    means, thetas = spare[2][:rows], new_lanes(len(noise), len(prior))
    moments = Moments(
        spare[3][:rows],
        spare[4][:rows],
        new_lanes(rows // WIDTH, count),
        new_lanes(count, 5),
        new_lanes(1, count)[0],
    )
    matrix, step = np.zeros((2 * count, 2 * count)), np.zeros(len(prior))
    history = anderson.new_history(len(point))

    _start(q, prior, target)
    remembered, damping, best, stalled = 0, 1.0, math.inf, 0
    for sweep in range(1, MAX_SWEEPS + 1):
        for k in range(len(filtered), rows):
            q.mean[k] = q.sd[k] = 0
        if 1 < sweep <= _FLIPPING_SWEEPS and ridges.flip_gain(q, prior) > 1e-3:
            ridges.flip_states(q, prior)
            remembered = 0
        for block in range(len(point)):
            before[block] = point[block]
        if sweep > 1:
            ridges.shift_states(q, prior)
            ridges.scale_states(q, prior)
        draws = len(noise) if sweep > _ROUGH_SWEEPS else 2
        draw_parameters(q, noise[:draws], thetas)
        take_moments(q, thetas[:draws], chosen, moments)
        if sweep > 1:
            update_pairs(q, prior, moments, matrix, step)
            anticipate_pairs(q, step, chosen, moments)
        filter_states(q, prior, moments.gradient, moments.curvature, filtered)
        sums = smooth_states(q, filtered, means)
        for k in range(len(filtered), rows):
            q.mean[k] = 0
        share = _step_states(q, means)
        update_transition(q, prior, sums, trials, share)

        set_units(q, units)
        change = anderson.remember(history, remembered, before, point, weights)
        if math.isnan(change):
            return status.FAILED, sweep
        if change < TOLERANCE * math.sqrt(8 / len(noise)) and sweep > _ROUGH_SWEEPS:
            return status.OK, sweep
        best, stalled = (change, 0) if change < best else (best, stalled + 1)
        if stalled > 12:
            remembered, damping, best, stalled = (
                0,
                damping / 2 if damping > 0.1 else 1.0,
                math.inf,
                0,
            )
        elif sweep > _ROUGH_SWEEPS and share == 1 and sweep < MAX_SWEEPS:
            useful = anderson.extrapolate(
                history, remembered, weights, damping, _LONGEST_STEP, point
            )
            remembered = remembered + 1 if useful else 0
        else:
            remembered = 0
    return status.NOT_CONVERGED, MAX_SWEEPS
