"""What the kernels are handed, and what they fill.

S sequences have T trials in all, and fall into G groups. There are L choices.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.kernels.simd.aliases import Codes, Floats, Integers, Records, Singles
from fastvb.kernels.simd.compiling import equation

UNKNOWN = -1  # a missed choice, or no known correct one
ONES, NEW_DAY = range(2)  # the first of `Sequences.columns`
MEAN, LOWER, UPPER, SD = range(4)  # the statistics of a summary; probabilities have no SD

# One end of an interval.
TAIL = np.dtype(
    [
        ("share", np.float64),  # of the distribution, below it
        ("score", np.float64),  # its distance from the mean in sd, at first the normal's
        ("thinness", np.float64),  # 1 / the normal's hazard there, over |score| + 0.5
    ]
)

as_index: Any = np.int64  # inside a kernel, int() would leave an int8 as it is


class Sequences(NamedTuple):
    """The data and the model's structure. Each filter has a subclass, which selects it."""

    choices: Codes  # (T)
    offsets: Integers  # (S + 1)
    correct: Codes  # (S)
    groups: Integers  # (G + 1): bounds of the runs of sequences that share their parameters
    first: int  # index of the first sequence in the whole dataset
    seed: int
    core: int  # how many parameters are the core; see `vector_layout`
    columns: Singles  # (T, columns): covariates and signals
    effects: Records  # `terms.TERM`
    loadings: Records  # likewise; empty for a scalar state
    signals: Records  # `observations.signals.SIGNAL`
    states: Records  # `dynamics.STATE`
    wiring: Records  # `dynamics.LINK` (states, states)
    one_at_a_time: bool  # whether a choice sees only one of the states, its stimulus's


class Options(NamedTuple):
    per_trial: bool  # whether to fill the per-trial outputs
    chance_logit: float
    certainty: float  # of being above chance, for the learning trial
    effort: float
    effective_draws: float  # of the parameters, at which sampling stops
    noise: Singles  # mean-field's fixed draws for its sweeps: see `meanfield.noise`
    summary_noise: Singles  # likewise, for its probability intervals
    tails: Records  # TAIL (intervals, 2): those to take the narrowest of, equal-tailed first


class Sample(NamedTuple):
    """Equally weighted, oriented parameter vectors for each group."""

    thetas: Singles  # (G, blocks, parameters × WIDTH)
    log_evidence: Floats  # (G), as are the rest
    log_evidence_error: Floats
    effective_draws: Floats
    filter_runs: Floats
    rival_modes: Floats  # 1 if the posterior may have modes that only tempering is sure to find


class Drawn(NamedTuple):
    """Parameter draws, for the kernels that go on from them."""

    thetas: Singles  # as in `Sample`
    group: Integers  # (S): each sequence's row of `thetas`
    group_numbers: Integers  # (G): each row's group in the whole dataset


class Outputs(NamedTuple):
    """An axis of 4 or 3 runs over MEAN, LOWER, UPPER and SD."""

    status: Codes  # (S)
    log_evidence: Floats  # (S)
    iterations: Floats  # (S)
    learning_trial: Floats  # (S)
    is_close_call: NDArray[np.bool_]  # (S): whether other draws might well move the learning trial
    parameters: Floats  # (4, S, parameters)
    logit_step: Floats  # (4, S, L)
    crossing_trial: Floats  # (4, S)
    probability: Floats  # (3, T, L)
    state: Singles  # (4, T × states)
    filtered_mean: Singles  # (T × states)
    filtered_sd: Singles  # (T × states)
    above_chance: Singles  # (T)
    drawn_parameters: Floats  # (S, draws, parameters)
    drawn_log_likelihood: Floats  # (S, draws)
    drawn_state: Singles  # (T × states, draws)


@equation
def sequence_at(data: Sequences, index: int) -> tuple[int, int, int]:
    """A sequence's first trial, the one after its last, and its correct choice."""
    return data.offsets[index], data.offsets[index + 1], as_index(data.correct[index])
