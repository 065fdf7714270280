"""The richer models in NumPyro, written from their definition and sharing no code with fastvb.

Tuned like the plain walk: non-centred, float32, a row a choice, and whatever depends on the data
alone is worked out beforehand. Retention is 1 and drift 0, unless the states are coupled.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy import special
from numpyro.distributions import Gamma, Normal
from numpyro.infer import MCMC, NUTS

from fastvb import Model, Signal

Inputs = dict[str, Any]
_TAIL_NODES = 48  # enough for shapes up to about 150


def inputs(model: Model, choices: np.ndarray, correct: int, columns: Inputs) -> Inputs:
    """One session's indicators and regressors, with the trials on the last axis."""
    made = choices == np.arange(model.choices)[:, None]
    new_day = np.zeros(len(choices), bool)
    if model.days:
        new_day[1:] = np.diff(columns[model.days.column]) != 0
    last = np.pad(made[:, :-1], [(0, 0), (1, 0)]) & ~new_day
    is_correct = np.arange(model.choices)[:, None] == correct
    history = {"previous_choice": last, "previous_reward": last & is_correct}
    found = {"made": made, "new_day": new_day, "is_correct": is_correct}
    for each in model.covariates:
        found[each.name] = history[each.name] if each.name in history else columns[each.name]
    if model.stimuli:
        found["shown"] = columns[model.stimuli.column] == np.array(model.stimuli.labels)[:, None]
    for each in model.signals:
        values = columns[each.name]
        found[each.name] = np.nan_to_num(values, nan=1.0)
        found["censored"] = values >= np.float32(each.deadline or np.inf)
        found["exact"] = ~np.isnan(values) & ~found["censored"]
    return {name: jnp.asarray(values, jnp.float32) for name, values in found.items()}


def _normal(name: str, prior: Any, *shape: int) -> jax.Array:
    return numpyro.deterministic(name, prior.mean + prior.sd * _shocks(name, *shape))


def _shocks(name: str, *shape: int) -> jax.Array:
    return numpyro.sample(f"z_{name}", Normal().expand(shape))


def _by_choice(model: Model, name: str, prior: Any) -> jax.Array:
    """A column with a value for each choice; the reference's is 0."""
    values = prior.mean + prior.sd * _shocks(name, model.choices - (model.reference is not None))
    if model.reference is not None:
        values = jnp.insert(values, model.reference, 0.0)
    return numpyro.deterministic(name, values)[:, None]


