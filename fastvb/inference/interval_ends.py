"""Intervals worked out in NumPy: of known distributions, and of draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.fields import Arrays
from fastvb.inference.kernel_options import interval_scores, interval_shares
from fastvb.model.parameters import Parameter
from fastvb.model.priors import Beta, Gamma
from fastvb.settings import Settings

Floats = NDArray[np.float64]


def narrowest(ends: NDArray[Any]) -> NDArray[Any]:
    """(2, ...) from candidate intervals (candidates, 2, ...)."""
    best = (ends[:, 1] - ends[:, 0]).argmin(axis=0)
    return np.take_along_axis(ends, best[None, None], axis=0)[0]


def normal_interval(mean: Floats, sd: Floats, settings: Settings) -> Floats:
    """Equal tails are also the narrowest."""
    return mean + np.multiply.outer(interval_scores(settings)[0], sd)


def exact_interval(parameter: Parameter, mean: Floats, sd: Floats, settings: Settings) -> Floats:
    """Of the distribution in a parameter's family that has these moments: (2, *mean.shape)."""
    prior = parameter.priors.flat[0]
    if not isinstance(prior, Gamma | Beta):
        return normal_interval(mean, sd, settings)
    from scipy.special import betaincinv, gammaincinv  # adds a quarter of a second to a start

    shares = interval_shares(settings)[..., None]
    if isinstance(prior, Beta):
        total = mean * (1 - mean) / sd**2 - 1
        return narrowest(betaincinv(mean * total, (1 - mean) * total, shares))
    # The inverse is slow, and sequences of one length have one shape.
    with np.errstate(divide="ignore", invalid="ignore"):  # a failed fit's is NaN
        shapes, which = np.unique(((mean / sd) ** 2).astype(np.float32), return_inverse=True)
        return narrowest(gammaincinv(shapes.astype(float), shares) / shapes)[:, which] * mean


def summarise_draws(draws: NDArray[Any], settings: Settings) -> Arrays:
    """Each statistic, from draws on the second axis."""
    lower, upper = narrowest(np.quantile(draws, interval_shares(settings), axis=1))
    sd = (draws - draws[:, :1]).std(axis=1)  # from one draw, so that a fixed value has exactly none
    return {"mean": draws.mean(axis=1), "sd": sd, "lower": lower, "upper": upper}
