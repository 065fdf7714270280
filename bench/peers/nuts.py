"""NumPyro's NUTS: one chain, with warm-up and sampling compiled together."""

from typing import Any

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS

from bench.peers.estimates import Estimates
from bench.peers.numpyro_model import indicators, timed_draws, walk


def run(choices: np.ndarray, count: int, scored: int, draws: int) -> tuple[float, Estimates]:
    def sample(key: jax.Array, made: jax.Array) -> Any:
        chain = MCMC(NUTS(walk), num_warmup=min(draws, 500), num_samples=draws, progress_bar=False)
        chain.run(jax.random.fold_in(key, draws), made)  # or it would share the reference's draws
        return chain.get_samples()

    return timed_draws(sample, indicators(choices, count), scored)