def _coupled_path(model: Model, start: jax.Array, shocks: jax.Array, push: Any) -> jax.Array:
    size = len(start)
    coupling = model.coupling
    prior = _either(np.eye(size, dtype=bool), coupling.own, coupling.between)
    retention = _normal("retention_matrix", prior, size, size)
    below = np.tril_indices(size, -1)
    half = jnp.zeros((size, size)).at[below].set(_normal("noise", coupling.noise, len(below[0])))
    mixing = numpyro.deterministic("noise_matrix", half + half.T) + np.eye(size)

    def step(state: jax.Array, added: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = jnp.sum(retention * state, axis=1) + added
        return state, state

    return jax.lax.scan(step, start[:, 0], (mixing @ shocks + push).T)[1].T


def _either(mask: Any, yes: Any, no: Any) -> Any:
    return type(yes)(jnp.where(mask, yes.mean, no.mean), jnp.where(mask, yes.sd, no.sd))


def _log_gamma_tail(shape: jax.Array, x: jax.Array) -> jax.Array:
    """log P(Gamma(shape, 1) > x) by Gauss-Laguerre: JAX's own is too slow to differentiate."""
    nodes, weights = (each[:, None] for each in np.polynomial.laguerre.laggauss(_TAIL_NODES))
    terms = (shape - 1) * jnp.log(x + nodes) + np.log(weights)
    return special.logsumexp(terms, axis=0) - x - special.gammaln(shape)


def _signal_likelihood(signal: Signal, state: jax.Array, data: Inputs) -> jax.Array:
    name = signal.name
    value = data[signal.name]
    level = _normal(f"{name}_slope", signal.slope) * state
    level += _normal(f"{name}_intercept", signal.intercept)
    if signal.kind == "poisson":
        return jnp.sum(data["exact"] * (value * level - jnp.exp(level)))
    log_spread = _normal(f"{name}_log_spread", signal.log_spread)
    gap = jnp.log(value) - level
    if signal.kind == "lognormal":
        z = gap * jnp.exp(-log_spread)
        density = -0.5 * z * z - log_spread
        tail = special.log_ndtr(-z)
    else:
        shape = jnp.exp(-2 * log_spread)
        density = shape * (gap - 2 * log_spread - jnp.exp(gap)) - special.gammaln(shape)
        tail = _log_gamma_tail(shape, shape * jnp.exp(gap * data["censored"]))
    return jnp.sum(data["exact"] * density + data["censored"] * tail)


def richer(model: Model, data: Inputs) -> None:
    made = data["made"]
    trials = data["made"].shape[1]
    size = 1 if model.states == "scalar" else model.choices - (model.reference is not None)
    size = len(model.stimuli.labels) if model.stimuli else size
    stride = 1.0
    if model.days:
        stride = jnp.exp(_normal("day_log_ratio", model.days.log_ratio) * data["new_day"])

    logits = _by_choice(model, "intercept", model.intercept)
    push = 0.0
    weights = []
    for each in model.covariates:
        name = each.name
        value = data[each.name]
        if each.on == "state":
            push += _normal(f"push_{name}", each.weight) * jnp.atleast_2d(value).sum(axis=0)
        elif each.drifts:
            rows = size if value.ndim == 1 else 1
            step = _normal(f"log_step_{name}", each.log_step)
            walk = jnp.cumsum(_shocks(name, rows, trials) * stride, axis=1) * jnp.exp(step)
            weights.append(_normal(f"first_{name}", each.weight, rows, 1) + walk)
            logits += value * (_on_choices(model, weights[-1]) if value.ndim == 1 else weights[-1])
        elif value.ndim == 1:
            logits += _by_choice(model, f"weight_{name}", each.weight) * value
        else:
            logits += _normal(f"weight_{name}", each.weight) * value

    precision = numpyro.sample("precision", Gamma(model.precision.shape, model.precision.rate))
    start = _normal("start", model.initial, size, 1)
    shocks = _shocks("state", size, trials) * stride * jax.lax.rsqrt(precision)
    if model.coupling:
        state = _coupled_path(model, start, shocks, push)
    else:
        state = start + jnp.cumsum(shocks + push, axis=1)

    if model.stimuli:
        logits += data["is_correct"] * jnp.sum(data["shown"] * state, axis=0)
    elif model.states == "per_choice":
        logits += _on_choices(model, state)
        if model.reference is None:
            state = state - state.mean(axis=0)
    else:
        prior = _either(data["is_correct"][:, 0], model.correct_slope, model.slope)
        logits += _by_choice(model, "slope", prior) * state
    numpyro.deterministic("state", jnp.concatenate([state, *weights]).T)
    numpyro.deterministic("logits", logits.T)

    shift = jax.lax.stop_gradient(reduce(jnp.maximum, list(logits)))
    normaliser = shift + jnp.log(sum(jnp.exp(row - shift) for row in logits))
    gained = sum(row * (each - normaliser) for row, each in zip(made, logits, strict=True))
    seen = sum(_signal_likelihood(each, state[0], data) for each in model.signals)
    numpyro.factor("observed", jnp.sum(gained) + seen)


def _on_choices(model: Model, rows: jax.Array) -> jax.Array:
    return rows if model.reference is None else jnp.insert(rows, model.reference, 0.0, axis=0)


def sampler(model: Model, example: Inputs) -> Callable[[int, Inputs], Inputs]:
    """sample(seed, inputs): one chain of 500 + 500, compiled whole for sessions like `example`."""

    def sample(seed: int, data: Inputs) -> Inputs:
        kernel = NUTS(partial(richer, model))
        chain = MCMC(kernel, num_warmup=500, num_samples=500, progress_bar=False)
        chain.run(jax.random.key(seed), data)
        return {name: each for name, each in chain.get_samples().items() if name[:2] != "z_"}

    compiled = jax.jit(sample).lower(0, example).compile()
    return lambda seed, data: jax.block_until_ready(compiled(seed, data))
