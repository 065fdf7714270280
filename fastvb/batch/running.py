"""Runs a job piece by piece, on threads or on any executor, into memory or a resumable file."""

import os
import queue
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass

from fastvb import notes, version
from fastvb.background import PROMPT_SECONDS, in_background
from fastvb.batch.pieces import Pieces
from fastvb.errors import FastvbError, ModelError, whole_number
from fastvb.fields import Arrays
from fastvb.io.journal import Ranges
from fastvb.io.layout import Layout
from fastvb.io.outputs import PathLike
from fastvb.io.store import FileStore, MemoryStore, file_store

MAX_THREADS = 1024
PIECE_SECONDS = 0.25  # about what a kill loses of each thread's work
PARALLEL_PIECE_SECONDS = 1.0  # half of it spent waiting for the other piece
EXECUTOR_PIECE_SECONDS = 2.0  # long enough to hide a scheduler's overhead
PIECE_BYTES = 16 << 20  # for each thread
LOCAL_BYTES = 256 << 20  # in all the threads' pieces together

_Piece = futures.Future[tuple[Arrays, float]]  # its arrays, and the seconds that they took


@dataclass(frozen=True)
class Job:
    """A layout, and how to compute its fields for a range of sequences.

    `task(start, stop)` runs in the calling thread and returns a picklable function of no
    arguments, which a worker calls. That must give the same values for a sequence whatever range
    it falls in. It uses `threads` threads; if that is 1, a local run works on several at once.
    """

    layout: Layout
    task: Callable[[int, int], Callable[[], Arrays]]
    threads: int = 1


@dataclass(frozen=True)
class Runner:
    """How to run a job. Nothing here changes its result.

    threads: how many cores of this machine to use; all the usable ones if left out.
    executor: takes the pieces instead, each as a task of one thread.
    progress: show a bar at once (True), never (False) or after a second (None).
    restart: discard an unfinished run of the same output instead of continuing it.
    unit: what the progress bar counts.
    """

    threads: int | None = None
    executor: futures.Executor | None = None
    progress: bool | None = None
    restart: bool = False
    unit: str = "sequences"

    def __post_init__(self) -> None:
        if self.threads is not None:
            whole_number("threads", self.threads, 1, MAX_THREADS)
        if self.executor is not None and not isinstance(self.executor, futures.Executor):
            raise ModelError(
                "executor must be a concurrent.futures.Executor; Dask's is client.get_executor()."
            )
        if self.executor is not None and self.threads is not None:
            raise ModelError("An executor or a scheduler has its own workers; leave out threads.")

    @property
    def cores(self) -> int:
        """How many threads a task may give the parallel driver."""
        return 1 if self.executor is not None else int(self.threads or usable_cores())

    def say(self, text: str) -> None:
        with notes.showing(self.progress):
            notes.say(text)

    def to_memory(self, job: Job) -> Arrays:
        store = MemoryStore(job.layout)
        self._fill(store, job)
        return store.arrays

    def to_file(self, job: Job, path: PathLike) -> None:
        """Write the job's file, continuing an interrupted run of the same job if there is one."""
        with file_store(path, job.layout, self.restart) as store:
            if store is not None:
                self._fill(store, job)

    def _fill(self, store: MemoryStore | FileStore, job: Job) -> None:
        total = len(job.layout.source)
        done = sum(stop - start for start, stop in store.finished)
        if done:
            self.say(f"Continuing an interrupted run: {done:,} of {total:,} sequences are done.")
        # A parallel job has two pieces out, so that one is written while the other is computed.
        workers = 2 if job.threads > 1 else int(self.threads or usable_cores())
        submit: Callable[..., _Piece] = self.executor.submit if self.executor else in_background
        pieces = self._pieces(job, store.finished, workers)
        running: dict[_Piece, tuple[int, int, float]] = {}
        ready: queue.SimpleQueue[_Piece] = queue.SimpleQueue()
        try:
            with (
                notes.showing(self.progress),
                notes.progress_bar(total, self.unit, initial=done) as bar,
            ):
                while pieces or running:
                    while pieces and len(running) < workers:
                        start, stop = pieces.take(workers)
                        task = job.task(start, stop)
                        future = submit(_timed, task, version.__version__, not notes.is_quiet())
                        running[future] = start, stop, time.monotonic()
                        future.add_done_callback(ready.put)
                    try:
                        future = ready.get(timeout=PROMPT_SECONDS)  # wakes to notice Ctrl-C
                    except queue.Empty:
                        continue
                    start, stop, sent = running.pop(future)
                    arrays, seconds = future.result()
                    if self.executor is not None:
                        workers = _window(workers, time.monotonic() - sent - seconds, seconds)
                    pieces.record(start, stop, seconds)
                    store.write(start, stop, arrays)
                    del arrays, future  # or they stay in memory while the next is awaited
                    bar.update(stop - start)
        except (futures.BrokenExecutor, futures.CancelledError) as error:
            raise FastvbError(
                f"The workers were lost ({type(error).__name__}). A run with an output file "
                "continues when it is started again."
            ) from error
        finally:
            for unwanted in running:
                unwanted.cancel()

    def _pieces(self, job: Job, finished: Ranges, workers: int) -> Pieces:
        if self.executor is not None:
            return Pieces(job.layout, finished, EXECUTOR_PIECE_SECONDS, PIECE_BYTES)
        most_bytes = min(PIECE_BYTES * job.threads, LOCAL_BYTES // workers)
        seconds = PIECE_SECONDS if job.threads == 1 else PARALLEL_PIECE_SECONDS
        return Pieces(job.layout, finished, seconds, most_bytes, job.threads)


def usable_cores() -> int:
    """The cores that this process may run on, which a batch system can make fewer than all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _window(pieces: int, waited: float, worked: float) -> int:
    """How many pieces to have out. An executor does not tell its size, which may also change.

    While pieces come back without queueing this doubles every round; it settles at about two a
    worker, and falls if the writer cannot keep up.
    """
    return pieces + 1 if waited < max(worked, PROMPT_SECONDS) else max(2, pieces - 1)


def _timed(task: Callable[[], Arrays], expected: str, progress: bool) -> tuple[Arrays, float]:
    if version.__version__ != expected:
        raise FastvbError(
            f"A worker has fastvb {version.__version__}, and this machine {expected}. Install the "
            "same version everywhere."
        )
    began = time.perf_counter()
    with notes.showing(progress):  # an executor's workers do not inherit it
        return task(), time.perf_counter() - began
