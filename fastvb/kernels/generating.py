"""Draw a sequence's parameters from the prior, then its states and choices, in float64."""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import Sequences, sequence_at
from fastvb.kernels.direction import changes_sign, orientation, target_choice
from fastvb.kernels.dynamics import advance, centre
from fastvb.kernels.observations.trial import draw_trial
from fastvb.kernels.prior_families import Priors, draw_from_prior, prior_for
from fastvb.kernels.simd import streams
from fastvb.kernels.simd.aliases import Floats, Integers, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.terms import Track, at_trial, begin, load_state
from fastvb.kernels.vector_layout import INITIAL, choice_count

# An explosive state stops here, long after every probability has become 0 or 1.
LARGEST_STATE = 1e100


class Design(NamedTuple):
    missed_share: float
    parameters_given: bool  # whether `Truth.parameters` is an input
    drawn_columns: Integers  # covariates that were not given, and are drawn as standard normals


class Truth(NamedTuple):
    parameters: Floats  # (S, parameters)
    state: Floats  # (T, states)
    probability: Floats  # (T, L)
    log_likelihood: Floats  # (S)


@kernel
def _draw_initial_state(track: Track, stream: Stream, state: Floats) -> None:
    """A scalar state's start is one of the parameters, and so is drawn already."""
    if not len(track.data.loadings):
        state[0] = track.theta[INITIAL]
        return
    for i in range(len(state)):
        own = track.data.states[i]
        state[i] = own.initial_mean + own.initial_sd * streams.normal(stream)


@kernel
def _run_trials(track: Track, design: Design, stream: Stream, room: Floats, truth: Truth) -> float:
    """Fill a sequence's states and observations, and return its choices' log-likelihood."""
    data = track.data
    size = len(data.states)
    state = room[0]
    noise = room[1]
    scratch = room[2]
    _draw_initial_state(track, stream, state)
    begin(track.theta, track.local)
    log_likelihood = 0.0
    for k in range(track.stop - track.start):
        row = track.start + k
        for column in range(len(design.drawn_columns)):
            data.columns[row, design.drawn_columns[column]] = streams.normal(stream)
        for i in range(size):
            noise[i] = streams.normal(stream)
        at_trial(track, k)
        reported = truth.state[row]
        advance(track, state, noise, reported)
        for i in range(size):
            reported[i] = state[i] = min(max(reported[i], -LARGEST_STATE), LARGEST_STATE)
        x = state[0]
        if len(data.loadings):
            x = 0.0
            load_state(track, k, state)
            centre(data.wiring, reported, scratch)
        probability = truth.probability[row]
        log_likelihood += draw_trial(track, k, x, design.missed_share, stream, probability)
    return log_likelihood


@routine
def simulate_sequence(
    index: int, data: Sequences, priors: Priors, design: Design, truth: Truth
) -> None:
    """Fill one sequence of `truth` and `data`, where choices marked missed stay so."""
    start, stop, correct = sequence_at(data, index)
    stream = streams.open_stream(data.seed, data.first + index, streams.SIMULATING)
    prior = prior_for(priors, correct)
    parameters = truth.parameters[index]
    if not design.parameters_given:
        draw_from_prior(prior, stream, parameters)
    track = Track(data, start, stop, correct, parameters, np.empty(data.core))
    room = np.empty((3, len(data.states)))
    truth.log_likelihood[index] = _run_trials(track, design, stream, room, truth)

    target = target_choice(data.choices[start:stop], correct, choice_count(track.local))
    if orientation(prior, target, parameters) < 0:
        for row in range(len(parameters)):
            if changes_sign(prior, row):
                parameters[row] = 0 - parameters[row]  # negating would turn a fixed 0 into -0
        for k in range(start, stop):
            truth.state[k, 0] = -truth.state[k, 0]
