"""The least that a structured fit could take: the softmaxes it needs, times the cost of one."""

import numba
import numpy as np

import fastvb
from bench.contest import SEED
from bench.measuring import best
from bench.records import Record
from fastvb.inference.sampling import draw_blocks
from fastvb.kernels.observations.nodes import FEWEST
from fastvb.kernels.observations.softmax import odds_against
from fastvb.kernels.samplers.particles import PARTS
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total
from fastvb.kernels.structured.summaries import PATHS_PER_SET
from tests.support.accuracy import walk

TRIALS, PARAMETERS, STATES, ROUNDS = 200, 10, 64 * WIDTH, 20_000


@numba.njit
def _softmaxes(theta: np.ndarray, states: np.ndarray) -> float:
    """P(a choice | state), with everything in the first-level cache and nothing to wait for."""
    parameters, values, summed = as_lanes(theta), as_lanes(states), spread(0)
    for turn in range(ROUNDS):
        for i in range(len(values)):
            summed += 1 / (1 + odds_against(parameters, turn % 3, values[i]))
    return total(summed)


def softmax_limit(sessions: int) -> list[Record]:
    random = np.random.default_rng(SEED)
    theta, states = (random.standard_normal(n, np.float32) for n in (PARAMETERS * WIDTH, STATES))
    each = best(lambda: _softmaxes(theta, states)) / (ROUNDS * STATES)
    data = fastvb.simulate(walk(), sessions=sessions, trials=TRIALS, seed=SEED, progress=False)
    fits = fastvb.fit(data, walk(), progress=False)
    sets = draw_blocks(3, fits.settings.effort) // PARTS * WIDTH
    runs = fits.diagnostics.iterations.mean() + sets
    # A filter weighs every node of its rule. A path is weighed once to splice and once to report.
    needed = TRIALS * (runs * (2 * FEWEST + 1) + 2 * sets * PATHS_PER_SET)
    details = {"filter runs": runs, "softmaxes": needed, "ns each": each * 1e9}
    return [Record("structured, 200 trials: its softmaxes alone", needed * each, details=details)]
