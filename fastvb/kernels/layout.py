"""What the kernels are handed, and where each parameter sits in a parameter vector.

A vector is [precision, initial, retention, drift, slope 0, intercept 0, slope 1, ...]: pairs, the
second of which may be correlated with the first. That is its core; a richer model's parameters
follow. A path has a row for the initial state, then one a trial.
"""

from typing import Any, NamedTuple

import numpy as np

from fastvb.kernels.compiling import equation, routine
from fastvb.kernels.lanes import WIDTH, Array
from fastvb.kernels.rows import DRIFT as DRIFT
from fastvb.kernels.rows import INITIAL as INITIAL
from fastvb.kernels.rows import IS_SLOPE as IS_SLOPE
from fastvb.kernels.rows import KEEPS_SIGN as KEEPS_SIGN
from fastvb.kernels.rows import PRECISION as PRECISION
from fastvb.kernels.rows import RETENTION as RETENTION
from fastvb.kernels.rows import SLOPES as SLOPES
from fastvb.kernels.rows import UNKNOWN as UNKNOWN

# Columns of a prior table. An sd of 0 fixes the parameter. Precision's row holds the log of
# its mean, the sd of its log and the gamma's shape.
PRIOR_MEAN, PRIOR_SD, PRIOR_CORRELATION, PRIOR_SHAPE, PRIOR_ROLE = 0, 1, 2, 2, 3
# Rows of `Outputs.quantities`, `.state` and (the first three) `.probability`.
MEAN, LOWER, UPPER, SD, FILTERED_MEAN, FILTERED_SD, ABOVE_CHANCE = range(7)
# Rows of `Outputs.scores`.
LOG_EVIDENCE, LOG_EVIDENCE_ERROR, EFFECTIVE_DRAWS, ITERATIONS, LEARNING_TRIAL = range(5)

as_index: Any = np.int64  # inside a kernel, int() would leave an int8 as it is


class Sequences(NamedTuple):
    choices: Array  # int8 (T)
    offsets: Array  # int64 (S + 1)
    correct: Array  # int8 (S)
    groups: Array  # int64 (G + 1): bounds of the runs of sequences that share their parameters
    first: int  # index of the first sequence in the whole dataset
    seed: int
    extras: int  # parameters after the core
    columns: Array  # float32 (T, columns): covariates and signals
    effects: Array  # see `terms`
    loadings: Array  # likewise; empty for a scalar state
    signals: Array  # see `signals`
    wiring: Array  # see `dynamics`
    reporting: Array  # (states, states + 2): the map to the reported states; the initial prior
    points: Array  # float32 (sets, points, choices): a vector state's cubature, weights last


class VectorSequences(Sequences):
    """The same, marked for the vector recursion."""


class Priors(NamedTuple):
    table: Array  # (1 or G, parameters, 4)
    correct_slope: Array  # mean and sd of the correct choice's slope; empty if it has no own prior


class Drawn(NamedTuple):
    """Parameter draws, for the kernels that go on from them."""

    thetas: Array  # float32 (G, blocks, parameters × WIDTH)
    group: Array  # int64 (S)
    prior: Array  # a table, for the initial state's row


class Options(NamedTuple):
    per_trial: bool  # whether to fill the per-trial outputs
    chance_logit: float
    effort: float
    effective_draws: float  # of the parameters, at which sampling stops
    noise: Array  # mean-field's fixed draws, float32 (draws, parameters, WIDTH): `sweep_noise`
    summary_noise: Array  # likewise, for its probability intervals
    # The intervals to take the narrowest of, equal-tailed first: normal quantiles of the lower and
    # upper ends, the shares below them, then 1 / the normal's hazard there, over the quantile's
    # size + 0.5. (splits, 6)
    tails: Array


class Outputs(NamedTuple):
    status: Array  # int8 (S)
    scores: Array  # (5, S)
    quantities: Array  # (4, S, ...): the parameters, each choice's logit step, the crossing trial
    probability: Array  # (3, T, L)
    state: Array  # float32 (7, T × states); the last row has a value a trial
    drawn: Array  # (S, draws, ...): the parameters, then the log-likelihood
    drawn_state: Array  # float32 (T × states, draws)


@equation
def slope_of(choice: int) -> int:
    return SLOPES + 2 * choice


@equation
def intercept_of(choice: int) -> int:
    return SLOPES + 2 * choice + 1


@equation
def choice_count(parameters: Array) -> int:
    return (len(parameters) - SLOPES) >> 1


@equation
def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@routine
def prior_for(priors: Priors, group: int, correct: int) -> Array:
    """One group's prior table, with its correct choice singled out."""
    table = priors.table[min(group, len(priors.table) - 1)]
    prior = np.empty(table.shape)
    for row in range(len(prior)):
        for column in range(4):
            prior[row, column] = table[row, column]
    if correct != UNKNOWN and len(priors.correct_slope):
        prior[slope_of(correct), PRIOR_MEAN] = priors.correct_slope[0]
        prior[slope_of(correct), PRIOR_SD] = priors.correct_slope[1]
    for row in range(DRIFT, len(prior)):
        if prior[row - 1, PRIOR_SD] == 0 or prior[row, PRIOR_SD] == 0:
            prior[row, PRIOR_CORRELATION] = 0
    return prior
