"""From a group's parameter draws to one sequence's paths and outputs."""

import math

import numpy as np

from fastvb.kernels import status, streams
from fastvb.kernels.compiling import routine
from fastvb.kernels.intervals import report_quantity
from fastvb.kernels.lanes import WIDTH, as_lanes
from fastvb.kernels.layout import (
    ABOVE_CHANCE,
    FILTERED_MEAN,
    FILTERED_SD,
    INITIAL,
    LEARNING_TRIAL,
    UNKNOWN,
    Drawn,
    Options,
    Outputs,
    Sequences,
    as_index,
    padded,
)
from fastvb.kernels.paths import crossing_trial, keep_draws, learning_trial
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.structured import report
from fastvb.kernels.structured.pool import QUARTERS
from fastvb.kernels.structured.recursions import (
    add_filtered,
    draw_paths,
    new_filter,
    run_filter,
    sweeps_needed,
)
from fastvb.kernels.structured.report import PATHS_PER_SET
from fastvb.kernels.terms import Track, begin

_LONG = 1000  # trials; beyond this, the skewed stretches are those with probabilities of 0 and 1


@routine
def complete_sequence(
    index: int, data: Sequences, drawn: Drawn, options: Options, out: Outputs
) -> None:
    start, stop, correct = (
        data.offsets[index],
        data.offsets[index + 1],
        as_index(data.correct[index]),
    )
    trials, size, core = stop - start, len(data.wiring), len(drawn.prior) - data.extras
    stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
    keeping = streams.open_stream(data.seed, data.first + index, streams.KEEPING)
    work, many = new_filter(data, drawn.prior, trials), as_lanes(drawn.thetas[drawn.group[index]])
    quantities, local = out.quantities[:, index], new_lanes(1, core)[0]
    report.report_parameters(many, core, options, quantities)

    # A quarter of the parameter sets get several paths each, or half of them where the tails are
    # long. A kept draw gets a path of its own.
    track = Track(data, start, stop, correct, many[0], local)
    begin(many[0], local)
    run_filter(work, many[0], index, trials, True)
    sweeps = sweeps_needed(work, track)
    sets = len(many) // QUARTERS * (2 if sweeps and trials <= _LONG else 1)
    kept = padded(out.drawn.shape[1]) // WIDTH
    sweeps += int(math.log(max(options.effort, 1.0)) * 1.5)  # so the remaining bias falls too
    count = PATHS_PER_SET * sets
    paths, scratch = new_lanes(count + 2, (trials + 1) * size), new_lanes(4, trials + 1)
    sums, ends = np.zeros((3, trials * size)), new_lanes(2, count)
    for block in range(max(sets, kept)):
        track = Track(data, start, stop, correct, many[block % len(many)], local)
        begin(track.theta, local)
        if block:
            run_filter(work, track.theta, index, trials, True)
        if block < kept:
            draw_paths(work, track, sweeps, False, keeping, paths[count:], scratch)
            keep_draws(track, paths[count], block * WIDTH, index, out)
        if block < sets:
            first = PATHS_PER_SET * block
            own = paths[first : first + PATHS_PER_SET]
            draw_paths(work, track, sweeps, True, stream, own, scratch)
            add_filtered(work, trials, sums)
            for i in range(first, first + PATHS_PER_SET):
                ends[0, i] = paths[i, 0]
                if correct != UNKNOWN:
                    ends[1, i] = crossing_trial(track, paths[i], options.chance_logit, sums[2])

    report_quantity(ends[0], options, options.effective_draws, quantities[:, INITIAL])
    check, above = quantities[0, INITIAL], out.state[ABOVE_CHANCE][start:stop]
    for i in range(trials * size):
        out.state[FILTERED_MEAN, start * size + i] = mean = sums[0, i] / sets
        out.state[FILTERED_SD, start * size + i] = math.sqrt(
            max(sums[1, i] / sets - mean * mean, 0.0)
        )
        check += sums[1, i]
    if correct != UNKNOWN:
        for k in range(trials):
            above[k] = sums[2, k] / (count * WIDTH)
        report_quantity(ends[1], options, options.effective_draws, quantities[:, -1])
        out.scores[LEARNING_TRIAL, index] = learning_trial(data.choices[start:stop], above)
    if options.per_trial:
        report.report_trials(track, many[:sets], paths[:count], options, out)
    out.status[index] = status.OK if math.isfinite(check) else status.FAILED
