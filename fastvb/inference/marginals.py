"""Closed-form summaries of normal and gamma parameters, and how far they moved from the prior.

`quantities` is (statistic, sequence, quantity), in the kernels' layout.
"""

import numpy as np
from numpy.typing import NDArray

from fastvb.kernels import layout
from fastvb.kernels.layout import LOWER, MEAN, PRECISION, SD, SLOPES, UPPER

Floats = NDArray[np.float64]


def prior_moments(priors: layout.Priors, data: layout.Sequences) -> Floats:
    """Each sequence's prior means and sds: (2, sequences, parameters)."""
    sizes = np.diff(data.groups) if len(priors.table) > 1 else len(data.correct)
    table, correct = np.repeat(priors.table, sizes, axis=0), data.correct
    moments = np.stack([table[..., layout.PRIOR_MEAN], table[..., layout.PRIOR_SD]])
    mean, shape = np.exp(moments[0, :, PRECISION]), table[:, PRECISION, layout.PRIOR_SHAPE]
    moments[:, :, PRECISION] = mean, mean / np.sqrt(np.where(shape > 0, shape, np.inf))
    if len(priors.correct_slope):
        known = np.flatnonzero(correct != layout.UNKNOWN)
        moments[:, known, SLOPES + 2 * correct[known].astype(int)] = priors.correct_slope[:, None]
    return moments


def complete_marginals(quantities: Floats, parameters: int, tails: Floats, extras: int = 0) -> None:
    """From independent parameters' means and sds, fill in their intervals and the logit steps.

    A logit step's interval is the normal one at the precision's mean, which is near enough
    wherever the precision is known as closely as mean-field claims.
    """
    # Imported here, because it adds a quarter of a second to every start.
    from scipy.special import gammaincinv

    mean, sd = quantities[MEAN], quantities[SD]
    slopes, variances = (
        mean[:, SLOPES : parameters - extras : 2],
        sd[:, SLOPES : parameters - extras : 2] ** 2,
    )
    count, precision, spread = slopes.shape[1], mean[:, [PRECISION]], sd[:, [PRECISION]]
    centred = slopes - slopes.mean(axis=1, keepdims=True)
    variances = variances * (1 - 2 / count) + variances.sum(axis=1, keepdims=True) / count**2
    mean[:, parameters:-1] = centred / np.sqrt(precision)
    sd[:, parameters:-1] = np.sqrt(
        (variances + (centred * spread / precision / 2) ** 2) / precision
    )
    quantities[LOWER, :, :-1] = (mean + tails[0, 0] * sd)[:, :-1]
    quantities[UPPER, :, :-1] = (mean + tails[0, 1] * sd)[:, :-1]

    learned = np.flatnonzero(spread > 0)
    shapes, which = np.unique(
        ((precision[learned] / spread[learned]) ** 2).astype(np.float32), return_inverse=True
    )
    ends = gammaincinv(shapes.astype(float)[:, None, None], tails[:, 2:4]) / shapes[:, None, None]
    narrowest = ends[np.arange(len(shapes)), np.diff(ends).argmin(axis=1)[:, 0]]
    quantities[LOWER : UPPER + 1, learned, PRECISION] = (
        narrowest[which.ravel()] * precision[learned]
    ).T


def movement(quantities: Floats, prior: Floats) -> dict[str, Floats]:
    """Each parameter's `shift` and `contraction`; both are 0 for a fixed one."""
    (mean, sd), parameters = prior, prior.shape[-1]
    scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
    return {
        "shift": (quantities[MEAN, :, :parameters] - mean) * scale,
        "contraction": (sd > 0) - (quantities[SD, :, :parameters] * scale) ** 2,
    }
