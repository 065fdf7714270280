"""Markov chains over a population and its subjects, for when Gaussian sites are not enough.

Subject j is at mean + sd × w_j, and its score z_j is w_j standardised under the population × its
site. Moving the population with the scores held then barely changes how well any subject fits. The
sites only shape the moves: the chains follow the real likelihoods. A lane is a chain.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.correction import Population
from fastvb.cohorts.gaussians import Floats
from fastvb.cohorts.population import scores_of, sd_of
from fastvb.inference.packed_groups import BLOCK

LogLikelihood = Callable[[Floats], Floats]  # from points (subjects, D, M) to (subjects, M)
_FIRST_STEPS, _DOUBLINGS, _KEPT_STEPS = 256, 3, 32
_RECORDS = 64  # evenly spaced steps, of which all but the first quarter are the result
_ENOUGH, _FEWEST = 320, 64  # effective draws: to stop at, and to be sound
_STRIDES = np.array([0.1, 0.2, 0.3, 0.45, 0.6, 1.0])  # of the gap between two earlier draws


class _Frame(NamedTuple):
    """Populations, and the normal that each gives every subject's w: precision L L', shift L g."""

    place: Floats  # (2 D, chains): the means, then the sds' normal scores
    factor: Floats  # L: (D, D, subjects, chains)
    centre: Floats  # g: (D, subjects, chains)


def sampled(
    start: Population,
    shift: Floats,
    precision: Floats,
    log_likelihood: LogLikelihood,
    random: np.random.Generator,
    more: int,
) -> Population:
    """Run until the chains agree, from draws of `start`, whose evidence is kept.

    The sites are given in natural form, and `more` multiplies the effort.
    """
    site = shift.T[..., None].astype(np.float32), precision.T[..., None].astype(np.float32)
    first = np.hstack([start.mean, scores_of(start.sd)])
    size = first.shape[1]
    most = more * _FIRST_STEPS << _DOUBLINGS
    history = np.empty((_KEPT_STEPS + most, BLOCK, size))
    history[:_KEPT_STEPS] = random.choice(first, (_KEPT_STEPS, BLOCK), p=start.weight)
    frame = _frame(history[0].T, *site)
    scores = np.zeros_like(frame.centre)
    fit, goal = _residuals(frame, scores, log_likelihood), more * _FIRST_STEPS
    places, residuals = [], []

    def log_site(points: Floats) -> Floats:
        return (points * (shift[..., None] - precision @ points / 2)).sum(axis=1)

    for step in range(1, most + 1):
        now = _KEPT_STEPS + step - 1
        # The subjects: a move that leaves N(0, I) alone, so that only the residual judges it.
        turn = random.uniform(0, np.pi / 2, fit.shape).astype(np.float32)
        tried = np.cos(turn) * scores + np.sin(turn) * random.standard_normal(scores.shape, "f")
        found = _residuals(frame, tried, log_likelihood)
        taken = found - fit > -random.standard_exponential(fit.shape)
        scores, fit = np.where(taken, tried, scores), np.where(taken, found, fit)
        # The population: differential evolution, from the later half of all the chains' past.
        one, other = random.choice(history[now // 2 : now].reshape(-1, size), (2, BLOCK))
        moved = _frame(frame.place + random.choice(_STRIDES, BLOCK) * (one - other).T, *site)
        found = _residuals(moved, scores, log_likelihood)
        gain = (found - fit).sum(axis=0) - (moved.place**2 - frame.place**2).sum(axis=0) / 2
        taken = gain > -random.standard_exponential(BLOCK)
        frame = _Frame(*(np.where(taken, *each) for each in zip(moved, frame, strict=True)))
        fit, history[now] = np.where(taken, found, fit), frame.place.T
        if step % (goal // _RECORDS) == 0:
            places.append(frame.place.T)
            residuals.append((fit - _residuals(frame, scores, log_site)).astype(np.float32))
        if step == goal:
            kept = history[now + 1 - step * 3 // 4 : now + 1]
            if (effective := _effective_draws(kept)) >= more * _ENOUGH or step == most:
                break
            goal, places, residuals = 2 * goal, places[1::2], residuals[1::2]
    mean, sd = np.hsplit(np.vstack(places[_RECORDS // 4 :]), 2)
    weight, each = np.full(len(mean), 1 / len(mean)), np.hstack(residuals[_RECORDS // 4 :])
    sound = effective >= _FEWEST
    return Population(mean, sd_of(sd), weight, start.log_evidence, effective, sound, each)


def _frame(place: Floats, shift: NDArray[Any], precision: NDArray[Any]) -> _Frame:
    size = len(shift)
    mean, sd = place[:size, None].astype(np.float32), sd_of(place[size:, None]).astype(np.float32)
    factor = precision * (sd * sd[:, None])
    centre = sd * (shift - precision[..., 0].swapaxes(1, 2) @ mean[:, 0])
    for k in range(size):  # Cholesky's factorisation of I + that, and the forward substitution
        factor[k, k] = np.sqrt(1 + np.maximum(factor[k, k], 0))
        factor[k + 1 :, k] /= factor[k, k]
        centre[k] /= factor[k, k]
        column = factor[k + 1 :, k]
        factor[k + 1 :, k + 1 :] -= column * column[:, None]
        centre[k + 1 :] -= column * centre[k]
    return _Frame(place, factor, centre)


def _residuals(frame: _Frame, scores: Floats, log_likelihood: LogLikelihood) -> Floats:
    """(subjects, chains): the log of each subject's density in its scores, over N(0, I)."""
    (place, factor, centre), size = frame, len(scores)
    steps = centre + scores
    for k in reversed(range(size)):
        steps[k] /= factor[k, k]
        steps[:k] -= factor[k, :k] * steps[k]
    points = place[:size, None] + sd_of(place[size:, None]) * steps
    volume = np.log(factor.diagonal().prod(axis=-1))
    return log_likelihood(points.swapaxes(0, 1)) + (scores**2 - steps**2).sum(axis=0) / 2 - volume


def _effective_draws(kept: Floats) -> float:
    """The least over the columns of (steps, chains, columns), from how the chains' means vary."""
    return float(BLOCK * (kept.var(axis=(0, 1)) / kept.mean(axis=0).var(axis=0, ddof=1)).min())
