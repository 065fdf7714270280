"""The transition of any state, scalar or vector: x' = A x + drift + G z, with z standard normal.

`Sequences.wiring` (states, 2 states + 2) holds the parameter row of each entry of A, then of the
noise's mixing matrix, then of the state's drift and log step sd (ZERO where the precision sets it).
These serve floats and Lanes alike.
"""

import math

from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array, Lanes
from fastvb.kernels.layout import PRECISION
from fastvb.kernels.rows import ONE, ZERO
from fastvb.kernels.terms import Track

DRIFT_ROW, STEP_ROW = -2, -1  # the last columns of the wiring
INITIAL_MEAN, INITIAL_SD = -2, -1  # the last columns of `Sequences.reporting`


@equation
def entry_of(theta: Array, row: int) -> Lanes:
    return theta[row] if row >= 0 else theta[PRECISION] * 0 + (1 if row == ONE else 0)


@equation
def drift_of(track: Track, state: int) -> Lanes:
    return entry_of(track.local, track.data.wiring[state, DRIFT_ROW])


@equation
def unit_step_sd(wiring: Array, theta: Array, state: int) -> Lanes:
    """A state's step sd, times the root of the trial's precision.

    So a state with a step size of its own still takes a new day's larger step.
    """
    row = wiring[state, STEP_ROW]
    return entry_of(theta, ONE) if row < 0 else math.sqrt(theta[PRECISION]) * math.exp(theta[row])


@kernel
def advance(track: Track, state: Array, noise: Array, out: Array) -> None:
    """After `at_trial`, out = A state + drift + G noise. `noise` may be empty."""
    wiring, size = track.data.wiring, len(track.data.wiring)
    for i in range(size):
        value = drift_of(track, i)
        for j in range(size):
            if wiring[i, j] != ZERO:
                value += entry_of(track.theta, wiring[i, j]) * state[j]
        if len(noise):
            sd = unit_step_sd(wiring, track.theta, i) / math.sqrt(track.local[PRECISION])
            for j in range(size):
                if wiring[i, size + j] != ZERO:
                    value += sd * entry_of(track.theta, wiring[i, size + j]) * noise[j]
        out[i] = value


@kernel
def centre(reporting: Array, state: Array, scratch: Array) -> None:
    """Overwrite a state with its reported form, centred over the choices. No logit gap changes."""
    for i in range(len(reporting)):
        scratch[i] = reporting[i, 0] * state[0]
        for j in range(1, len(reporting)):
            scratch[i] += reporting[i, j] * state[j]
    for i in range(len(reporting)):
        state[i] = scratch[i]
