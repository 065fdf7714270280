"""Time and peak memory, and processes of their own to measure them in."""

import math
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

REPEATS = 3
CAN_PIN = hasattr(os, "sched_setaffinity")
# A process's own peak, on Linux. Its maxrss would count its parent's too.
_STATUS = Path("/proc/self/status")


def best(run: Callable[[], Any], output: Path | None = None, repeats: int = REPEATS) -> float:
    """The shortest of a few runs, in seconds; deleting the last output is not counted."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
        if output:
            output.unlink()
    return min(times)


def _peak(status: str) -> float:
    _, found, rest = status.partition("VmHWM:")
    return int(rest.split()[0]) * 1024 / 1e6 if found else math.nan


def own_megabytes() -> float:
    """This process's peak resident memory; NaN where the system does not tell."""
    return _peak(_STATUS.read_text() if _STATUS.exists() else "")


def command(*words: Any, cache: Path | None = None) -> tuple[float, float]:
    """The seconds and peak megabytes of `fastvb WORDS`. `cache` is a folder for compiled code."""
    script = "import sys; from fastvb.cli.main import run; assert run(sys.argv[1:]) == 0"
    if _STATUS.exists():
        script += f"; print(open('{_STATUS}').read())"
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    began = time.perf_counter()
    said = subprocess.check_output(
        [sys.executable, "-c", script, *map(str, words)], env=environment
    )
    return time.perf_counter() - began, _peak(said.decode())


def peak_megabytes(*words: Any) -> float:
    return command(*words, "-q")[1]


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Keep this thread, and the processes that it starts, on the same few cores."""
    if not CAN_PIN:
        yield
        return
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _by_distance(usable)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, usable)


def _by_distance(cpus: set[int]) -> list[int]:
    """Whole cores before their second threads, and the last first: the system favours core 0."""

    def is_second_thread(cpu: int) -> bool:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        siblings = path.read_text().replace("-", ",").split(",") if path.exists() else []
        return any(int(each) in cpus and int(each) > cpu for each in siblings)

    return sorted(cpus, key=lambda cpu: (is_second_thread(cpu), -cpu))


def isolated(function: Callable[..., Any], *arguments: Any, cores: int = 1) -> Any:
    """function(*arguments) in a fresh, pinned process, so that no other library's threads count."""
    with pinned(cores), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
