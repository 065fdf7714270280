"""Sessions as subjects behave, which no prior of the model generates."""

import numpy as np
from scipy.special import softmax

from fastvb import Dataset


def reversal_learner(random, choices, blocks=8, length=40, lapse=0.1):
    """Favours each choice in turn, and now and then guesses."""
    favourite = np.arange(blocks * length) // length % choices
    guesses = random.integers(choices, size=len(favourite))
    return np.where(random.random(len(favourite)) < lapse, guesses, favourite)


def q_learner(random, choices, trials=300, block=50, rate=0.3, gain=6.0):
    """Follows the delta rule, on a bandit whose one good arm moves after each block."""
    good_arms = np.cumsum(random.integers(1, choices, -(-trials // block))) % choices
    values, made = np.zeros(choices), np.empty(trials, int)
    for k in range(trials):
        made[k] = random.choice(choices, p=softmax(gain * values))
        payoff = 0.8 if made[k] == good_arms[k // block] else 0.2
        values[made[k]] += rate * ((random.random() < payoff) - values[made[k]])
    return made


def step_learner(random, trials, learns_at, asymptote=0.95):
    """Scores that jump from a half to the asymptote on a trial, counted from 1."""
    return (random.random(trials) < np.where(np.arange(trials) + 1 < learns_at, 0.5, asymptote)) * 1


def as_dataset(sessions, choices):
    offsets = np.cumsum([0, *map(len, sessions)])
    return Dataset(
        np.concatenate(sessions).astype(np.int8), offsets, tuple(map(str, range(choices)))
    )
