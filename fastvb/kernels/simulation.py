"""Draw a sequence's parameters from the prior, then its states and choices, in float64."""

import math
from typing import NamedTuple

from fastvb.kernels import streams
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import changes_sign, orientation, target_choice
from fastvb.kernels.lanes import Array
from fastvb.kernels.layout import (
    DRIFT,
    INITIAL,
    PRECISION,
    PRIOR_CORRELATION,
    PRIOR_MEAN,
    PRIOR_SD,
    PRIOR_SHAPE,
    RETENTION,
    UNKNOWN,
    Priors,
    Sequences,
    choice_count,
    intercept_of,
    prior_for,
    slope_of,
)

# An explosive state stops here, long after every probability has become 0 or 1.
LARGEST_STATE = 1e100


class Design(NamedTuple):
    missed_share: float
    parameters_given: bool  # whether `Truth.parameters` is an input


class Truth(NamedTuple):
    parameters: Array  # (S, parameters)
    state: Array  # (T)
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


@routine
def simulate_sequence(
    index: int, data: Sequences, priors: Priors, design: Design, truth: Truth
) -> None:
    """Fill one sequence of `truth` and `data.choices`, where trials marked missed stay so."""
    start, stop = data.offsets[index], data.offsets[index + 1]
    stream = streams.open_stream(data.seed, data.first + index, streams.SIMULATING)
    prior, parameters = prior_for(priors, index, data.correct[index]), truth.parameters[index]
    if not design.parameters_given:
        draw_from_prior(prior, stream, parameters)
    x, step_sd, log_likelihood = parameters[INITIAL], 1 / math.sqrt(parameters[PRECISION]), 0.0
    for k in range(start, stop):
        x = parameters[RETENTION] * x + parameters[DRIFT] + step_sd * streams.normal(stream)
        truth.state[k] = x = min(max(x, -LARGEST_STATE), LARGEST_STATE)
        chosen = choose(parameters, x, stream, truth.probability[k])
        if streams.uniform(stream) < design.missed_share or data.choices[k] == UNKNOWN:
            data.choices[k] = UNKNOWN
        else:
            data.choices[k] = chosen
            log_likelihood += math.log(truth.probability[k, chosen])
    truth.log_likelihood[index] = log_likelihood

    target = target_choice(data.choices[start:stop], data.correct[index], choice_count(prior))
    if orientation(prior, target, parameters) < 0:
        for row in range(len(parameters)):
            if changes_sign(row):
                parameters[row] = 0 - parameters[row]
        for k in range(start, stop):
            truth.state[k] = -truth.state[k]
