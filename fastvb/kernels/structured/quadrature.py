"""Rules for averaging over a standard normal, with equally spaced nodes.

Equal spacing (not Gauss-Hermite) keeps its accuracy when the likelihood is much sharper than the
state's prediction, and lets the odds at the nodes be a geometric series. Rule h has 2 h + 1 nodes.
"""

import numpy as np

from fastvb.kernels.compiling import equation
from fastvb.kernels.lanes import Array

FEWEST, MOST = 3, 16
MAX_NODES = 2 * MOST + 1
WEIGHT, Z, Z_SQUARED = range(3)  # columns of POINTS; the last is z² - 1


def _rules() -> tuple[Array, Array]:
    spacings, points = (
        np.zeros(MOST + 1, np.float32),
        np.zeros((MOST + 1, MAX_NODES, 3), np.float32),
    )
    for half in range(FEWEST, MOST + 1):
        spacings[half] = min(3.3 + 0.1 * half, 4.2) / half
        z = np.arange(-half, half + 1) * float(spacings[half])
        # Exact moments up to the sixth, or their errors would compound over the trials.
        powers = z ** np.array([[0], [2], [4], [6]])
        shapes = powers * np.exp(-(z**2) / 2)
        weights = np.linalg.solve(powers @ shapes.T, [1, 1, 3, 15]) @ shapes
        points[half, : len(z)] = np.column_stack([weights, z, z**2 - 1])
    return spacings, points


SPACINGS, POINTS = _rules()


@equation
def rule_for(sharpness: float) -> int:
    """The rule for a likelihood that changes by `sharpness` logits in one sd of the state."""
    wanted = sharpness * 1.5
    return max(int(wanted) + 1, FEWEST) if wanted < MOST else MOST
