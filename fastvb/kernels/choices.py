"""The softmax (eq. 2) on Lanes. `theta` is a parameter vector of Lanes, and x the state."""

import math

from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.elementary import exp, exp_negative, log
from fastvb.kernels.lanes import Array, Lanes, spread, where
from fastvb.kernels.layout import choice_count, intercept_of, slope_of


@equation
def logit(theta: Array, choice: int, x: Lanes) -> Lanes:
    return theta[slope_of(choice)] * x + theta[intercept_of(choice)]


@equation
def rival(chosen: int, index: int) -> int:
    """The index-th of the other choices, without a branch that the data would make unpredictable."""
    return index + (index >= chosen)


@equation
def line_against(theta: Array, other: int, chosen: int) -> tuple[Lanes, Lanes]:
    """Slope and intercept of the log-odds of `other` against `chosen`."""
    return (
        theta[slope_of(other)] - theta[slope_of(chosen)],
        theta[intercept_of(other)] - theta[intercept_of(chosen)],
    )


@equation
def odds_against(theta: Array, chosen: int, x: Lanes) -> Lanes:
    """1 / P(chosen | x) - 1."""
    odds = spread(0)
    for index in range(choice_count(theta) - 1):
        slope, intercept = line_against(theta, rival(chosen, index), chosen)
        odds += exp(slope * x + intercept)
    return odds


@kernel
def mean_slope(theta: Array) -> Lanes:
    summed = spread(0)
    for choice in range(choice_count(theta)):
        summed += theta[slope_of(choice)]
    return summed / choice_count(theta)


@equation
def slope_range(theta: Array) -> Lanes:
    """How fast, at most, a log-probability changes with the state."""
    low = high = theta[slope_of(0)]
    for choice in range(1, choice_count(theta)):
        low, high = min(low, theta[slope_of(choice)]), max(high, theta[slope_of(choice)])
    return high - low


@equation
def softmax(theta: Array, x: Lanes, terms: Array) -> Lanes:
    """Overwrite `terms` with unnormalised probabilities, and return their normaliser."""
    top = spread(-math.inf)
    for choice in range(len(terms)):
        terms[choice] = logit(theta, choice, x)
        top = max(top, terms[choice])
    summed = spread(0)
    for choice in range(len(terms)):
        terms[choice] = exp_negative(terms[choice] - top)
        summed += terms[choice]
    return 1 / summed


@equation
def softmax_with_odds(theta: Array, x: Lanes, probability: Array, log_odds: Array) -> None:
    """Overwrite each choice's probability p and log(p / (1 - p)), exact however near 0 or 1.

    The losers are scaled by the runner-up, so that their sum cannot underflow.
    """
    top = second = spread(-math.inf)
    for choice in range(len(probability)):
        log_odds[choice] = value = logit(theta, choice, x)
        top, second = max(top, value), max(second, min(top, value))
    losers = spread(-1)  # the winner's term is 1
    for choice in range(len(probability)):
        probability[choice] = exp_negative(min(log_odds[choice] - second, 0))
        losers += probability[choice]
    gap = exp_negative(second - top)
    winner = 1 / (1 + gap * losers)
    for choice in range(len(probability)):
        wins, term = log_odds[choice] > second, probability[choice]
        others = where(wins, losers, 1 + gap * (losers - term))
        log_odds[choice] -= where(wins, second, top) + log(others)
        probability[choice] = where(wins, winner, gap * term * winner)
