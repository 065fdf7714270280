"""Cohorts simulated in plain NumPy, and their exact likelihood on a grid."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from fastvb import Dataset

GRID = np.linspace(-14, 22, 181)


def cohort(drifts, sequences, trials, seed, choices=3, step=0.5, retention=0.9):
    """A subject for each drift, with their sequences interleaved and a random correct choice."""
    random, count = np.random.default_rng(seed), len(drifts) * sequences
    subject, correct = np.arange(count) % len(drifts), random.integers(choices, size=count)
    x, made = random.normal(size=count), []
    for _ in range(trials):
        x = retention * x + np.asarray(drifts)[subject] + step * random.normal(size=count)
        wrong = (correct + random.integers(1, choices, count)) % choices
        made.append(np.where(random.random(count) < expit(x - np.log(choices - 1)), correct, wrong))
    made = np.where(random.random((count, trials)) < 0.03, -1, np.transpose(made))
    return Dataset(
        made.ravel().astype(np.int8),
        np.arange(count + 1) * trials,
        tuple(map(str, range(choices))),
        correct.astype(np.int8),
        {"subject": subject, "block": np.arange(count) // len(drifts), "half": subject % 2},
    )


def exact_log_likelihood(data, drifts, step=0.5, retention=0.9):
    """(sequences, drifts), from the softmax over every choice."""
    count, made = len(data.choice_labels), data.choices.reshape(len(data), -1)
    total = np.exp(GRID) + count - 1
    logs = np.zeros((len(data), len(drifts)))
    for column, drift in enumerate(drifts):
        move = norm.pdf(GRID, retention * GRID[:, None] + drift, step) * (GRID[1] - GRID[0])
        belief = np.tile(norm.pdf(GRID) / norm.pdf(GRID).sum(), (len(data), 1))
        for choice in made.T:
            chance = np.where((choice == data.correct)[:, None], np.exp(GRID), 1) / total
            belief = (belief @ move) * np.where(choice[:, None] < 0, 1, chance)
        logs[:, column] = np.log(belief.sum(axis=1))
    return logs


# Only the drift is learned, so that every posterior is a one-dimensional integral.
DRIFT_ONLY = {
    "precision": 4.0,
    "retention": 0.9,
    "intercept": 0.0,
    "drift": {"mean": 0.2, "sd": 0.4},
}
DRIFTS = np.linspace(-1.2, 1.8, 121)
