"""Runs a compiled job over sequences, safely beside other Python threads and after a fork."""

import os
import threading
from typing import Any

import numba
import numpy as np
from numba._dispatcher import compute_fingerprint
from numpy.typing import NDArray

from fastvb.errors import whole_number
from fastvb.kernels.simd.driver import driver_for

_config: Any = numba.config

# GNU OpenMP kills a forked child. The workqueue layer survives a fork, but aborts if two threads
# enter it at once: hence the lock.
if _config.THREADING_LAYER == "default":
    _config.THREADING_LAYER = "forksafe"
_drivers: dict[tuple[Any, bytes], Any] = {}
_lock = threading.Lock()
_compiling = threading.Lock()  # or two threads would each compile the job
if hasattr(os, "register_at_fork"):
    for _held in (_lock, _compiling):
        os.register_at_fork(
            before=_held.acquire, after_in_parent=_held.release, after_in_child=_held.release
        )


def _driver(job: Any, arguments: tuple[Any, ...]) -> Any:
    """Looked up by fingerprint, since working out the types takes as long as a short fit."""
    key = job, compute_fingerprint(arguments)
    if key not in _drivers:
        _drivers[key] = driver_for(job, tuple(map(numba.typeof, arguments)))
    return _drivers[key]


def run_parallel(
    job: Any,
    threads: int | None,
    sizes: NDArray[Any],
    *arguments: Any,
    only: NDArray[Any] | None = None,
) -> None:
    """Call job(index, *arguments) for each of `sizes`, the largest first; `only` is a mask."""
    usable = _config.NUMBA_NUM_THREADS
    wanted = usable if threads is None else whole_number("threads", threads, 1, 2**16)
    queue = np.argsort(-sizes, kind="stable")
    if only is not None:
        queue = queue[only[queue]]
    workers = max(1, min(wanted, usable, len(queue)))
    with _compiling:
        drive = _driver(job, arguments)
    if workers == 1:
        drive(1, queue, np.zeros(1, np.int64), *arguments)
        return
    with _lock:
        callers = numba.get_num_threads()
        numba.set_num_threads(workers)
        try:
            drive(workers, queue, np.zeros(1, np.int64), *arguments)
        finally:
            numba.set_num_threads(callers)
