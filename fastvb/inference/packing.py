"""Between the public value types and the flat arrays that the kernels take."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.coupling import noise_correlation
from fastvb.inference.cubature import cubature
from fastvb.kernels import layout
from fastvb.kernels.rows import ZERO
from fastvb.kernels.signals import KINDS
from fastvb.model.columns import gather_columns
from fastvb.model.priors import mean_and_sd
from fastvb.model.specification import Model
from fastvb.model.structure import structure_of


def choices_of(model: Model) -> int:
    return structure_of(model).choices


@lru_cache(maxsize=64)
def pack_priors(model: Model) -> layout.Priors:
    correct = () if model.correct_slope is None else mean_and_sd(model.correct_slope)
    return layout.Priors(
        np.array([structure_of(model).priors], np.float64), np.array(correct, np.float64)
    )


@lru_cache(maxsize=64)
def _pack_structure(model: Model) -> dict[str, Any]:
    built = structure_of(model)
    size, own = len(built.states), np.array(built.own, np.float64)
    wiring, centring = np.full((2, size, size), ZERO), np.eye(size)
    for matrix, entries in zip(wiring, (built.retention, built.mixing), strict=True):
        matrix[tuple(np.array(list(entries)).T)] = list(entries.values())
    for group in built.groups:
        centring[np.ix_(group, group)] -= 1 / len(group)
    signals = [
        (list(KINDS).index(signal.kind), row, column, np.float32(signal.deadline or np.inf))
        for signal, row, column in built.signals
    ]
    return {
        "extras": built.extras,
        "effects": np.array(built.effects, np.int64).reshape(-1, 6),
        "loadings": np.array(built.loadings, np.int64).reshape(-1, 6),
        "signals": np.array(signals, np.float64).reshape(-1, 4),
        "wiring": np.hstack([*wiring, own[:, :2]]).astype(np.int64),
        "reporting": np.hstack([centring, own[:, 2:]]),
        "points": cubature(built.choices - 1)
        if built.loadings
        else np.empty((0, 0, 0), np.float32),
    }


def pack_sequences(
    data: Dataset, model: Model, first: int, seed: int, groups: NDArray[Any] | None = None
) -> layout.Sequences:
    """Copies, so that every input has the one type that the kernels are compiled for."""
    correct = np.full(len(data), layout.UNKNOWN) if data.correct is None else data.correct
    return (layout.Sequences if model.states == "scalar" else layout.VectorSequences)(
        np.array(data.choices, np.int8),
        np.array(data.offsets, np.int64),
        np.array(correct, np.int8),
        np.array(np.arange(len(data) + 1) if groups is None else groups, np.int64),
        int(first),
        int(seed),
        columns=gather_columns(data, model, first),
        **_pack_structure(model),
    )


def pack_parameters(named: Arrays, model: Model) -> NDArray[np.float64]:
    """Parameter vectors from named values that have a row each: `unpack_parameters` in reverse."""
    vectors = np.tile(
        pack_priors(model).table[0, :, layout.PRIOR_MEAN], (len(named["precision"]), 1)
    )
    for name, rows in structure_of(model).rows.items():
        vectors[:, rows] = named[name]
    return vectors


def unpack_parameters(vectors: NDArray[Any], model: Model) -> Arrays:
    """Each of `results.quantities_of(model)`, from parameter vectors on the last axis."""
    named = {name: vectors.take(rows, axis=-1) for name, rows in structure_of(model).rows.items()}
    if "slope" in named:
        centred = named["slope"] - named["slope"].mean(axis=-1, keepdims=True)
        named["logit_step"] = centred / np.sqrt(named["precision"])[..., None]
    if model.coupling:
        named["noise_correlation"] = noise_correlation(named["noise_matrix"])
    return named
