"""The softmax (eq. 2) on Lanes. `theta` is a parameter vector of Lanes, and x the state."""

import math

from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import exp, exp_negative
from fastvb.kernels.simd.lanes import spread, where
from fastvb.kernels.simd.streams import uniform
from fastvb.kernels.vector_layout import choice_count, intercept_of, slope_of


@equation
def logit(theta: LaneArray, choice: int, x: Lanes) -> Lanes:
    return theta[slope_of(choice)] * x + theta[intercept_of(choice)]


@equation
def rival(chosen: int, index: int) -> int:
    """The index-th of the other choices."""
    return index + 1 if index >= chosen else index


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
        low = min(low, theta[slope_of(choice)])
        high = max(high, theta[slope_of(choice)])
    return high - low


@equation
def _fill_logits(theta: LaneArray, x: Lanes, logits: LaneArray) -> Lanes:
    """Returns the largest."""
    logits[0] = top = logit(theta, 0, x)
    for choice in range(1, len(logits)):
        logits[choice] = value = logit(theta, choice, x)
        top = max(top, value)
    return top


@equation
def softmax(theta: LaneArray, x: Lanes, terms: LaneArray) -> Lanes:
    """Overwrite `terms` with the probabilities over the largest one; return 1 / their sum.

    It serves floats and Lanes alike.
    """
    top = _fill_logits(theta, x, terms)
    terms[0] = summed = math.exp(terms[0] - top)
    for choice in range(1, len(terms)):
        terms[choice] = term = math.exp(terms[choice] - top)
        summed += term
    return 1 / summed


@equation
def add_to_parts(term: Lanes, winners: Lanes, losers: Lanes) -> tuple[Lanes, Lanes]:
    """Add a term to the sum of those that are 1, or else to the sum of the rest.

    Kept apart, they give a choice's odds without cancellation, however near 1 its probability.
    """
    wins = where(term < 1, 0, term)
    return winners + wins, losers + (term - wins)


@equation
def softmax_in_parts(theta: LaneArray, x: Lanes, terms: LaneArray) -> tuple[Lanes, Lanes]:
    """`softmax`, returning the sums of `add_to_parts`. A second pass for those would be slower."""
    top = _fill_logits(theta, x, terms)
    winners = losers = spread(0)
    for choice in range(len(terms)):
        terms[choice] = term = exp_negative(terms[choice] - top)
        winners, losers = add_to_parts(term, winners, losers)
    return winners, losers


@equation
def odds_from_parts(term: Lanes, winners: Lanes, losers: Lanes) -> Lanes:
    return term / (losers + (winners - term))


@kernel
def softmax_of_draws(
    thetas: LaneArray, states: LaneArray, tops: LaneArray, terms: LaneArray
) -> None:
    """`softmax`'s terms (choices, draws) at many draws, whose largest logits go in `tops`.

    With the draws in the inner loop, the processor overlaps their exps.
    """
    for draw in range(len(thetas)):
        top = logit(thetas[draw], 0, states[draw])
        for choice in range(1, len(terms)):
            top = max(top, logit(thetas[draw], choice, states[draw]))
        tops[draw] = top
    for choice in range(len(terms)):
        for draw in range(len(thetas)):
            gap = logit(thetas[draw], choice, states[draw]) - tops[draw]
            terms[choice, draw] = exp_negative(gap)


@kernel
def draw_choice(parameters: Floats, x: float, stream: Stream, probability: Floats) -> int:
    """Overwrite `probability` with the softmax at state x, and draw a choice from it."""
    share = softmax(parameters, x, probability)
    for choice in range(len(probability)):
        probability[choice] *= share
    left = uniform(stream)
    for choice in range(len(probability) - 1):
        left -= probability[choice]
        if not left > 0:
            return choice
    return len(probability) - 1
