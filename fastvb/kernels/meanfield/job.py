"""The mean-field fit of one sequence."""

import math

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, Options, Outputs, Sequences, sequence_at
from fastvb.kernels.direction import orientation, target_choice
from fastvb.kernels.intervals import report_quantity
from fastvb.kernels.meanfield import marginals
from fastvb.kernels.meanfield.bound import bound_without_choices
from fastvb.kernels.meanfield.posterior import (
    MeanField,
    set_covariance,
    vector_size,
    view_posterior,
)
from fastvb.kernels.meanfield.ridges import flip_states
from fastvb.kernels.meanfield.states import (
    FILTERED_MEAN,
    FILTERED_VARIANCE,
    StateRecursion,
    filter_states,
    new_recursion,
    smooth_states,
    trials_of,
)
from fastvb.kernels.meanfield.sweeps import converge
from fastvb.kernels.paths import crossing_trial, draw_whole_path, keep_draws, learning_trial
from fastvb.kernels.prior_families import Priors, prior_for
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Codes, LaneArray, Records, Singles, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread
from fastvb.kernels.simd.scratch import new_lanes, new_zeros, padded
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import PRECISION, RETENTION, choice_count
from fastvb.status import Status

_CROSSING_DRAWS = 128  # paths, as many as the default method has effective draws
_CROSSING_BLOCKS = _CROSSING_DRAWS // WIDTH


@routine
def _choices_by_state(choices: Codes) -> LaneArray:
    """The choices as floats, after UNKNOWN for the initial state, and padded with it."""
    chosen = new_zeros(1, padded(len(choices) + 1))[0]
    for k in range(len(chosen)):
        chosen[k] = choices[k - 1] if 0 < k <= len(choices) else UNKNOWN
    return as_lanes(chosen)


@routine
def _take_prior(q: MeanField, prior: Records, recursion: StateRecursion) -> None:
    """With nothing observed the sweeps would still narrow q, so it is set instead."""
    for row in range(len(prior)):
        q.mean[row] = prior[row].mean
    nothing = np.zeros(len(q.state_mean), np.float32)
    filter_states(q, prior, nothing, nothing, recursion)
    for row in range(RETENTION, len(prior), 2):
        set_covariance(q, prior, row, 0.0, 0.0, 0.0)


@routine
def _filtered_in_lanes(recursion: StateRecursion, sign: float) -> LaneArray:
    filtered = new_lanes(trials_of(recursion) + 1, 2)
    for k in range(len(filtered)):
        filtered[k, 0] = spread(sign * recursion.rows[FILTERED_MEAN, k])
        filtered[k, 1] = spread(recursion.rows[FILTERED_VARIANCE, k])
    return filtered


@kernel
def _set_to_means(q: MeanField, theta: LaneArray) -> None:
    for row in range(len(theta)):
        theta[row] = spread(q.mean[row])
    theta[PRECISION] = spread(math.exp(q.mean[PRECISION]))


@kernel
def _add_deviations(q: MeanField, shape: float, stream: Stream, values: Singles) -> None:
    """Turn `values` (parameters × WIDTH) from q's means into independent draws."""
    if shape:
        for j in range(WIDTH):
            values[PRECISION * WIDTH + j] *= streams.gamma(stream, shape) / shape
    theta = as_lanes(values)
    previous = spread(0)
    for row in range(RETENTION, len(theta)):
        z = streams.normal_lanes(stream)
        theta[row] += q.diagonal[row] * z + q.subdiagonal[row] * previous
        previous = z


@routine
def _report_draws(
    q: MeanField,
    shape: float,
    filtered: LaneArray,
    data: Sequences,
    options: Options,
    index: int,
    out: Outputs,
) -> None:
    """Keep the joint draws that were asked for, and summarise the crossing trial."""
    start, stop, correct = sequence_at(data, index)
    kept_blocks = padded(out.drawn_parameters.shape[1]) // WIDTH
    crossing_blocks = 0 if correct == UNKNOWN else _CROSSING_BLOCKS
    stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
    values = np.empty(len(q.mean) * WIDTH, np.float32)
    theta = as_lanes(values)
    track = Track(data, start, stop, correct, theta, theta)
    paths = new_lanes(2, len(filtered))
    crossings = new_lanes(1, _CROSSING_BLOCKS)[0]
    no_tally = np.empty(0)
    for block in range(max(kept_blocks, crossing_blocks)):
        _set_to_means(q, theta)
        draw_whole_path(track, filtered, stream, paths[0], paths[1])
        _add_deviations(q, shape, stream, values)
        if block < kept_blocks:
            keep_draws(track, paths[0], block * WIDTH, index, out)
        if block < crossing_blocks:
            crossings[block] = crossing_trial(track, paths[0], options.chance_logit, no_tally)
    if crossing_blocks:
        report_quantity(crossings, options, float(_CROSSING_DRAWS), out.crossing_trial[:, index])


@routine
def fit_meanfield(
    index: int, data: Sequences, priors: Priors, options: Options, out: Outputs
) -> None:
    start, stop, correct = sequence_at(data, index)
    trials = stop - start
    choices = data.choices[start:stop]
    chosen = _choices_by_state(choices)
    prior = prior_for(priors, correct)
    target = target_choice(choices, correct, choice_count(prior))
    recursion = new_recursion(trials)
    vector = new_zeros(1, vector_size(trials, len(prior)))[0]
    q = view_posterior(vector, trials, len(prior))

    shape = prior[PRECISION].shape  # of the precision's posterior; 0 if it is fixed
    if target == UNKNOWN:
        _take_prior(q, prior, recursion)
        status = Status.NO_DATA
        sweeps = 0
    else:
        status, sweeps = converge(vector, prior, chosen, target, options.noise, recursion)
        if shape > 0:
            shape += trials / 2
    sums = smooth_states(q, recursion, q)
    bound = bound_without_choices(q, prior, recursion, sums)
    sign = orientation(prior, target, q.mean)
    if sign < 0:
        flip_states(q, prior)

    above = out.above_chance[start:stop]
    probability = out.probability[:, start:stop]
    bound += marginals.report_probabilities(q, chosen, correct, options, probability, above)
    marginals.report_states(q, recursion, sign, options, start, out)
    marginals.report_parameters(q, prior, shape, out.parameters[:, index])
    if correct != UNKNOWN or out.drawn_parameters.shape[1]:
        _report_draws(q, shape, _filtered_in_lanes(recursion, sign), data, options, index, out)
    if correct != UNKNOWN:
        out.learning_trial[index] = learning_trial(choices, above, options.certainty)
    out.log_evidence[index] = bound
    out.iterations[index] = sweeps
    out.status[index] = status if math.isfinite(bound) else Status.FAILED
