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
    new_lanes,
    padded,
)
from fastvb.kernels.paths import crossing_trial, keep_draws, learning_trial
from fastvb.kernels.structured import report
from fastvb.kernels.structured.correction import draw_path_pair, sweeps_needed
from fastvb.kernels.structured.filtering import new_filter, run_filter
from fastvb.kernels.structured.pool import QUARTERS


@routine
def complete_sequence(
    index: int, data: Sequences, drawn: Drawn, options: Options, out: Outputs
) -> None:
    start, stop, correct = (
        data.offsets[index],
        data.offsets[index + 1],
        np.int64(data.correct[index]),
    )
    choices, trials = data.choices[start:stop], stop - start
    stream = streams.open_stream(data.seed, data.first + index, streams.DRAWING)
    work, many = (
        new_filter(data.choices, drawn.prior, trials),
        as_lanes(drawn.thetas[drawn.group[index]]),
    )
    quantities, state = out.quantities[:, index], out.state[:, start:stop]
    report.report_parameters(many, options, quantities)

    # A quarter of the parameter sets get four paths each, or half of them where the tails are long.
    # Then each kept draw beyond those gets its own.
    filtered = work.filtered
    run_filter(many[0], work, start, stop, True)
    sweeps = sweeps_needed(many[0], filtered)
    sets, kept = len(many) // QUARTERS * (2 if sweeps else 1), padded(out.drawn.shape[1]) // WIDTH
    paths, scratch = new_lanes(4 * sets, trials + 1), new_lanes(6, trials + 1)
    sums, ends = np.zeros((3, trials)), new_lanes(2, len(paths))
    for block in range(max(sets, kept)):
        theta = many[block % len(many)]
        if block:
            run_filter(theta, work, start, stop, True)
        if block >= sets:
            draw_path_pair(
                theta, filtered, choices, sweeps, stream, scratch[4], scratch[5], scratch
            )
        else:
            report.add_filtered(filtered, sums)
            for i in range(block, len(paths), 2 * sets):
                draw_path_pair(
                    theta, filtered, choices, sweeps, stream, paths[i], paths[i + sets], scratch
                )
        if block < kept:
            path = paths[block] if block < sets else scratch[4]
            keep_draws(theta, path, choices, block * WIDTH, index, start, out)

    for i in range(len(paths)):
        ends[0, i] = paths[i, 0]
        if correct != UNKNOWN:
            ends[1, i] = crossing_trial(
                many[i % sets], paths[i], correct, options.chance_logit, sums[2]
            )
    report_quantity(ends[0], options, options.effective_draws, quantities[:, INITIAL])
    for k in range(trials):
        state[FILTERED_MEAN, k] = mean = sums[0, k] / sets
        state[FILTERED_SD, k] = math.sqrt(max(sums[1, k] / sets - mean * mean, 0.0))
        state[ABOVE_CHANCE, k] = sums[2, k] / (len(paths) * WIDTH)
    if correct != UNKNOWN:
        report_quantity(ends[1], options, options.effective_draws, quantities[:, -1])
        out.scores[LEARNING_TRIAL, index] = learning_trial(choices, state[ABOVE_CHANCE])
    if options.per_trial:
        report.report_trials(many[:sets], paths, options, out.probability[:, start:stop], state)
    finite = math.isfinite(quantities[0, INITIAL] + (sums[1, trials - 1] if trials else 0.0))
    out.status[index] = status.OK if finite else status.FAILED
