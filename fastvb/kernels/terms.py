"""What varies from trial to trial: covariates, history, new days and the loadings of vector states.

Each is a list of terms. A term adds one source, times a trial's value of one column, to one target.
The functions here keep `Track.local`, the core parameters as they stand on one trial, so that every
other equation is written as if nothing varied. They serve floats and Lanes alike.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import NEW_DAY, UNKNOWN, Sequences
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Record, Singles
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.vector_layout import PRECISION, intercept_of

# An effect goes from a parameter's row to a core row; a loading, from a state to a choice.
TERM = np.dtype(
    [
        ("target", np.int64),  # a loading's UNKNOWN is the correct choice
        ("source", np.int64),
        ("column", np.int64),
        ("lagged", np.int64),  # whether it reads the trial before
        ("after_choice", np.int64),  # if so, only when that was the choice, unless UNKNOWN
        ("if_correct", np.int64),  # and only when that choice was correct
    ]
)
_PRECISION_POWER = -2  # the precision is this power of the step sd


class Track(NamedTuple):
    """One sequence under one parameter vector."""

    data: Sequences
    start: int
    stop: int
    correct: int
    theta: LaneArray  # Floats when simulating
    local: LaneArray  # likewise


@equation
def term_value(track: Track, term: Record, k: int) -> float:
    """A term's value on trial k. History is 0 on a day's first trial and after a missed one."""
    data = track.data
    row = track.start + k
    if not term.lagged:
        return data.columns[row, term.column]
    if k == 0 or data.columns[row, NEW_DAY] or data.choices[row - 1] == UNKNOWN:
        return 0.0
    before = data.choices[row - 1]
    if term.after_choice != UNKNOWN and before != term.after_choice:
        return 0.0
    if term.if_correct and before != track.correct:
        return 0.0
    return data.columns[row - 1, term.column]


@kernel
def begin(theta: LaneArray, local: LaneArray) -> None:
    for row in range(len(local)):
        local[row] = theta[row]


@kernel
def _apply_effects(track: Track, k: int) -> None:
    effects = track.data.effects
    theta = track.theta
    local = track.local
    for i in range(len(effects)):
        local[effects[i].target] = theta[effects[i].target]
    for i in range(len(effects)):
        value = term_value(track, effects[i], k)
        target = effects[i].target
        if value and target == PRECISION:  # the source is the log of a ratio of step sds
            local[target] *= math.exp(_PRECISION_POWER * value * theta[effects[i].source])
        elif value:
            local[target] += value * theta[effects[i].source]


@equation
def at_trial(track: Track, k: int) -> None:
    """After `begin`, make `track.local` the parameters of trial k's step and choice."""
    if len(track.data.effects):
        _apply_effects(track, k)


@kernel
def pass_back(track: Track, k: int, on_local: LaneArray, gradient: LaneArray) -> None:
    """Move trial k's gradient by the local parameters onto the full vector's, and clear it."""
    effects = track.data.effects
    for i in range(len(effects)):
        value = term_value(track, effects[i], k)
        if effects[i].target == PRECISION:
            value *= _PRECISION_POWER
        gradient[effects[i].source] += value * on_local[effects[i].target]
    for row in range(len(on_local)):
        gradient[row] += on_local[row]
        on_local[row] = spread(0)


@equation
def loaded_choice(track: Track, loading: Record) -> int:
    return track.correct if loading.target == UNKNOWN else loading.target


@equation
def fill_loadings(track: Track, k: int, out: Singles) -> None:
    """Overwrite out (choices, states) with how far each state moves each logit on trial k."""
    for choice in range(out.shape[0]):
        for state in range(out.shape[1]):
            out[choice, state] = 0
    loadings = track.data.loadings
    for i in range(len(loadings)):
        choice = loaded_choice(track, loadings[i])
        out[choice, loadings[i].source] += term_value(track, loadings[i], k)


@kernel
def load_state(track: Track, k: int, state: LaneArray) -> None:
    """`at_trial`, then add a vector state's share of each logit to that choice's intercept."""
    loadings = track.data.loadings
    begin(track.theta, track.local)
    at_trial(track, k)
    for i in range(len(loadings)):
        row = intercept_of(loaded_choice(track, loadings[i]))
        track.local[row] += term_value(track, loadings[i], k) * state[loadings[i].source]


@equation
def at_state(track: Track, k: int, path: LaneArray) -> Lanes:
    """Set `track.local` for trial k of a path, and return the x to evaluate the softmax at."""
    if len(track.data.loadings):
        size = len(track.data.states)
        load_state(track, k, path[(k + 1) * size :])
        return spread(0)
    at_trial(track, k)
    return path[k + 1]
