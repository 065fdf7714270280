"""Variational EM in JAX, with the sessions in the vector lanes: the fastest fit a user could write.

It plugs in the mean slopes and runs a fixed number of iterations. Every array that a loop carries
has one value a session, and choices and nodes are unrolled, so that XLA fuses each loop whole.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bench.peers.estimates import (
    SCORES,
    Estimates,
    from_draws,
    gamma_draws,
    median_seconds,
    probabilities,
)

SHAPE = 3.0
RATE = 0.2
BATCH = 400
NODES, WEIGHTS = (each.tolist() for each in np.polynomial.hermite_e.hermegauss(5))


class Pair(NamedTuple):
    slope: Array
    intercept: Array


class Belief(NamedTuple):
    mean: Array
    variance: Array


def shares(pairs: list[Pair], x: Array) -> list[Array]:
    """The probability of each choice but the last."""
    against_last = [jnp.exp(jnp.minimum(pair.slope * x + pair.intercept, 80.0)) for pair in pairs]
    last = 1 / sum(against_last, 1.0)
    return [last * each for each in against_last]


def filter_step(pairs: list[Pair], noise: Array, belief: Belief, choice: Array) -> Belief:
    own = average = square = 0.0
    for index, (pair, p) in enumerate(zip(pairs, shares(pairs, belief.mean), strict=True)):
        own += jnp.where(choice == index, pair.slope, 0)
        average = average + pair.slope * p
        square = square + pair.slope**2 * p
    ahead = belief.variance + noise
    variance = ahead / (1 + ahead * jnp.maximum(square - average**2, 0))
    return Belief(belief.mean + variance * (own - average), variance)


def add_trial(pairs: list[Pair], belief: Belief, choice: Array, totals: list[Any]) -> list[Any]:
    """Add a trial to each pair's gradient (2 terms) and information (3), by quadrature."""
    totals = list(totals)
    sd = jnp.sqrt(belief.variance)
    for node, weight in zip(NODES, WEIGHTS, strict=True):
        x = belief.mean + sd * node
        share = weight / sum(WEIGHTS)
        for index, p in enumerate(shares(pairs, x)):
            miss = share * ((choice == index) - p)
            bend = share * p * (1 - p)
            terms = miss * x, miss, bend * x * x, bend * x, bend
            totals[index] = jax.tree.map(jnp.add, totals[index], terms)
    return totals


def newton_step(pair: Pair, totals: tuple[Array, ...]) -> Pair:
    """Under the prior N((1, 0), I), moving by at most 1."""
    for_slope = totals[0] + 1 - pair.slope
    for_intercept = totals[1] - pair.intercept
    a = totals[2] + 1
    b = totals[3]
    c = totals[4] + 1
    tilt = c * for_slope - b * for_intercept
    lift = a * for_intercept - b * for_slope
    divisor = jnp.maximum(a * c - b * b, jnp.maximum(abs(tilt), abs(lift)))
    return Pair(pair.slope + tilt / divisor, pair.intercept + lift / divisor)


def iterate(choices: Array, pairs: list[Pair], noise: Array) -> tuple[list[Pair], Array, Belief]:
    zeros = jnp.zeros_like(noise)

    def onward(belief: Belief, choice: Array) -> tuple[Belief, Belief]:
        return filter_step(pairs, noise, belief, choice), belief

    def back(carried: Any, trial: Any) -> tuple[Any, Belief]:
        later, residuals, totals = carried
        earlier, choice = trial
        gain = earlier.variance / (earlier.variance + noise)
        gap = later.mean - earlier.mean
        residuals += gain * noise + (1 - gain) ** 2 * (gap * gap + later.variance)
        smoothed = Belief(earlier.mean + gain * gap, gain * (noise + gain * later.variance))
        return (smoothed, residuals, add_trial(pairs, later, choice, totals)), later

    final, filtered = lax.scan(onward, Belief(zeros, zeros + 1), choices)
    empty = final, zeros, [(zeros,) * 5] * len(pairs)
    (_, residuals, totals), path = lax.scan(back, empty, (filtered, choices), reverse=True)
    noise = (2 * RATE + residuals) / (2 * SHAPE + len(choices))
    return list(map(newton_step, pairs, totals)), noise, path


def run(choices: np.ndarray, count: int, scored: int, iterations: int) -> tuple[float, Estimates]:
    def fit(batch: Array) -> Any:
        ones = jnp.ones(BATCH)
        first = [Pair(ones, 0 * ones)] * (count - 1), ones * RATE / SHAPE, Belief(batch, batch)
        return lax.fori_loop(0, iterations, lambda _, now: iterate(batch, *now[:2]), first)

    trials = choices.shape[1]
    whole = np.resize(choices, (max(len(choices) // BATCH, 1), BATCH, trials))
    batches = [jnp.asarray(each.T, jnp.float32) for each in whole]
    compiled = jax.jit(fit).lower(batches[0]).compile()
    seconds, answers = median_seconds(lambda each: jax.block_until_ready(compiled(each)), batches)
    pairs, noise, path = jax.device_get(answers[0])
    return seconds / BATCH, from_draws(
        {
            "probability": probabilities(
                path.mean[:, i] + SCORES * np.sqrt(path.variance[:, i]), *np.array(pairs)[..., i].T
            ),
            "precision": gamma_draws(SHAPE + trials / 2, 1 / noise[i]),
        }
        for i in range(scored)
    )
