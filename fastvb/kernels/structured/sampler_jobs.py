"""Jobs that draw one group's parameters, a job for each sampler, or evaluate given ones."""

from typing import Any, NamedTuple

from fastvb.kernels.buffers import Options, Sample, Sequences
from fastvb.kernels.observations.softmax import odds_against, slope_range
from fastvb.kernels.prior_families import Priors
from fastvb.kernels.samplers.hamiltonian import sample_by_chains
from fastvb.kernels.samplers.importance import sample_by_importance
from fastvb.kernels.samplers.particles import Particles, number_cells, resample
from fastvb.kernels.samplers.tempering import sample_by_tempering
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Integers, Singles, Stream
from fastvb.kernels.simd.compiling import routine
from fastvb.kernels.simd.elementary import log
from fastvb.kernels.simd.lanes import as_lanes
from fastvb.kernels.simd.scratch import new_floats
from fastvb.kernels.structured.group import group_log_likelihood, open_group, stream_of, trials_in
from fastvb.kernels.structured.rivalry import may_have_rival_modes, one_mode_outweighs
from fastvb.kernels.structured.space import draw_levels, to_theta
from fastvb.kernels.structured.symmetries import orient
from fastvb.kernels.structured.target import ParameterPosterior, open_posterior
from fastvb.kernels.vector_layout import INITIAL, PRECISION

_RESTARTS_A_SLOPE, _MOST_RESTARTS = 6, 40
_CONFIRMED = 3  # times that the best mode is found
_SAME_MODE = 0.7  # nats, within which two evidences are taken for one mode's


class Evaluation(NamedTuple):
    thetas: Singles  # laid out like `Sample.thetas`
    groups: Integers  # whose each row of `thetas` is


@routine
def _cells(target: ParameterPosterior, particles: Particles) -> Singles:
    """By what decides most of a curve: the size of the logits' step, and where they start."""
    points = as_lanes(particles.values)
    theta = target.theta
    keys = new_floats(2, len(particles.weights))
    steps, starts = as_lanes(keys[0]), as_lanes(keys[1])
    choice = max(target.orienting_choice, 0)
    core = theta[: target.space.core]
    for block in range(len(points)):
        to_theta(target.space, points[block], theta)
        steps[block] = log(slope_range(core) + 1e-9) - 0.5 * log(theta[PRECISION])
        starts[block] = log(odds_against(core, choice, theta[INITIAL]))
    number_cells(steps, starts, as_lanes(particles.weights))
    return keys[0]


@routine
def _hand_on(
    target: ParameterPosterior, found: Any, stream: Stream, index: int, out: Sample
) -> None:
    """Fill a group's part of `out` from a sampler's particles and estimate."""
    particles, estimate = found
    space = target.space
    thetas = as_lanes(out.thetas[index])
    points = resample(particles, _cells(target, particles), len(thetas), stream)
    for block in range(len(thetas)):
        to_theta(space, points[block], thetas[block])
        draw_levels(space, stream, thetas[block])
        orient(space.prior, space.core, target.orienting_choice, thetas[block])
    data = target.group.work.data
    offsets = target.group.offsets
    choices = data.choices[offsets[0] : offsets[-1]]
    out.rival_modes[index] = may_have_rival_modes(space, choices, thetas[0])
    out.log_evidence[index] = estimate.log_evidence
    out.log_evidence_error[index] = estimate.log_evidence_error
    out.effective_draws[index] = estimate.effective_draws
    out.filter_runs[index] += estimate.evaluations


@routine
def _keep_best_restart(
    target: ParameterPosterior, options: Options, stream: Stream, index: int, out: Sample
) -> None:
    """Where one mode outweighs the rest, finding it is enough, and far quicker than tempering.

    Previews of other parts of the data lead to other modes. A best one that is not found again
    may not be the best, and is left to tempering after all.
    """
    fewest = min(_RESTARTS_A_SLOPE * target.space.slopes, _MOST_RESTARTS)
    times_found = 1
    for restart in range(_MOST_RESTARTS):
        if restart >= fewest and times_found >= _CONFIRMED:
            break
        target.preview_place[0] = streams.uniform(stream)
        found = sample_by_importance(target, options.effective_draws, stream)
        gain = found[1].log_evidence - out.log_evidence[index]
        if not gain < -_SAME_MODE:
            times_found = times_found + 1 if gain < _SAME_MODE else 1
        if gain >= _SAME_MODE:
            _hand_on(target, found, stream, index, out)
        else:
            out.filter_runs[index] += found[1].evaluations
    out.rival_modes[index] = times_found == 1


@routine
def draw_by_importance(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    target = open_posterior(data, priors, index, False)
    stream = stream_of(data, data.groups[index], data.groups[index + 1], streams.FITTING)
    found = sample_by_importance(target, options.effective_draws, stream)
    _hand_on(target, found, stream, index, out)
    theta = as_lanes(out.thetas[index])[0]
    if out.rival_modes[index] and one_mode_outweighs(target.space, trials_in(target.group), theta):
        _keep_best_restart(target, options, stream, index, out)


@routine
def draw_by_chains(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    target = open_posterior(data, priors, index, False)
    stream = stream_of(data, data.groups[index], data.groups[index + 1], streams.CHAINING)
    found = sample_by_chains(target, options.effective_draws, stream)
    _hand_on(target, found, stream, index, out)


@routine
def draw_by_tempering(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    target = open_posterior(data, priors, index, True)
    stream = stream_of(data, data.groups[index], data.groups[index + 1], streams.TEMPERING)
    found = sample_by_tempering(target, options.effective_draws, stream)
    _hand_on(target, found, stream, index, out)


@routine
def evaluate_group(index: int, data: Sequences, _: Priors, work: Evaluation, out: Singles) -> None:
    """Fill a row of `out` with the log-likelihoods of that row of `work.thetas`."""
    group = open_group(data, work.groups[index])
    thetas = as_lanes(work.thetas[index])
    values = as_lanes(out[index])
    for block in range(len(thetas)):
        values[block] = group_log_likelihood(group, thetas[block], 0, trials_in(group))
