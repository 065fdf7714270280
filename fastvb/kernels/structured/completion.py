"""From a group's parameter draws to one sequence's paths and outputs."""

import math

import numpy as np

from fastvb.kernels.buffers import MEAN, UNKNOWN, Drawn, Options, Outputs, Sequences, sequence_at
from fastvb.kernels.filters.interface import (
    PATHS_PER_SET,
    Filter,
    add_filtered,
    care_needed,
    find_crossings,
    new_smoother,
    refine_averages,
    run_filter,
    smooth,
)
from fastvb.kernels.intervals import report_quantity
from fastvb.kernels.paths import keep_draws, learning_trial
from fastvb.kernels.samplers.particles import PARTS, shuffled
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Codes, Floats, Singles
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from fastvb.kernels.simd.scratch import new_lanes, padded
from fastvb.kernels.structured.group import stream_of
from fastvb.kernels.structured.summaries import report_parameters, report_trials
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import INITIAL
from fastvb.status import Status

_LONG = 1000  # trials; beyond this, the skewed stretches are those with probabilities of 0 and 1
_CARE_AN_E_FOLD = 1.5  # of effort, so that the paths' bias falls with their noise
_CERTAINTY_MARGIN = 0.006  # about two Monte Carlo errors of `above_chance` there, at effort 1
_ABOVE = 2  # the row of `sums` after the filtered moments: paths that are above chance


@kernel
def _report_filtered(sums: Floats, blocks: int, first: int, out: Outputs) -> bool:
    """Returns whether they are finite."""
    check = 0.0
    for i in range(sums.shape[1]):
        mean, square = sums[0, i] / blocks, sums[1, i] / blocks
        out.filtered_mean[first + i] = mean
        out.filtered_sd[first + i] = math.sqrt(max(square - mean * mean, 0.0))
        check += square
    return math.isfinite(check)


@kernel
def _is_close_call(choices: Codes, above_chance: Singles, options: Options) -> bool:
    """Whether slightly other certainties change the outcome, or the trial by more than one."""
    margin = _CERTAINTY_MARGIN / math.sqrt(options.effort)
    early = learning_trial(choices, above_chance, options.certainty - margin)
    late = learning_trial(choices, above_chance, options.certainty + margin)
    return late != early and (late != early + 1 or early == 1)


@routine
def _keep_joint_draws(work: Filter, index: int, drawn: Drawn, care: int, out: Outputs) -> None:
    """Keyed by the sequence's place, so that equal sequences' draws are still independent.

    The sequences of one group keep the same parameter sets in the same order.
    """
    data = work.data
    group = drawn.group[index]
    start, stop, correct = sequence_at(data, index)
    stream = streams.open_stream(data.seed, data.first + index, streams.KEEPING)
    shuffling = streams.open_stream(data.seed, drawn.group_numbers[group], streams.SHUFFLING)
    thetas = as_lanes(shuffled(drawn.thetas[group], shuffling))
    paths = new_lanes(2, (stop - start + 1) * len(data.states))
    for block in range(padded(out.drawn_parameters.shape[1]) // WIDTH):
        track = Track(data, start, stop, correct, thetas[block % len(thetas)], work.locals[0])
        run_filter(work, track, True)
        smooth(work, track, care, False, stream, paths)
        keep_draws(track, paths[0], block * WIDTH, index, out)


@routine
def complete_sequence(
    index: int, data: Sequences, drawn: Drawn, options: Options, out: Outputs
) -> None:
    start, stop, correct = sequence_at(data, index)
    trials = stop - start
    states = len(data.states)
    stream = stream_of(data, index, index + 1, streams.DRAWING)
    thetas = as_lanes(drawn.thetas[drawn.group[index]])
    report_parameters(thetas, data.core, options, index, out)

    # One part of the parameter sets gets several paths each, or two where the tails are long.
    work = new_smoother(data, trials, options.chance_logit)
    local = new_lanes(1, data.core)[0]
    track = Track(data, start, stop, correct, thetas[0], local)
    run_filter(work, track, True)
    care = care_needed(work, track)
    blocks = len(thetas) // PARTS * (2 if care and trials <= _LONG else 1)
    care += int(_CARE_AN_E_FOLD * math.log(max(options.effort, 1.0)))

    count = PATHS_PER_SET * blocks
    paths = new_lanes(count, (trials + 1) * states)
    sums = np.zeros((_ABOVE + 1, trials * states))
    initials = new_lanes(1, count)[0]
    crossings = new_lanes(1, count)[0]
    for block in range(blocks):
        track = Track(data, start, stop, correct, thetas[block], local)
        if block:
            run_filter(work, track, True)
        own = slice(PATHS_PER_SET * block, PATHS_PER_SET * (block + 1))
        smooth(work, track, care, True, stream, paths[own])
        add_filtered(work, track, sums)
        for i in range(own.start, own.stop):
            initials[i] = paths[i, 0]
        if correct != UNKNOWN:
            find_crossings(
                work, track, paths[own], options.chance_logit, crossings[own], sums[_ABOVE]
            )

    report_quantity(initials, options, options.effective_draws, out.parameters[:, index, INITIAL])
    finite = _report_filtered(sums, blocks, start * states, out)
    above = out.above_chance[start:stop]
    for k in range(trials):
        above[k] = sums[_ABOVE, k] / (count * WIDTH)
    if options.per_trial:
        report_trials(track, thetas[:blocks], paths[:count], options, out)
    refine_averages(work, track, out)
    if correct != UNKNOWN:
        report_quantity(crossings, options, options.effective_draws, out.crossing_trial[:, index])
        out.learning_trial[index] = learning_trial(
            data.choices[start:stop], above, options.certainty
        )
        out.is_close_call[index] = _is_close_call(data.choices[start:stop], above, options)
    if out.drawn_parameters.shape[1]:
        _keep_joint_draws(work, index, drawn, care, out)
    finite &= math.isfinite(out.parameters[MEAN, index, INITIAL])
    out.status[index] = Status.OK if finite else Status.FAILED
