"""One session's posterior paths on a grid, sharing no code with fastvb's draws."""

import numpy as np
from scipy import special, stats

import fastvb
from fastvb import Model

SLOPE, INTERCEPT, NOISE, DRIFT = np.array([1.0, -1.0, 0.0]), np.array([-0.5, 0.0, 0.3]), 0.2, 0.05
FIXED = Model(
    precision=1 / NOISE, slope=SLOPE, intercept=INTERCEPT, drift=DRIFT, initial=fastvb.Normal()
)
CHOICES = np.array([1, 2, 1, 2, -1, 2, 0, 2, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0])
GRID = np.linspace(-9, 12, 421)
CURVES = special.softmax(np.outer(GRID, SLOPE) + INTERCEPT, axis=1)
STEP = stats.norm.pdf(GRID[None], GRID[:, None] + DRIFT, np.sqrt(NOISE))


def grid_paths(choices, count=20_000):
    """Exact posterior paths of FIXED, as places in GRID: (trials + 1, count), x_0 first."""
    filtered, random = [stats.norm.pdf(GRID)], np.random.default_rng(0)
    for choice in choices:
        belief = filtered[-1] @ STEP * (CURVES[:, choice] if choice >= 0 else 1)
        filtered.append(belief / belief.sum())
    path = [random.choice(len(GRID), count, p=filtered[-1])]
    for belief in filtered[-2::-1]:
        below = np.cumsum(belief * STEP.T + 1e-300, axis=1)
        ladder = (below / below[:, -1:] + np.arange(len(GRID))[:, None]).ravel()
        path.append(np.searchsorted(ladder, path[-1] + random.random(count)) % len(GRID))
    return np.array(path[::-1])
