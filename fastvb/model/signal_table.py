"""The kinds of signal. Each also has its equations in `kernels/observations/signal_kinds`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SignalKind:
    """A distribution for a column whose level is slope × state + intercept.

    description: completes "The signal was ..." in a report's methods.
    is_impossible: marks the values that it cannot take, and `rule` says which those are.
    typical_value: the value to expect at a level, which figures draw. It rises with the level.
    has_spread: whether it has the parameter `log_spread`.
    is_discrete: whether its likelihood is a probability, not a density. If so it has no deadline.
    """

    name: str
    description: str
    is_impossible: Callable[[NDArray[np.float64]], NDArray[np.bool_]]
    rule: str
    typical_value: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    has_spread: bool = True
    is_discrete: bool = False


SIGNAL_KINDS = {
    kind.name: kind
    for kind in (
        SignalKind(
            "lognormal",
            "log-normal, with the mean of its log linear in the state",
            lambda values: values <= 0,
            "a time is positive",
            typical_value=np.exp,  # the median
        ),
        SignalKind(
            "gamma",
            "gamma, with the log of its mean linear in the state",
            lambda values: values <= 0,
            "a time is positive",
            typical_value=np.exp,  # the mean
        ),
        SignalKind(
            "poisson",
            "Poisson, with the log of its mean linear in the state",
            lambda values: (values < 0) | (values % 1 > 0),
            "a count is a whole number",
            typical_value=np.exp,  # the mean
            has_spread=False,
            is_discrete=True,
        ),
    )
}
