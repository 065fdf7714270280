"""Points for averaging over a standard normal in several dimensions."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_ROTATIONS = 64


@cache
def cubature(dimensions: int) -> NDArray[np.float32]:
    """(sets, points, dimensions + 1), with the weight last.

    Each set has a few Gauss-Laguerre radii, each with its own rotation of the axes: exact to the
    third degree. Trials take the sets in turn, so that errors of higher degree cancel.
    """
    from scipy.special import roots_genlaguerre  # slow to import

    radii, sets = (5, 1) if dimensions == 1 else (3, _ROTATIONS)
    halves, weights = roots_genlaguerre(radii, dimensions / 2 - 1)
    normals = np.random.default_rng(0).normal(size=(sets, radii, dimensions, dimensions))
    axes = np.linalg.qr(normals)[0] * np.sqrt(2 * halves)[:, None, None]
    points = np.concatenate([axes, -axes], axis=2).reshape(sets, -1, dimensions)
    shares = np.repeat(weights / weights.sum() / (2 * dimensions), 2 * dimensions)
    return np.dstack([points, np.broadcast_to(shares, points.shape[:2])]).astype(np.float32)
