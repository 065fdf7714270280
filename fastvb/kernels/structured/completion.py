"""From a group's parameter draws to one sequence's paths and outputs."""

import math

import numpy as np

from fastvb.kernels.buffers import MEAN, UNKNOWN, Drawn, Options, Outputs, Sequences, sequence_at
from fastvb.kernels.filters.interface import (
    add_filtered,
    care_needed,
    new_filter,
    run_filter,
    smooth,
)
from fastvb.kernels.intervals import report_quantity
from fastvb.kernels.parameters import INITIAL
from fastvb.kernels.paths import crossing_trial, keep_draws, learning_trial
from fastvb.kernels.samplers.particles import PARTS
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.arrays import Floats
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from fastvb.kernels.simd.scratch import new_lanes, padded
from fastvb.kernels.structured.summaries import PATHS_PER_SET, report_parameters, report_trials
from fastvb.kernels.terms import Track
from fastvb.status import Status

_LONG = 1000  # trials; beyond this, the skewed stretches are those with probabilities of 0 and 1
_CARE_AN_E_FOLD = 1.5  # of effort, so that the paths' bias falls with their noise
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


@routine
def complete_sequence(
    index: int, data: Sequences, drawn: Drawn, options: Options, out: Outputs
) -> None:
    start, stop, correct = sequence_at(data, index)
    trials, states = stop - start, len(data.states)
    stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
    keeping = streams.open_stream(data.seed, data.first + index, streams.KEEPING)
    thetas = as_lanes(drawn.thetas[drawn.group[index]])
    report_parameters(thetas, data.core, options, index, out)

    # One part of the parameter sets gets several paths each, or two where the tails are long.
    work, local = new_filter(data, trials), new_lanes(1, data.core)[0]
    track = Track(data, start, stop, correct, thetas[0], local)
    run_filter(work, track, True)
    care = care_needed(work, track)
    blocks = len(thetas) // PARTS * (2 if care and trials <= _LONG else 1)
    care += int(_CARE_AN_E_FOLD * math.log(max(options.effort, 1.0)))
    kept_blocks = padded(out.drawn_parameters.shape[1]) // WIDTH

    count = PATHS_PER_SET * blocks
    paths = new_lanes(count + 2, (trials + 1) * states)  # the last two are for kept draws
    sums = np.zeros((_ABOVE + 1, trials * states))
    initials, crossings = new_lanes(1, count)[0], new_lanes(1, count)[0]
    for block in range(max(blocks, kept_blocks)):
        track = Track(data, start, stop, correct, thetas[block % len(thetas)], local)
        if block:
            run_filter(work, track, True)
        if block < kept_blocks:
            smooth(work, track, care, False, keeping, paths[count:])
            keep_draws(track, paths[count], block * WIDTH, index, out)
        if block >= blocks:
            continue
        first = PATHS_PER_SET * block
        smooth(work, track, care, True, stream, paths[first : first + PATHS_PER_SET])
        add_filtered(work, track, sums)
        for i in range(first, first + PATHS_PER_SET):
            initials[i] = paths[i, 0]
            if correct != UNKNOWN:
                crossings[i] = crossing_trial(track, paths[i], options.chance_logit, sums[_ABOVE])

    report_quantity(initials, options, options.effective_draws, out.parameters[:, index, INITIAL])
    finite = _report_filtered(sums, blocks, start * states, out)
    if correct != UNKNOWN:
        above = out.above_chance[start:stop]
        for k in range(trials):
            above[k] = sums[_ABOVE, k] / (count * WIDTH)
        report_quantity(crossings, options, options.effective_draws, out.crossing_trial[:, index])
        out.learning_trial[index] = learning_trial(
            data.choices[start:stop], above, options.certainty
        )
    if options.per_trial:
        report_trials(track, thetas[:blocks], paths[:count], options, out)
    finite &= math.isfinite(out.parameters[MEAN, index, INITIAL])
    out.status[index] = Status.OK if finite else Status.FAILED
