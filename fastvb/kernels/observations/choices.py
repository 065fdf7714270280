"""The softmax (eq. 2) on Lanes. `theta` is a parameter vector of Lanes, and x the state."""

import math

from fastvb.kernels.parameters import choice_count, intercept_of, slope_of
from fastvb.kernels.simd.arrays import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import exp, exp_negative
from fastvb.kernels.simd.lanes import spread, where
from fastvb.kernels.simd.streams import uniform


@equation
def logit(theta: LaneArray, choice: int, x: Lanes) -> Lanes:
    return theta[slope_of(choice)] * x + theta[intercept_of(choice)]


@equation
def rival(chosen: int, index: int) -> int:
    """The index-th of the other choices, without a branch on the data."""
    return index + (index >= chosen)


@equation
def line_against(theta: LaneArray, other: int, chosen: int) -> tuple[Lanes, Lanes]:
    """Slope and intercept of the log-odds of `other` against `chosen`."""
    return (
        theta[slope_of(other)] - theta[slope_of(chosen)],
        theta[intercept_of(other)] - theta[intercept_of(chosen)],
    )


@equation
def odds_against(theta: LaneArray, chosen: int, x: Lanes) -> Lanes:
    """1 / P(chosen | x) - 1."""
    odds = spread(0)
    for index in range(choice_count(theta) - 1):
        slope, intercept = line_against(theta, rival(chosen, index), chosen)
        odds += exp(slope * x + intercept)
    return odds


@kernel
def mean_slope(theta: LaneArray) -> Lanes:
    summed = spread(0)
    for choice in range(choice_count(theta)):
        summed += theta[slope_of(choice)]
    return summed / choice_count(theta)


@equation
def slope_range(theta: LaneArray) -> Lanes:
    """How fast, at most, a log-probability changes with the state."""
    low = high = theta[slope_of(0)]
    for choice in range(1, choice_count(theta)):
        low, high = min(low, theta[slope_of(choice)]), max(high, theta[slope_of(choice)])
    return high - low


@equation
def _top_logit(theta: LaneArray, x: Lanes, logits: LaneArray) -> Lanes:
    top = spread(-math.inf)
    for choice in range(len(logits)):
        logits[choice] = value = logit(theta, choice, x)
        top = max(top, value)
    return top


@equation
def softmax(theta: LaneArray, x: Lanes, terms: LaneArray) -> Lanes:
    """Overwrite `terms` with unnormalised probabilities, and return their normaliser."""
    top = _top_logit(theta, x, terms)
    summed = spread(0)
    for choice in range(len(terms)):
        terms[choice] = term = exp_negative(terms[choice] - top)
        summed += term
    return 1 / summed


@equation
def softmax_in_parts(theta: LaneArray, x: Lanes, terms: LaneArray) -> tuple[Lanes, Lanes]:
    """Like `softmax`, but returns the sum of the terms that are 1 and the sum of the rest.

    Kept apart, they give a choice's odds without cancellation, however near 1 its probability.
    """
    top, winners, losers = _top_logit(theta, x, terms), spread(0), spread(0)
    for choice in range(len(terms)):
        terms[choice] = term = exp_negative(terms[choice] - top)
        wins = where(term < 1, 0, term)
        winners, losers = winners + wins, losers + (term - wins)
    return winners, losers


@equation
def odds_from_parts(term: Lanes, winners: Lanes, losers: Lanes) -> Lanes:
    return term / (losers + (winners - term))


@kernel
def draw_choice(parameters: Floats, x: float, stream: Stream, probability: Floats) -> int:
    """Overwrite `probability` with the softmax at state x, and draw a choice from it."""
    count, top, summed = len(probability), -math.inf, 0.0
    for choice in range(count):
        probability[choice] = logit(parameters, choice, x)
        top = max(top, probability[choice])
    for choice in range(count):
        probability[choice] = math.exp(probability[choice] - top)
        summed += probability[choice]
    chosen, left = 0, uniform(stream)
    for choice in range(count):
        probability[choice] /= summed
        left -= probability[choice]
        chosen += left > 0
    return min(chosen, count - 1)
