"""Between the public value types and the flat arrays that the kernels take."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import ModelError
from fastvb.kernels import layout
from fastvb.model import Gamma, Model, mean_and_sd
from fastvb.results import Arrays


def parameter_columns(choices: int) -> dict[str, int | slice]:
    """Where each named parameter sits in a parameter vector."""
    end = layout.SLOPES + 2 * choices
    return {
        "precision": layout.PRECISION,
        "initial": layout.INITIAL,
        "retention": layout.RETENTION,
        "drift": layout.DRIFT,
        "slope": slice(layout.SLOPES, end, 2),
        "intercept": slice(layout.SLOPES + 1, end, 2),
    }


def choices_of(model: Model) -> int:
    if model.choices is None:
        raise ModelError("The model does not say how many choices there are; set choices.")
    return model.choices


@lru_cache(maxsize=64)
def pack_priors(model: Model) -> layout.Priors:
    choices = choices_of(model)
    columns = parameter_columns(choices)
    table = np.zeros((layout.SLOPES + 2 * choices, 3))
    mean, sd, correlation = table.T
    for name in ("initial", "retention", "drift", "slope", "intercept"):
        mean[columns[name]], sd[columns[name]] = mean_and_sd(getattr(model, name))
    correlation[layout.DRIFT] = model.transition_correlation
    correlation[columns["intercept"]] = model.choice_correlation
    if model.reference is not None:
        table[layout.SLOPES + 2 * model.reference :][:2] = 0
    if isinstance(prior := model.precision, Gamma):
        # The sd of the log only sets scales, so the trigamma's first terms are enough.
        log_sd = math.sqrt(1 / prior.shape**2 + 1 / (prior.shape + 0.5))
        table[layout.PRECISION] = math.log(prior.shape / prior.rate), log_sd, prior.shape
    else:
        mean[layout.PRECISION] = math.log(prior)
    correct = () if model.correct_slope is None else mean_and_sd(model.correct_slope)
    return layout.Priors(table[None], np.array(correct, np.float64))


def pack_sequences(
    data: Dataset, first: int, seed: int, groups: NDArray[Any] | None = None
) -> layout.Sequences:
    """Copies, so that every input has the one type that the kernels are compiled for."""
    correct = np.full(len(data), layout.UNKNOWN) if data.correct is None else data.correct
    return layout.Sequences(
        np.array(data.choices, np.int8),
        np.array(data.offsets, np.int64),
        np.array(correct, np.int8),
        np.array(np.arange(len(data) + 1) if groups is None else groups, np.int64),
        int(first),
        int(seed),
    )


def unpack_parameters(vectors: NDArray[Any], choices: int) -> Arrays:
    """The named parameters and `logit_step`, from parameter vectors on the last axis."""
    named = {
        name: vectors[..., column].copy() for name, column in parameter_columns(choices).items()
    }
    centred = named["slope"] - named["slope"].mean(axis=-1, keepdims=True)
    return named | {"logit_step": centred / np.sqrt(named["precision"])[..., None]}
