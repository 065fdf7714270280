"""Runs a compiled job over sequences, safely beside other Python threads and after a fork."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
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

# By job, loop and fingerprint, since working out the types takes as long as a short fit.
_drivers: dict[tuple[Any, bool, bytes], Driver] = {}
_compiling = threading.Lock()  # or two threads would each compile the job
_all_cores = threading.Lock()  # Numba's workqueue layer aborts if two threads enter it at once
_may_use_threads = True


def _after_fork() -> None:
    """GNU OpenMP kills a child that uses it after its parent did."""
    global _may_use_threads
    with suppress(ValueError):  # no threading layer has started
        _may_use_threads = numba.threading_layer() != "omp"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
    for _lock in (_compiling, _all_cores):
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )


def driver_for(job: Any, arguments: tuple[Any, ...], parallel: bool) -> Driver:
    """The job for arguments of these types: from memory, from the cache, or newly compiled."""
    key = job, parallel, compute_fingerprint(arguments)
    if key not in _drivers:
        result_of(in_background(_load_driver, key, arguments))
    return _drivers[key]


def _load_driver(key: tuple[Any, bool, bytes], arguments: tuple[Any, ...]) -> None:
    job, parallel, _ = key
    purpose = described(job.__name__, type(arguments[0]))
    announce = partial(say, f"Compiling {purpose} for its first use.")
    with _compiling:
        if key not in _drivers:
            _drivers[key] = Driver.of(job, tuple(map(numba.typeof, arguments)), parallel, announce)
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
    workers = min(wanted, usable, len(queue)) if _may_use_threads else 1
    marks = np.zeros(len(sizes), bool)
    if workers > 1:
        driver = driver_for(job, arguments, parallel=True)
        _run(partial(_in_parallel, driver), queue, marks, workers, *arguments)
        queue = queue[marks[queue]]  # any that raised get another try, which can tell why
        marks[:] = False
    if len(queue):
        _run(
            driver_for(job, arguments, parallel=False).run, queue, marks, failed is None, *arguments
        )
    if failed is not None:
        failed |= marks


def _run(loop: Callable[..., None], queue: NDArray[np.int64], *arguments: Any) -> None:
    """The main thread only waits, so that it can answer Ctrl-C."""
    counter = np.zeros(1, np.int64)
    try:
        if threading.current_thread() is threading.main_thread():
            result_of(in_background(loop, queue, counter, *arguments))
        else:
            loop(queue, counter, *arguments)
    finally:
        counter[0] = len(queue)  # after Ctrl-C, no thread starts another sequence


def _in_parallel(
    driver: Driver, queue: Any, counter: Any, marks: Any, workers: int, *rest: Any
) -> None:
    with _all_cores:
        callers = numba.get_num_threads()
        numba.set_num_threads(workers)
        try:
            driver.run(queue, counter, marks, workers, *rest)
        finally:
            numba.set_num_threads(callers)
