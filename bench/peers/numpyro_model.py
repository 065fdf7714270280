"""The random walk in NumPyro, as it samples fastest: non-centred, float32, a row a choice."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Gamma, Normal

from bench.peers.estimates import Estimates, from_draws, median_seconds, probabilities


def walk(made: jax.Array, basis: jax.Array | None = None) -> None:
    """`made` (L - 1, trials) marks the trials on which each choice but the last was made.

    Given an orthogonal `basis`, the latent shocks are the steps' coordinates in it.
    """
    free, trials = made.shape
    precision = numpyro.sample("precision", Gamma(3.0, 0.2))
    start = numpyro.sample("initial", Normal())
    slope = numpyro.sample("slope", Normal(1.0, 1.0).expand([free]))
    intercept = numpyro.sample("intercept", Normal().expand([free]))
    # NumPyro packs the sites by name, and NUTS is a tenth faster with the long one last.
    shocks = numpyro.sample("steps", Normal().expand([trials]))
    shocks = shocks if basis is None else basis @ shocks
    state = numpyro.deterministic("state", start + jnp.cumsum(shocks) * jax.lax.rsqrt(precision))
    logits = list(slope[:, None] * state + intercept[:, None])
    shift = jax.lax.stop_gradient(reduce(jnp.maximum, logits, 0.0))
    mass = sum((jnp.exp(each - shift) for each in logits), jnp.exp(-shift))
    gained = sum(row * each for row, each in zip(made, logits, strict=True))
    numpyro.factor("choices", jnp.sum(gained - shift - jnp.log(mass)))


def indicators(choices: np.ndarray, count: int) -> jax.Array:
    return jnp.asarray(choices[..., None, :] == np.arange(count - 1)[:, None], jnp.float32)


def timed_draws(
    sample: Callable[[jax.Array, jax.Array], Any], made: jax.Array, scored: int
) -> tuple[float, Estimates]:
    """Compile sample(key, made) once, then run it on each session."""
    inputs = [(jax.random.key(index), each) for index, each in enumerate(made)]
    compiled = jax.jit(sample).lower(*inputs[0]).compile()
    seconds, answers = median_seconds(lambda each: jax.block_until_ready(compiled(*each)), inputs)
    return seconds, from_draws(
        {
            "probability": probabilities(each["state"], each["slope"], each["intercept"]),
            "precision": each["precision"],
        }
        for each in jax.device_get(answers[:scored])
    )
