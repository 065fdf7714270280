"""The mean-field fit of one sequence."""

import math

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, Options, Outputs, Sequences, sequence_at
from fastvb.kernels.direction import orientation, target_choice
from fastvb.kernels.intervals import report_quantity
from fastvb.kernels.meanfield import marginals
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    set_covariance,
    vector_size,
    view_posterior,
)
from fastvb.kernels.meanfield.ridges import flip_states
from fastvb.kernels.meanfield.states import (
    CHAIN_MEAN,
    CHAIN_VARIANCE,
    Chain,
    filter_states,
    new_chain,
    smooth_states,
)
from fastvb.kernels.meanfield.sweeps import converge
from fastvb.kernels.parameters import PRECISION, RETENTION, choice_count
from fastvb.kernels.paths import crossing_trial, draw_path, keep_draws, learning_trial
from fastvb.kernels.priors import Priors, prior_for
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.arrays import LaneArray, Records, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread
from fastvb.kernels.simd.scratch import new_lanes, new_zeros, padded
from fastvb.kernels.terms import Track
from fastvb.status import Status

_CROSSING_BLOCKS = 128 // WIDTH


@routine
def _take_prior(q: Posterior, prior: Records, chain: Chain) -> None:
    """With nothing observed the sweeps would still narrow q, so it is set instead."""
    for row in range(len(prior)):
        q.centre[row] = prior[row].mean
    nothing = np.zeros(len(q.mean), np.float32)
    filter_states(q, prior, nothing, nothing, chain)
    for row in range(RETENTION, len(prior), 2):
        set_covariance(q, prior, row, 0.0, 0.0, 0.0)


@kernel
def _draw_joint(
    q: Posterior,
    shape: float,
    filtered: LaneArray,
    stream: Stream,
    track: Track,
    values: LaneArray,
    paths: LaneArray,
) -> None:
    """Overwrite `values` (parameters × WIDTH) and paths[0] with independent draws from q."""
    theta, precision = track.theta, math.exp(q.centre[PRECISION])
    for row in range(len(theta)):
        theta[row] = spread(precision if row == PRECISION else q.centre[row])
    draw_path(track, filtered, stream, False, paths[0], paths[1])
    for k in range(len(filtered)):
        paths[0, k] += paths[1, k]
    for j in range(WIDTH if shape else 0):
        values[PRECISION * WIDTH + j] *= streams.gamma(stream, shape) / shape
    shared = spread(0)
    for row in range(RETENTION, len(theta)):
        own = streams.normal_lanes(stream)
        theta[row] += q.spread[row] * own + q.lean[row] * shared
        shared = own


@routine
def fit_meanfield(
    index: int, data: Sequences, priors: Priors, options: Options, out: Outputs
) -> None:
    start, stop, correct = sequence_at(data, index)
    choices, trials, prior = (
        data.choices[start:stop],
        stop - start,
        prior_for(priors, correct),
    )
    target = target_choice(choices, correct, choice_count(prior))
    made, chain = new_zeros(1, padded(trials + 1))[0], new_chain(trials)
    for k in range(len(made)):
        made[k] = choices[k - 1] if 0 < k <= trials else UNKNOWN
    vector = new_zeros(1, vector_size(trials, len(prior)))[0]
    q, shape = view_posterior(vector, trials, len(prior)), prior[PRECISION].shape

    if target == UNKNOWN:
        _take_prior(q, prior, chain)
        code, sweeps = Status.NO_DATA, 0
    else:
        code, sweeps = converge(vector, prior, as_lanes(made), target, options.noise, chain)
        shape += trials / 2 * (shape > 0)
    sums = smooth_states(q, chain, q)
    bound = marginals.bound_without_choices(q, prior, chain, sums)
    sign = orientation(prior, target, q.centre)
    if sign < 0:
        flip_states(q, prior)

    above = out.above_chance[start:stop]
    probability = out.probability[:, start:stop]
    bound += marginals.report_probabilities(q, as_lanes(made), correct, options, probability, above)
    marginals.report_states(q, chain, sign, options, start, out)
    marginals.report_parameters(q, prior, shape, out.parameters[:, index])
    out.log_evidence[index], out.iterations[index] = bound, sweeps

    blocks = max(
        padded(out.drawn_parameters.shape[1]) // WIDTH, _CROSSING_BLOCKS * (correct != UNKNOWN)
    )
    if blocks:
        stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
        moments, paths = new_lanes(trials + 1, 2), new_lanes(2, trials + 1)
        values, crossings = (
            np.empty(len(prior) * WIDTH, np.float32),
            new_lanes(1, _CROSSING_BLOCKS)[0],
        )
        for k in range(trials + 1):
            moments[k, 0] = spread(sign * chain.rows[CHAIN_MEAN, k])
            moments[k, 1] = spread(chain.rows[CHAIN_VARIANCE, k])
        track = Track(data, start, stop, correct, as_lanes(values), as_lanes(values))
        for block in range(blocks):
            _draw_joint(q, shape, moments, stream, track, values, paths)
            if block * WIDTH < out.drawn_parameters.shape[1]:
                keep_draws(track, paths[0], block * WIDTH, index, out)
            if correct != UNKNOWN and block < _CROSSING_BLOCKS:
                crossings[block] = crossing_trial(track, paths[0], options.chance_logit, above[:0])
        if correct != UNKNOWN:
            report_quantity(
                crossings, options, float(_CROSSING_BLOCKS * WIDTH), out.crossing_trial[:, index]
            )
            out.learning_trial[index] = learning_trial(choices, above, options.certainty)
    out.status[index] = code if math.isfinite(bound) else Status.FAILED
