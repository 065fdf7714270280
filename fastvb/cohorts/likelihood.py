"""Each group's log-likelihood at given parameter vectors, with its states integrated out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.inference.threads import run_parallel
from fastvb.kernels.compiling import routine
from fastvb.kernels.lanes import WIDTH, Array, as_lanes
from fastvb.kernels.layout import Priors, Sequences
from fastvb.kernels.structured.group import log_likelihood, open_group
from fastvb.kernels.structured.pool import IMPOSSIBLE


class Evaluation(NamedTuple):
    thetas: Array
    groups: Array  # whose each row of `thetas` is


@routine
def evaluate_group(
    index: int, data: Sequences, priors: Priors, work: Evaluation, out: Array
) -> None:
    group = open_group(work.groups[index], data, priors)[0]
    vectors, values = as_lanes(work.thetas[index]), as_lanes(out[index])
    for block in range(len(vectors)):
        values[block] = log_likelihood(vectors[block], group, group.offsets[-1] - group.offsets[0])


def log_likelihoods(
    data: Sequences,
    priors: Priors,
    thetas: NDArray[np.float32],
    threads: int | None,
    groups: Array | None = None,
) -> NDArray[np.float64]:
    """(groups, points), for `thetas` laid out like `Sample.thetas`. They are all if left out."""
    groups = np.arange(len(thetas)) if groups is None else groups
    work = Evaluation(np.ascontiguousarray(thetas), groups)
    out = np.empty((len(thetas), thetas.shape[1] * WIDTH), np.float32)
    trials = np.diff(data.offsets[data.groups])[groups]
    run_parallel(evaluate_group, threads, trials, data, priors, work, out)
    return np.where(np.isfinite(out), out, IMPOSSIBLE).astype(float)


def as_vectors(thetas: NDArray[np.float32]) -> NDArray[np.float64]:
    """`Sample.thetas` as (groups, parameters, points)."""
    lanes = thetas.reshape(*thetas.shape[:2], -1, WIDTH).swapaxes(1, 2)
    return lanes.reshape(*lanes.shape[:2], -1).astype(float)


def as_thetas(vectors: NDArray[np.float64]) -> NDArray[np.float32]:
    """The inverse of `as_vectors`."""
    lanes = vectors.astype(np.float32).reshape(*vectors.shape[:2], -1, WIDTH).swapaxes(1, 2)
    return lanes.reshape(*lanes.shape[:2], -1)
