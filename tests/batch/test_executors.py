"""The same output from any number of threads, processes or machines."""

import multiprocessing
import os
import signal
import socket
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastvb
from fastvb import FastvbError
from fastvb.batch import cluster, running
from fastvb.batch.pieces import Pieces
from fastvb.batch.running import Runner
from fastvb.cli.main import run
from fastvb.io.journal import merged
from tests.support.batch import QUICK, assert_counted, assert_same_arrays, counting_job, wait_until

LENGTHS = np.random.default_rng(0).permutation([10] * 150 + [200] * 40 + [5000])


@pytest.fixture(scope="module")
def data():
    return fastvb.simulate(trials=LENGTHS, seed=2, missed=0.1, correct=1)


@pytest.fixture(scope="module")
def expected(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastvb.batch.fit_job.DIRECT_TRIALS", 10**9)
        return fastvb.fit(data, **QUICK)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 20_000), st.booleans()), min_size=1, max_size=60),
    st.integers(1, 10**6),
    st.integers(1, 8),
    st.floats(0, 100),
)
def test_pieces_cover_exactly_what_is_unfinished(sequences, most_bytes, workers, seconds):
    lengths, done = zip(*sequences, strict=True)
    finished = merged([(i, i + 1) for i in np.flatnonzero(done)])
    pieces, taken = Pieces(counting_job(lengths).layout, finished, 0.25, most_bytes), []
    while pieces:
        start, stop = pieces.take(workers)
        assert stop == start + 1 or 16 * sum(lengths[start:stop]) <= most_bytes
        pieces.record(start, stop, seconds)
        taken += range(start, stop)
    assert taken == [i for i, flag in enumerate(done) if not flag]


@pytest.mark.parametrize(("threads", "piece_bytes"), [(1, 1 << 24), (2, 1), (5, 100_000)])
def test_threads_and_piece_size_change_nothing(data, expected, monkeypatch, threads, piece_bytes):
    monkeypatch.setattr(running, "PIECE_BYTES", piece_bytes)
    assert_same_arrays(fastvb.fit(data, threads=threads, **QUICK), expected)


def _fit_twice(data):
    """Once by the engine's own threads and once by pieces."""
    return fastvb.fit(data.choices[:2000].reshape(20, 100), **QUICK), fastvb.fit(data, **QUICK)


def _forked(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, _forked])
def test_pools_can_call_fit_and_be_its_executor(data, expected, pool):
    small, _ = _fit_twice(data)
    with pool(3) as executor:
        for one, other in executor.map(_fit_twice, [data] * 4):
            assert_same_arrays(one, small)
            assert_same_arrays(other, expected)
        assert_same_arrays(fastvb.fit(data, executor=executor, **QUICK), expected)


def test_an_executor_of_unknown_size_is_filled():
    job, crowd, filled = counting_job([5000] * 400), threading.Semaphore(16), threading.Event()

    def wait_for_a_crowd(task):
        if crowd.acquire(blocking=False):
            filled.wait(0.05)
            crowd.release()
        else:
            filled.set()
        return task()

    slow = replace(job, task=lambda *bounds: partial(wait_for_a_crowd, job.task(*bounds)))
    with ThreadPoolExecutor(32) as executor, pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "PIECE_BYTES", 1)
        patch.setattr(running, "usable_cores", lambda: 1)
        Runner(executor=executor, progress=False).to_memory(slow)
    assert filled.is_set()


def test_a_run_continues_after_its_pool_broke(tmp_path):
    lengths = [700] * 40
    job = counting_job(lengths)
    fatal = replace(job, task=lambda a, b: job.task(a, b) if a < 20 else partial(os._exit, 1))
    with _forked(1) as pool, pytest.raises(FastvbError, match="workers were lost"):
        Runner(executor=pool, progress=False).to_file(fatal, tmp_path / "out.h5")
    Runner(progress=False).to_file(job, tmp_path / "out.h5")
    assert_counted(tmp_path / "out.h5", lengths)


def _pretend_to_be_older():
    fastvb.version.__version__ = "0.0.1"


def test_a_worker_of_another_version_is_refused():
    context = multiprocessing.get_context("fork")
    with (
        ProcessPoolExecutor(1, context, _pretend_to_be_older) as pool,
        pytest.raises(FastvbError, match=r"worker has fastvb 0\.0\.1"),
    ):
        fastvb.fit([0, 1], executor=pool, **QUICK)


def test_a_dask_cluster_that_loses_a_worker_writes_the_local_file(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(running, "PIECE_BYTES", 400_000)
    source = fastvb.simulate(sessions=2000, trials=100, output=tmp_path / "data.h5")
    words = ["fit", str(source), "--method", "meanfield", "-q", "-o"]
    assert run([*words, str(tmp_path / "local.h5")]) == 0
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers,
        ThreadPoolExecutor(1) as background,
    ):
        address, scheduler = workers.scheduler_address, workers.scheduler
        remote = background.submit(run, [*words, str(tmp_path / "dask.h5"), "--scheduler", address])
        victim = next(iter(scheduler.workers.values()))
        wait_until(lambda: remote.done() or (scheduler.n_tasks > 10 and victim.processing))
        assert not remote.done()
        os.kill(workers.workers[victim.name].pid, signal.SIGKILL)
        assert remote.result(120) == 0
        assert victim.address not in scheduler.workers
    assert (tmp_path / "dask.h5").read_bytes() == (tmp_path / "local.h5").read_bytes()


def test_an_absent_scheduler_is_a_refusal(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(FastvbError, match="No Dask scheduler"), cluster.dask_executor(address):
            pass
