"""Each group's log-likelihood at given parameter vectors, with its states integrated out."""

import numpy as np
from numpy.typing import NDArray

from fastvb.inference.threads import run_parallel
from fastvb.kernels.lanes import WIDTH, Array
from fastvb.kernels.layout import Priors, Sequences
from fastvb.kernels.structured.evaluation import Evaluation, evaluate_group
from fastvb.kernels.structured.pool import IMPOSSIBLE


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
