"""The correlation between coupled states' steps, which `noise_matrix` only parametrises."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.fields import Arrays


def noise_correlation(noise: NDArray[Any]) -> NDArray[np.float64]:
    """Of (I + noise) z, for matrices on the last two axes."""
    mixing = np.eye(size := noise.shape[-1]) + noise
    mixing /= np.linalg.norm(mixing, axis=-1, keepdims=True)
    # The diagonal is exactly 1, except for a failed fit's NaN.
    return np.where(np.eye(size, dtype=bool), 1 + 0 * noise, mixing @ mixing.swapaxes(-1, -2))


def correlation_statistics(noise: NDArray[Any], shares: NDArray[Any]) -> Arrays:
    """From draws (S, draws, D, D). The interval is the narrowest of the pairs of `shares`."""
    draws = noise_correlation(noise)
    ends = np.quantile(draws, shares, axis=1)
    narrowest = (ends[:, 1] - ends[:, 0]).argmin(axis=0)
    lower, upper = np.take_along_axis(ends, narrowest[None, None], axis=0)[0]
    # Measured from one draw, so that a fixed value has exactly no spread.
    sd = (draws - draws[:, :1]).std(axis=1)
    return {"mean": draws.mean(axis=1), "sd": sd, "lower": lower, "upper": upper}
