"""From equally weighted draws of parameters and paths to the outputs."""

import math

import numpy as np

from fastvb.kernels.buffers import LOWER, MEAN, SD, TAIL, UPPER, Options, Outputs
from fastvb.kernels.filters.interface import PATHS_PER_SET
from fastvb.kernels.intervals import fill_tails, report_quantity, summarise
from fastvb.kernels.observations.softmax import mean_slope, odds_from_parts, softmax_in_parts
from fastvb.kernels.simd.aliases import Floats, LaneArray, Records
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.elementary import rough_log2
from fastvb.kernels.simd.lanes import WIDTH, spread, total
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.terms import Track, at_state, begin
from fastvb.kernels.vector_layout import PRECISION, slope_of


@routine
def report_parameters(
    thetas: LaneArray, core: int, options: Options, index: int, out: Outputs
) -> None:
    """Overwrite a sequence's summaries of the parameters and the logit steps."""
    blocks = len(thetas)
    draws = new_lanes(1, blocks)[0]
    independent = options.effective_draws
    for row in range(thetas.shape[1]):
        for block in range(blocks):
            draws[block] = thetas[block, row]
        report_quantity(draws, options, independent, out.parameters[:, index, row])
    for choice in range(out.logit_step.shape[2]):
        for block in range(blocks):
            theta = thetas[block]
            excess = theta[slope_of(choice)] - mean_slope(theta[:core])
            draws[block] = excess / math.sqrt(theta[PRECISION])
        report_quantity(draws, options, independent, out.logit_step[:, index, choice])


@kernel
def _draw_odds(
    track: Track,
    thetas: LaneArray,
    locals_: LaneArray,
    paths: LaneArray,
    k: int,
    draws: LaneArray,
    terms: LaneArray,
    summed: LaneArray,
) -> None:
    """Overwrite `draws` with trial k's rough log-odds and states, and `summed` with its p."""
    size = len(track.data.states)
    for choice in range(len(terms)):
        summed[choice] = spread(0)
    for i in range(len(paths)):
        owner = i // PATHS_PER_SET
        own = Track(
            track.data, track.start, track.stop, track.correct, thetas[owner], locals_[owner]
        )
        winners, losers = softmax_in_parts(own.local, at_state(own, k, paths[i]), terms)
        share = 1 / (winners + losers)
        for choice in range(len(terms)):
            summed[choice] += terms[choice] * share
            draws[choice, i] = rough_log2(odds_from_parts(terms[choice], winners, losers))
        for state in range(size):
            draws[len(terms) + state, i] = paths[i, (k + 1) * size + state]


@kernel
def _summarise_trial(
    draws: LaneArray, summed: LaneArray, tails: Records, summary: Floats, row: int, out: Outputs
) -> None:
    count = len(summed)
    size = len(draws) - count
    mass = 0.0
    for choice in range(count):
        mass += total(summed[choice])
    for i in range(len(draws)):
        summarise(draws[i], tails[i], i < count, True, summary)
        if i < count:
            out.probability[MEAN, row, i] = total(summed[i]) / mass
            out.probability[LOWER, row, i] = summary[LOWER]
            out.probability[UPPER, row, i] = summary[UPPER]
        else:
            level = tails[i, 0, 1].share - tails[i, 0, 0].share
            nearer = min(summary[UPPER] - summary[MEAN], summary[MEAN] - summary[LOWER])
            if not min(summary[UPPER] - summary[LOWER], 3 * nearer) > 2.5 * level * summary[SD]:
                summarise(draws[i], tails[i], False, False, summary)  # a few paths exploded
            for statistic in range(SD + 1):
                out.state[statistic, row * size + i - count] = summary[statistic]


@routine
def report_trials(
    track: Track, thetas: LaneArray, paths: LaneArray, options: Options, out: Outputs
) -> None:
    """Overwrite a sequence's per-trial summaries. Each of `thetas` has PATHS_PER_SET paths."""
    count = out.probability.shape[2]
    rows = count + len(track.data.states)
    draws = new_lanes(rows, len(paths))
    terms = new_lanes(1, count)[0]
    summed = new_lanes(1, count)[0]
    summary = np.empty(SD + 1)
    locals_ = new_lanes(len(thetas), len(track.local))
    for i in range(len(thetas)):
        begin(thetas[i], locals_[i])
    # A probability depends mostly on the path, and the state mostly on the parameters.
    tails = np.empty((rows, len(options.tails), 2), TAIL)
    for i in range(rows):
        independent = 2.0 * len(paths) * WIDTH if i < count else options.effective_draws
        fill_tails(options, independent, tails[i])
    for k in range(track.stop - track.start):
        _draw_odds(track, thetas, locals_, paths, k, draws, terms, summed)
        _summarise_trial(draws, summed, tails, summary, track.start + k, out)
