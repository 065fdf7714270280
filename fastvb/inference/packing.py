"""A model's parameters as the kernels' vectors and prior table, and back to their names."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.fields import Arrays
from fastvb.kernels import prior_families
from fastvb.kernels import vector_layout as core
from fastvb.kernels.simd.lanes import WIDTH
from fastvb.model.parameters import Entry, Parameter, parameters_of, with_derived
from fastvb.model.priors import Beta, Gamma, Prior, mean_and_sd
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.model.specification import Model, choices_of


class VectorLayout(NamedTuple):
    """`rows` holds each parameter's rows in its own shape, and any that only kernels need."""

    rows: Mapping[str, NDArray[np.intp]]
    core: int
    size: int

    def row_of(self, entry: Entry) -> int:
        return int(self.rows[entry.name][entry.place])


@lru_cache(maxsize=64)
def layout_of(model: Model) -> VectorLayout:
    choices = np.arange(choices_of(model))
    rows = {
        "precision": np.array(core.PRECISION),
        "initial": np.array(core.INITIAL),
        "retention": np.array(core.RETENTION),
        "drift": np.array(core.DRIFT),
        "slope": core.slope_of.py_func(choices),
        "intercept": core.intercept_of.py_func(choices),
    }
    size = core_size = sum(each.size for each in rows.values())
    if model.coupling:
        size = _add_coupling(rows, parameters_of(model)["noise_matrix"].shape, size)
    # A signal without a spread still has a row for one, so that kernels treat all kinds alike.
    unused_after = {
        f"{signal.name}_intercept": f"{signal.name}_log_spread"
        for signal in model.signals
        if not SIGNAL_KINDS[signal.kind].has_spread
    }
    for name, parameter in parameters_of(model).items():
        if name not in rows:
            rows[name] = size + np.arange(parameter.priors.size).reshape(parameter.shape)
            size += parameter.priors.size
        if name in unused_after:
            rows[unused_after[name]] = np.array(size)
            size += 1
    return VectorLayout({name: np.asarray(each) for name, each in rows.items()}, core_size, size)


def _add_coupling(rows: dict[str, Any], shape: tuple[int, ...], first: int) -> int:
    """Both matrices' rows, entry by entry, after one for the noise's diagonal. Returns the next."""
    retention, noise = np.full((2, *shape), first)
    size = first + 1
    for i, j in np.ndindex(shape):
        retention[i, j] = size
        size += 1
        if j < i:
            noise[i, j] = noise[j, i] = size
            size += 1
    rows |= {"retention_matrix": retention, "noise_matrix": noise}
    return size


def _fill_prior(record: Any, prior: Prior, is_positive: bool) -> None:
    """The unconstrained sds only set scales, so the trigamma's first terms are enough."""

    def log_variance(shape: float) -> float:
        return 1 / shape**2 + 1 / (shape + 0.5)

    if isinstance(prior, Gamma):
        record["family"], record["shape"] = prior_families.GAMMA, prior.shape
        record["mean"] = math.log(prior.shape / prior.rate)
        record["sd"] = math.sqrt(log_variance(prior.shape))
    elif isinstance(prior, Beta):
        record["family"], record["shape"], record["other_shape"] = (
            prior_families.BETA,
            prior.a,
            prior.b,
        )
        record["mean"] = math.log(prior.a / prior.b)
        record["sd"] = math.sqrt(log_variance(prior.a) + log_variance(prior.b))
    elif is_positive:
        record["family"], record["mean"] = prior_families.GAMMA, math.log(mean_and_sd(prior)[0])
    else:
        record["family"] = prior_families.NORMAL
        record["mean"], record["sd"] = mean_and_sd(prior)


@lru_cache(maxsize=64)
def pack_priors(model: Model) -> prior_families.Priors:
    """A row that is no parameter of this model is fixed at 0."""
    layout = layout_of(model)
    parameters = parameters_of(model)
    table = np.zeros(layout.size, prior_families.PRIOR)
    for name, parameter in parameters.items():
        rows = layout.rows[name]
        table["symmetry"][rows] = getattr(prior_families, parameter.symmetry.name)
        table["correlation"][rows] = parameter.correlation
        for row, prior in zip(rows.flat, parameter.priors.flat, strict=True):
            _fill_prior(table[row], prior, is_positive=row == core.PRECISION)
    return prior_families.Priors(table, _when_correct(parameters.get("slope")))


def _when_correct(slope: Parameter | None) -> NDArray[np.float64]:
    if slope is None or slope.when_correct is None:
        return np.empty(0)
    return np.array(mean_and_sd(slope.when_correct), np.float64)


@lru_cache(maxsize=64)
def _prior_means(model: Model) -> NDArray[np.float64]:
    vector = np.zeros(layout_of(model).size)
    for name, parameter in parameters_of(model).items():
        vector[layout_of(model).rows[name]] = parameter.moments(None, 1)[0, 0]
    return vector


def pack_parameters(named: Mapping[str, Any], model: Model) -> NDArray[np.float64]:
    """Parameter vectors from named values that have a row each."""
    vectors = np.tile(_prior_means(model), (len(named["precision"]), 1))
    for name in parameters_of(model):
        vectors[:, layout_of(model).rows[name]] = named[name]
    return vectors


def named_parameters(vectors: NDArray[Any], model: Model) -> Arrays:
    """Each parameter, from vectors on the last axis."""
    rows = layout_of(model).rows
    return {name: vectors.take(rows[name], axis=-1) for name in parameters_of(model)}


def unpack_parameters(vectors: NDArray[Any], model: Model) -> Arrays:
    """Each parameter and each derived quantity."""
    return with_derived(named_parameters(vectors, model), model)


def as_vectors(thetas: NDArray[np.float32]) -> NDArray[np.float32]:
    """`Sample.thetas` as (groups, draws, parameters)."""
    lanes = thetas.reshape(*thetas.shape[:2], -1, WIDTH).swapaxes(2, 3)
    return lanes.reshape(len(lanes), -1, lanes.shape[-1])


def entries_of(
    thetas: NDArray[np.float32], model: Model, entries: Sequence[Entry]
) -> NDArray[np.float64]:
    """These entries of `Sample.thetas`, as (groups, entries, draws)."""
    rows = [layout_of(model).row_of(entry) for entry in entries]
    lanes = thetas.reshape(*thetas.shape[:2], -1, WIDTH)[:, :, rows].swapaxes(1, 2)
    return lanes.reshape(*lanes.shape[:2], -1).astype(float)


def thetas_with(
    values: NDArray[np.float64], model: Model, entries: Sequence[Entry], correct: int
) -> NDArray[np.float32]:
    """The inverse of `entries_of`. The rest are at their prior means, given `correct`."""
    layout = layout_of(model)
    (groups, _, draws) = values.shape
    means = _prior_means(model).copy()
    if len(own := pack_priors(model).correct_slope):
        means[layout.rows["slope"][correct]] = own[0]
    lanes = np.empty((groups, draws // WIDTH, layout.size, WIDTH), np.float32)
    lanes[:] = means[:, None]
    rows = [layout.row_of(entry) for entry in entries]
    lanes[:, :, rows] = values.reshape(groups, len(rows), -1, WIDTH).swapaxes(1, 2)
    return lanes.reshape(*lanes.shape[:2], -1)
