"""Jobs that draw one group's parameters, a job for each sampler, or evaluate given ones."""

from typing import Any, NamedTuple

from fastvb.kernels.buffers import Options, Sample, Sequences
from fastvb.kernels.priors import Priors
from fastvb.kernels.samplers.hamiltonian import sample_by_chains
from fastvb.kernels.samplers.importance import sample_by_importance
from fastvb.kernels.samplers.particles import resample
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.arrays import Integers, Singles, Stream
from fastvb.kernels.simd.compiling import routine
from fastvb.kernels.simd.lanes import as_lanes
from fastvb.kernels.structured.group import group_log_likelihood, open_group, trials_in
from fastvb.kernels.structured.space import draw_levels, to_theta
from fastvb.kernels.structured.symmetries import orient
from fastvb.kernels.structured.target import ParameterPosterior, open_posterior


class Evaluation(NamedTuple):
    thetas: Singles  # laid out like `Sample.thetas`
    groups: Integers  # whose each row of `thetas` is


@routine
def _hand_on(
    target: ParameterPosterior, found: Any, stream: Stream, index: int, out: Sample
) -> None:
    """Fill a group's part of `out` from a sampler's particles and estimate."""
    particles, estimate = found
    space, thetas = target.space, as_lanes(out.thetas[index])
    points = resample(particles, len(thetas), stream)
    for block in range(len(thetas)):
        to_theta(space, points[block], thetas[block])
        draw_levels(space, stream, thetas[block])
        orient(space.prior, space.core, target.orienting_choice, thetas[block])
    out.log_evidence[index] = estimate.log_evidence
    out.log_evidence_error[index] = estimate.log_evidence_error
    out.effective_draws[index] = estimate.effective_draws
    out.filter_runs[index] += estimate.evaluations


@routine
def draw_by_importance(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    target = open_posterior(data, priors, index)
    stream = streams.open_stream(data.seed, data.first + index, streams.FITTING)
    found = sample_by_importance(target, options.effective_draws, stream)
    _hand_on(target, found, stream, index, out)


@routine
def draw_by_chains(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    target = open_posterior(data, priors, index)
    stream = streams.open_stream(data.seed, data.first + index, streams.CHAINING)
    found = sample_by_chains(target, options.effective_draws, stream)
    _hand_on(target, found, stream, index, out)


@routine
def evaluate_group(index: int, data: Sequences, _: Priors, work: Evaluation, out: Singles) -> None:
    """Fill a row of `out` with the log-likelihoods of that row of `work.thetas`."""
    group = open_group(data, work.groups[index])
    thetas, values = as_lanes(work.thetas[index]), as_lanes(out[index])
    for block in range(len(thetas)):
        values[block] = group_log_likelihood(group, thetas[block], trials_in(group))
