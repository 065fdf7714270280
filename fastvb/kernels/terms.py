"""What varies from trial to trial: covariates, history, new days and the loadings of vector states.

Each is a list of terms. A term adds one source, times a trial's value of one column, to one target.
The functions here keep `Track.local`, the core parameters as they stand on one trial, so that every
other equation is written as if nothing varied. They serve floats and Lanes alike.
"""

import math
from typing import NamedTuple

from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array, Lanes
from fastvb.kernels.layout import PRECISION, UNKNOWN, Sequences, intercept_of
from fastvb.kernels.rows import NEW_DAY

# Columns of `Sequences.effects` (a parameter's row to a core row) and `.loadings` (a state to a
# choice). A LAGGED term reads the trial before, and only if its choice was GATE (unless that is
# UNKNOWN) and, with IF_CORRECT, was correct. A loading's TARGET of UNKNOWN is the correct choice.
TARGET, SOURCE, COLUMN, LAGGED, GATE, IF_CORRECT = range(6)


class Track(NamedTuple):
    """One sequence under one parameter vector."""

    data: Sequences
    start: int
    stop: int
    correct: int
    theta: Array
    local: Array


@equation
def term_value(track: Track, term: Array, k: int) -> float:
    """A term's value on trial k. History is 0 on a day's first trial and after a missed one."""
    data, row = track.data, track.start + k
    if not term[LAGGED]:
        return data.columns[row, term[COLUMN]]
    if k == 0 or data.columns[row, NEW_DAY] or data.choices[row - 1] == UNKNOWN:
        return 0.0
    before = data.choices[row - 1]
    shut = (term[GATE] != UNKNOWN and before != term[GATE]) or (
        term[IF_CORRECT] and before != track.correct
    )
    return 0.0 if shut else data.columns[row - 1, term[COLUMN]]


@kernel
def begin(theta: Array, local: Array) -> None:
    for row in range(len(local)):
        local[row] = theta[row]


@kernel
def _apply_effects(track: Track, k: int) -> None:
    effects, theta, local = track.data.effects, track.theta, track.local
    for i in range(len(effects)):
        local[effects[i, TARGET]] = theta[effects[i, TARGET]]
    for i in range(len(effects)):
        value, target = term_value(track, effects[i], k), effects[i, TARGET]
        if value and target == PRECISION:  # the source is the log of a ratio of step sds
            local[target] *= math.exp(-2 * value * theta[effects[i, SOURCE]])
        elif value:
            local[target] += value * theta[effects[i, SOURCE]]


@equation
def at_trial(track: Track, k: int) -> None:
    """After `begin`, make `track.local` the parameters of trial k's step and choice."""
    if len(track.data.effects):
        _apply_effects(track, k)


@kernel
def pass_back(track: Track, k: int, on_local: Array, gradient: Array) -> None:
    """Move trial k's gradient by the local parameters onto the full vector's, and clear it."""
    effects = track.data.effects
    for i in range(len(effects)):
        value = term_value(track, effects[i], k) * (-2 if effects[i, TARGET] == PRECISION else 1)
        gradient[effects[i, SOURCE]] += value * on_local[effects[i, TARGET]]
    for row in range(len(on_local)):
        gradient[row] += on_local[row]
        on_local[row] -= on_local[row]


@equation
def loaded_choice(track: Track, loading: Array) -> int:
    return track.correct if loading[TARGET] == UNKNOWN else loading[TARGET]


@kernel
def load_state(track: Track, k: int, state: Array) -> None:
    """`at_trial`, then add a vector state's share of each logit to that choice's intercept."""
    loadings = track.data.loadings
    begin(track.theta, track.local)
    at_trial(track, k)
    for i in range(len(loadings)):
        row = intercept_of(loaded_choice(track, loadings[i]))
        track.local[row] += term_value(track, loadings[i], k) * state[loadings[i, SOURCE]]


@equation
def at_state(track: Track, k: int, path: Array) -> Lanes:
    """Set `track.local` for trial k of a path, and return the x to evaluate the softmax at."""
    if len(track.data.loadings):
        size = len(track.data.wiring)
        load_state(track, k, path[(k + 1) * size :])
        return path[0] - path[0]
    at_trial(track, k)
    return path[k + 1]
