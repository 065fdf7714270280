"""Equally spaced nodes for averaging over a skewed normal state.

Equal spacing (not Gauss-Hermite) keeps its accuracy when the likelihood is much sharper than the
state's prediction, and lets the odds at the nodes be a geometric series. Rule h has 2 h + 1 nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.simd.aliases import Lanes, Singles
from fastvb.kernels.simd.compiling import equation
from fastvb.kernels.simd.lanes import WIDTH, largest, total

FEWEST, MOST = 3, 16  # rules
MAX_NODES = 2 * MOST + 1
WEIGHT, Z, Z_SQUARED = range(3)  # columns of POINTS; the last is z² - 1
_RULES_A_LOGIT = 1.5  # for each logit in one sd; the nodes are then about 2.5 logits apart
_MOST_SKEW = 0.3  # a sixth of the skewness; beyond it the warp folds over too much


def rule_table(most: int, furthest: float) -> tuple[Singles, Singles]:
    """The spacings and the POINTS of each rule up to `most`, with no node past `furthest` sd."""
    spacings = np.zeros(most + 1, np.float32)
    points = np.zeros((most + 1, 2 * most + 1, 3), np.float32)
    for half in range(FEWEST, most + 1):
        last_node = min(3.3 + 0.1 * half, furthest)
        spacings[half] = last_node / half
        z = np.arange(-half, half + 1) * float(spacings[half])
        # Exact moments up to the sixth, or their errors would compound over the trials.
        powers = z ** np.array([[0], [2], [4], [6]])
        shapes = powers * np.exp(-(z**2) / 2)
        weights = np.linalg.solve(powers @ shapes.T, [1, 1, 3, 15]) @ shapes
        points[half, : len(z)] = np.column_stack([weights, z, z**2 - 1])
    return spacings, points


SPACINGS, POINTS = rule_table(MOST, furthest=4.2)


class Nodes(NamedTuple):
    """The states mean + linear z + square (z² - 1), at the z of rule `half`."""

    mean: Lanes
    linear: Lanes
    square: Lanes
    half: int
    reach: float  # in logits, from the centre to the last, in the steepest lane


@equation
def place_nodes(mean: Lanes, variance: Lanes, third: Lanes, steepness: Lanes) -> Nodes:
    """Solve variance = linear² + 2 square² and third = 6 variance square - 4 square³, by series."""
    sd = math.sqrt(variance)
    sharpness = sd * steepness
    wanted = total(sharpness) * (_RULES_A_LOGIT / WIDTH)
    half = max(int(wanted) + 1, FEWEST) if wanted < MOST else MOST
    reach = largest(sharpness) * half * SPACINGS[half]
    t = min(max(third / (6 * variance * sd), -_MOST_SKEW), _MOST_SKEW)
    t *= 1 + t * t * (2 / 3 + t * t * (4 / 3 + t * t * 4.5))
    return Nodes(mean, sd * math.sqrt(1 - 2 * t * t), sd * t, half, reach)


@equation
def node_count(nodes: Nodes) -> int:
    return 2 * nodes.half + 1


@equation
def node_offset(nodes: Nodes, i: int) -> Lanes:
    return nodes.linear * POINTS[nodes.half, i, Z] + nodes.square * POINTS[nodes.half, i, Z_SQUARED]
