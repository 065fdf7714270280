"""NumPyro's SVI: a diagonal normal guide, with every step inside one compiled loop.

The guide is over the walk's cosine modes. The posterior is nearly diagonal in those, and far from
it in the single steps.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer import SVI, Trace_ELBO, init_to_mean
from numpyro.infer.autoguide import AutoDiagonalNormal
from numpyro.optim import Adam

from bench.peers.estimates import Estimates
from bench.peers.numpyro_model import indicators, timed_draws, walk

FIRST_RATE = 0.06
LAST_RATE = 0.002
DRAWS = 400


def run(choices: np.ndarray, count: int, scored: int, steps: int) -> tuple[float, Estimates]:
    sessions = indicators(choices, count)
    places = np.arange(choices.shape[1]) + 0.5
    modes = np.sqrt(2 / len(places)) * np.cos(np.pi * np.outer(places, places) / len(places))
    model = partial(walk, basis=jax.numpy.asarray(modes))
    guide = AutoDiagonalNormal(model, init_loc_fn=init_to_mean, init_scale=0.3)
    optimiser = Adam(lambda step: FIRST_RATE * (LAST_RATE / FIRST_RATE) ** (step / steps))
    inference = SVI(model, guide, optimiser, Trace_ELBO())
    start = inference.init(jax.random.key(0), sessions[0])

    def sample(key: jax.Array, made: jax.Array) -> Any:
        end = jax.lax.fori_loop(0, steps, lambda _, now: inference.update(now, made)[0], start)
        return guide.sample_posterior(key, inference.get_params(end), sample_shape=(DRAWS,))

    return timed_draws(sample, sessions, scored)
