"""fastvb compile"""

import argparse
import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from fastvb.batch.running import Runner
from fastvb.inference.precompiling import compile_jobs, data_classes
from fastvb.notes import showing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")


def run(arguments: argparse.Namespace) -> None:
    began = time.perf_counter()
    classes = data_classes()
    workers = min(Runner(arguments.threads).cores, len(classes))
    end_on_interrupt = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    # Numba compiles one function at a time in a process.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, end_on_interrupt) as pool:
        list(pool.map(partial(_compile, not arguments.quiet), classes))
    print(f"Everything is compiled ({time.perf_counter() - began:.0f} s).")


def _compile(progress: bool, data_class: Any) -> None:
    with showing(progress):
        compile_jobs(data_class)
