"""Runs a compiled job over sequences, safely beside other Python threads and after a fork."""

import os
import threading
from typing import Any

import numba
import numpy as np

from fastvb.errors import whole_number
from fastvb.kernels.driver import driver_for
from fastvb.kernels.layout import Sequences

# GNU OpenMP kills a forked child. The workqueue layer survives a fork, but aborts if two threads
# enter it at once: hence the lock.
if numba.config.THREADING_LAYER == "default":
    numba.config.THREADING_LAYER = "forksafe"
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def run_parallel(job: Any, threads: int | None, data: Sequences, *arguments: Any) -> None:
    """Call job(index, data, *arguments) for every sequence, the longest first."""
    usable = numba.config.NUMBA_NUM_THREADS
    wanted = usable if threads is None else whole_number("threads", threads, 1, 2**16)
    queue = np.argsort(data.offsets[:-1] - data.offsets[1:], kind="stable")
    workers = max(1, min(wanted, usable, len(queue)))
    with _lock:
        callers = numba.get_num_threads()
        numba.set_num_threads(workers)
        try:
            driver_for(job)(workers, queue, np.zeros(1, np.int64), data, *arguments)
        finally:
            numba.set_num_threads(callers)
