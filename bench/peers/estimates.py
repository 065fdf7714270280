"""The form in which every contestant answers, and the peers' stopwatch."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import special, stats

# "probability" (4, sessions, trials, choices) and, if estimated, "precision" (4, sessions): the
# mean, lower end, upper end and sd.
Estimates = dict[str, np.ndarray]
# Evenly weighted normal scores, to turn a normal state into draws.
SCORES = stats.norm.ppf((np.arange(400) + 0.5) / 400)[:, None]


def median_seconds(fit: Callable[[Any], Any], inputs: Iterable[Any]) -> tuple[float, list[Any]]:
    """The median time of a call, which spares the peer its slowest sessions; and the answers."""
    times = []
    answers = []
    for each in inputs:
        began = time.perf_counter()
        answers.append(fit(each))
        times.append(time.perf_counter() - began)
    return float(np.median(times)), answers


def probabilities(state: Any, slope: Any, intercept: Any) -> np.ndarray:
    """From states (draws, trials) and the pairs (draws, L - 1) of all but the last choice."""
    logits = np.asarray(state, float)[..., None] * slope[..., None, :] + intercept[..., None, :]
    return special.softmax(np.pad(logits, [(0, 0), (0, 0), (0, 1)]), axis=-1)


def gamma_draws(shape: float, mean: float) -> np.ndarray:
    return stats.gamma(shape, scale=mean / shape).ppf(stats.norm.cdf(SCORES[:, 0]))


def from_draws(sessions: Iterable[dict[str, Any]]) -> Estimates:
    """From each session's draws of each quantity, which lie on the first axis."""
    found: dict[str, list[Any]] = {}
    for session in sessions:
        for name, draws in session.items():
            ends = np.quantile(draws, [0.025, 0.975], axis=0, method="hazen")
            found.setdefault(name, []).append([np.mean(draws, 0), *ends, np.std(draws, 0)])
    return {name: np.swapaxes(each, 0, 1) for name, each in found.items()}
