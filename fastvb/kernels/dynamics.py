"""The transition of any state, scalar or vector: x' = A x + drift + G z, with z standard normal.

These serve floats and Lanes alike.
"""

import math

import numpy as np

from fastvb.kernels.simd.aliases import LaneArray, Lanes, Records
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.terms import Track
from fastvb.kernels.vector_layout import ONE, PRECISION, ZERO

# Whole-number fields are rows of the parameter vector, ZERO or ONE.
STATE = np.dtype(
    [
        ("drift", np.int64),
        ("log_step", np.int64),  # ZERO where the precision sets the step
        ("initial_mean", np.float64),
        ("initial_sd", np.float64),
    ]
)
# From one state to another.
LINK = np.dtype(
    [
        ("retention", np.int64),  # the entry of A
        ("mixing", np.int64),  # the entry of G, before each row is scaled to its step
        ("centring", np.float64),  # the entry of the map to the states as they are reported
    ]
)


@equation
def entry_of(theta: LaneArray, row: int) -> Lanes:
    return theta[row] if row >= 0 else theta[PRECISION] * 0 + (1 if row == ONE else 0)


@equation
def drift_of(track: Track, state: int) -> Lanes:
    return entry_of(track.local, track.data.states[state].drift)


@equation
def unit_step_sd(states: Records, theta: LaneArray, state: int) -> Lanes:
    """A state's step sd, times the root of the trial's precision.

    So a state with a step size of its own still takes a new day's larger step.
    """
    row = states[state].log_step
    return entry_of(theta, ONE) if row < 0 else math.sqrt(theta[PRECISION]) * math.exp(theta[row])


@kernel
def advance(track: Track, state: LaneArray, noise: LaneArray, out: LaneArray) -> None:
    """After `at_trial`, out = A state + drift + G noise. `noise` may be empty."""
    wiring = track.data.wiring
    size = len(track.data.states)
    for i in range(size):
        value = drift_of(track, i)
        for j in range(size):
            if wiring[i, j].retention != ZERO:
                value += entry_of(track.theta, wiring[i, j].retention) * state[j]
        if len(noise):
            sd = unit_step_sd(track.data.states, track.theta, i) / math.sqrt(track.local[PRECISION])
            for j in range(size):
                if wiring[i, j].mixing != ZERO:
                    value += sd * entry_of(track.theta, wiring[i, j].mixing) * noise[j]
        out[i] = value


@kernel
def centre(wiring: Records, state: LaneArray, scratch: LaneArray) -> None:
    """Overwrite a state with its reported form, centred over the choices. No logit gap changes."""
    for i in range(len(wiring)):
        scratch[i] = wiring[i, 0].centring * state[0]
        for j in range(1, len(wiring)):
            scratch[i] += wiring[i, j].centring * state[j]
    for i in range(len(wiring)):
        state[i] = scratch[i]
