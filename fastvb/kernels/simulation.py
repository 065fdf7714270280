"""Draw a sequence's parameters from the prior, then its states and choices, in float64."""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import Sequences, sequence_at
from fastvb.kernels.direction import changes_sign, orientation, target_choice
from fastvb.kernels.dynamics import advance, centre
from fastvb.kernels.observations.trial import draw_trial
from fastvb.kernels.parameters import INITIAL, choice_count
from fastvb.kernels.priors import Priors, draw_from_prior, prior_for
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.arrays import Floats, LaneArray, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.terms import Track, at_trial, begin, load_state

# An explosive state stops here, long after every probability has become 0 or 1.
LARGEST_STATE = 1e100


class Design(NamedTuple):
    missed_share: float
    parameters_given: bool  # whether `Truth.parameters` is an input
    drawn_columns: LaneArray  # covariates that were not given, and are drawn as standard normals


class Truth(NamedTuple):
    parameters: Floats  # (S, parameters)
    state: LaneArray  # (T, states)
    probability: LaneArray  # (T, L)
    log_likelihood: LaneArray  # (S)


@kernel
def _run_trials(track: Track, design: Design, stream: Stream, room: Floats, truth: Truth) -> float:
    """Fill a sequence's states and observations, and return its choices' log-likelihood."""
    data, state, noise, size, log_likelihood = track.data, room[0], room[1], room.shape[1], 0.0
    for i in range(size):
        state[i] = track.theta[INITIAL]
        if len(data.loadings):
            own = data.states[i]
            state[i] = own.initial_mean + own.initial_sd * streams.normal(stream)
    begin(track.theta, track.local)
    for k in range(track.stop - track.start):
        row, reported = track.start + k, truth.state[track.start + k]
        for column in range(len(design.drawn_columns)):
            data.columns[row, design.drawn_columns[column]] = streams.normal(stream)
        for i in range(size):
            noise[i] = streams.normal(stream)
        at_trial(track, k)
        advance(track, state, noise, reported)
        for i in range(size):
            reported[i] = state[i] = min(max(reported[i], -LARGEST_STATE), LARGEST_STATE)
        x = state[0]
        if len(data.loadings):
            x = 0.0
            load_state(track, k, state)
            centre(data.wiring, reported, noise)
        log_likelihood += draw_trial(
            track, k, x, design.missed_share, stream, truth.probability[row]
        )
    return log_likelihood


@routine
def simulate_sequence(
    index: int, data: Sequences, priors: Priors, design: Design, truth: Truth
) -> None:
    """Fill one sequence of `truth` and `data`, where choices marked missed stay so."""
    start, stop, correct = sequence_at(data, index)
    stream = streams.open_stream(data.seed, data.first + index, streams.SIMULATING)
    prior, parameters = prior_for(priors, correct), truth.parameters[index]
    if not design.parameters_given:
        draw_from_prior(prior, stream, parameters)
    track = Track(data, start, stop, correct, parameters, np.empty(data.core))
    truth.log_likelihood[index] = _run_trials(
        track, design, stream, np.empty((2, len(data.states))), truth
    )

    target = target_choice(data.choices[start:stop], correct, choice_count(track.local))
    if orientation(prior, target, parameters) < 0:
        for row in range(len(parameters)):
            if changes_sign(prior, row):
                parameters[row] = 0 - parameters[row]
        for k in range(start, stop):
            truth.state[k, 0] = -truth.state[k, 0]
