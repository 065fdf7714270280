"""Runs a compiled job over sequences, safely beside other Python threads and after a fork."""

import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba._dispatcher import compute_fingerprint
from numpy.typing import NDArray

from fastvb.background import in_background, result_of
from fastvb.errors import whole_number
from fastvb.inference.jobs import described
from fastvb.kernels.simd.driver import Driver
from fastvb.notes import say, warn

_config: Any = numba.config

# By job and fingerprint, since working out the types takes as long as a short fit.
_drivers: dict[tuple[Any, bytes], Driver] = {}
_compiling = threading.Lock()  # or two threads would each compile the job
_all_cores = threading.Lock()  # or two calls at once would use twice the cores that were allowed
if hasattr(os, "register_at_fork"):
    for _lock in (_compiling, _all_cores):
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )


def driver_for(job: Any, arguments: tuple[Any, ...]) -> Driver:
    """The job for arguments of these types: from memory, from the cache, or newly compiled."""
    key = job, compute_fingerprint(arguments)
    if key not in _drivers:
        result_of(in_background(_load_driver, key, job, arguments))
    return _drivers[key]


def _load_driver(key: tuple[Any, bytes], job: Any, arguments: tuple[Any, ...]) -> None:
    purpose = described(job.__name__, type(arguments[0]))
    announce = partial(say, f"Compiling {purpose} for its first use.")
    with _compiling:
        if key not in _drivers:
            _drivers[key] = Driver.of(job, tuple(map(numba.typeof, arguments)), announce)
        if reason := _drivers[key].job.why_not_kept:
            _warn_of_recompiling(reason)


@cache  # once is enough
def _warn_of_recompiling(reason: str) -> None:
    warn(
        f"fastvb compiles again in every run, because {reason}. Set the environment variable "
        "NUMBA_CACHE_DIR to a folder that you can write."
    )


def run_parallel(
    job: Any,
    threads: int | None,
    sizes: NDArray[Any],
    *arguments: Any,
    only: NDArray[Any] | None = None,
    failed: NDArray[np.bool_] | None = None,
) -> None:
    """Call job(index, *arguments) for each of `sizes`, the largest first; `only` is a mask.

    A job's error, such as a failed allocation, is raised. If `failed` is given, its index is marked
    there instead, and the rest go on.
    """
    usable = _config.NUMBA_NUM_THREADS
    wanted = usable if threads is None else whole_number("threads", threads, 1, 2**16)
    queue = np.argsort(-sizes, kind="stable").astype(np.int64, copy=False)
    if only is not None:
        queue = queue[only[queue]]
    workers = max(1, min(wanted, usable, len(queue)))
    strict = failed is None
    marks = np.zeros(len(sizes), bool)
    counter = np.zeros(1, np.int64)
    work = partial(driver_for(job, arguments).run, queue, counter, marks, strict, *arguments)
    try:
        with _all_cores if workers > 1 else nullcontext():
            _run_together(work, workers)
    finally:
        counter[0] = len(queue)  # after an error or Ctrl-C, no thread starts another sequence
    if failed is not None:
        failed |= marks


def _run_together(work: Callable[[], None], workers: int) -> None:
    """The main thread only waits, so that it can answer Ctrl-C."""
    takes_part = threading.current_thread() is not threading.main_thread()
    others = [in_background(work) for _ in range(workers - takes_part)]
    if takes_part:
        work()
    for other in others:
        result_of(other)
