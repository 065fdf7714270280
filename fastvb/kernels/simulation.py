"""Draw a sequence's parameters from the prior, then its states and choices, in float64."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels import signals, streams
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import changes_sign, orientation, target_choice
from fastvb.kernels.dynamics import INITIAL_MEAN, INITIAL_SD, advance, centre
from fastvb.kernels.lanes import Array
from fastvb.kernels.layout import (
    INITIAL,
    PRECISION,
    PRIOR_CORRELATION,
    PRIOR_MEAN,
    PRIOR_SD,
    PRIOR_SHAPE,
    UNKNOWN,
    Priors,
    Sequences,
    as_index,
    choice_count,
    intercept_of,
    prior_for,
    slope_of,
)
from fastvb.kernels.terms import Track, at_trial, begin, load_state

# An explosive state stops here, long after every probability has become 0 or 1.
LARGEST_STATE = 1e100


class Design(NamedTuple):
    missed_share: float
    parameters_given: bool  # whether `Truth.parameters` is an input
    drawn_columns: Array  # covariates that were not given, and are drawn as standard normals


class Truth(NamedTuple):
    parameters: Array  # (S, parameters)
    state: Array  # (T, states)
    probability: Array  # (T, L)
    log_likelihood: Array  # (S)


@kernel
def draw_from_prior(prior: Array, stream: Array, parameters: Array) -> None:
    """Overwrite `parameters` with one draw."""
    shape = prior[PRECISION, PRIOR_SHAPE]
    parameters[PRECISION] = math.exp(prior[PRECISION, PRIOR_MEAN])
    if prior[PRECISION, PRIOR_SD] > 0:
        parameters[PRECISION] *= max(streams.gamma(stream, shape) / shape, 1 / LARGEST_STATE)
    z = 0.0
    for row in range(INITIAL, len(prior)):
        rho = prior[row, PRIOR_CORRELATION]
        z = rho * z + math.sqrt(1 - rho * rho) * streams.normal(stream)
        parameters[row] = prior[row, PRIOR_MEAN] + prior[row, PRIOR_SD] * z


@kernel
def choose(parameters: Array, x: float, stream: Array, probability: Array) -> int:
    """Overwrite `probability` with the softmax at state x (eq. 2), and draw a choice from it."""
    count, top, summed = len(probability), -math.inf, 0.0
    for choice in range(count):
        probability[choice] = parameters[slope_of(choice)] * x + parameters[intercept_of(choice)]
        top = max(top, probability[choice])
    for choice in range(count):
        probability[choice] = math.exp(probability[choice] - top)
        summed += probability[choice]
    chosen, left = 0, streams.uniform(stream)
    for choice in range(count):
        probability[choice] /= summed
        left -= probability[choice]
        chosen += left > 0
    return min(chosen, count - 1)


@kernel
def _emit_signals(track: Track, k: int, x: float, share: float, stream: Array) -> None:
    """Fill trial k's signals, each missed by itself with probability `share`."""
    for i in range(len(track.data.signals)):
        signal = track.data.signals[i]
        own = track.theta[int(signal[signals.FIRST_ROW]) :]
        level = min(max(own[signals.SLOPE] * x + own[signals.INTERCEPT], -50.0), 50.0)
        value = signals.draw(signal[signals.KIND], (level, own[signals.LOG_SPREAD], stream))
        value = (
            math.nan if streams.uniform(stream) < share else min(value, signal[signals.DEADLINE])
        )
        track.data.columns[track.start + k, int(signal[signals.COLUMN])] = value


@kernel
def _run_trials(track: Track, design: Design, stream: Array, room: Array, truth: Truth) -> float:
    """Fill a sequence's states and observations, and return its choices' log-likelihood."""
    data, state, noise, size, log_likelihood = track.data, room[0], room[1], room.shape[1], 0.0
    for i in range(size):
        state[i] = track.theta[INITIAL]
        if len(data.loadings):
            state[i] = data.reporting[i, INITIAL_MEAN] + data.reporting[
                i, INITIAL_SD
            ] * streams.normal(stream)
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
            centre(data.reporting, reported, noise)
        chosen = choose(track.local, x, stream, truth.probability[row])
        if streams.uniform(stream) < design.missed_share or data.choices[row] == UNKNOWN:
            data.choices[row] = UNKNOWN
        else:
            data.choices[row] = chosen
            log_likelihood += math.log(truth.probability[row, chosen])
        if len(data.signals):
            _emit_signals(track, k, x, design.missed_share, stream)
    return log_likelihood


@routine
def simulate_sequence(
    index: int, data: Sequences, priors: Priors, design: Design, truth: Truth
) -> None:
    """Fill one sequence of `truth` and `data`, where choices marked missed stay so."""
    start, stop, correct = (
        data.offsets[index],
        data.offsets[index + 1],
        as_index(data.correct[index]),
    )
    stream = streams.open_stream(data.seed, data.first + index, streams.SIMULATING)
    prior, parameters = prior_for(priors, index, correct), truth.parameters[index]
    if not design.parameters_given:
        draw_from_prior(prior, stream, parameters)
    track = Track(data, start, stop, correct, parameters, np.empty(len(prior) - data.extras))
    truth.log_likelihood[index] = _run_trials(
        track, design, stream, np.empty((2, len(data.wiring))), truth
    )

    target = target_choice(data.choices[start:stop], correct, choice_count(track.local))
    if orientation(prior, target, parameters) < 0:
        for row in range(len(parameters)):
            if changes_sign(prior, row):
                parameters[row] = 0 - parameters[row]
        for k in range(start, stop):
            truth.state[k, 0] = -truth.state[k, 0]
