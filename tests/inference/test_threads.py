"""The driver: errors, Ctrl-C, its cache, and other people's threads."""

import os
import signal
import subprocess
import sys
import threading
from importlib import import_module
from pkgutil import walk_packages

import numba
import numpy as np
import pytest

import fastvb
from fastvb import Model, Status, kernels
from fastvb.background import in_background
from fastvb.inference import problem, sampling, threads
from fastvb.inference.jobs import JOBS
from fastvb.inference.methods import structured
from fastvb.inference.precompiling import compile_jobs, data_classes
from fastvb.inference.threads import run_parallel
from fastvb.kernels.simd.compiling import routine
from fastvb.notes import showing
from tests.support.batch import wait_until

TOO_MUCH = 2**58  # bytes, which no machine can address


@routine
def allocate(index, sizes, out, _, __):
    out[index] = np.ones(sizes[index], np.int8).sum()


def allocated(sizes, cores=1, **options):
    sizes = np.array(sizes)
    out = np.zeros_like(sizes)
    run_parallel(allocate, cores, sizes, sizes, out, 0, 0, **options)
    return out.tolist()


@pytest.mark.parametrize("cores", [1, 2])
def test_a_failed_allocation_is_an_error_or_is_marked(cores):
    with pytest.raises(MemoryError):
        allocated([3, TOO_MUCH, 5], cores)
    failed = np.zeros(3, bool)
    assert allocated([3, TOO_MUCH, 5], cores, failed=failed) == [3, 0, 5]
    assert failed.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("method", "stage"), [("structured", sampling), ("structured", structured), ("em", problem)]
)
def test_one_session_without_memory_does_not_sink_the_rest(method, stage, monkeypatch):
    sessions = [[0, 1, 1] * 5, [0, 0, 1] * 5, [1, 0, 1] * 5]
    expected = fastvb.fit(sessions, method=method)

    def fail_the_second(job, cores, sizes, *arguments, only=None, failed=None):
        allocated([1, TOO_MUCH, 1], failed=failed)
        only = ~failed if only is None else only & ~failed
        run_parallel(job, cores, sizes, *arguments, only=only, failed=failed)

    monkeypatch.setattr(stage, "run_parallel", fail_the_second)
    fits = fastvb.fit(sessions, method=method)
    assert fits[1].status == Status.NOT_RUN
    assert np.isnan(fits[1].probability.mean).all()
    for index in (0, 2):
        np.testing.assert_array_equal(fits[index].state.mean, expected[index].state.mean)


@routine
def wait_for_release(index, started, released, _, __):
    started[index] = 1
    while not released[0]:
        started[index] = np.ones(1, np.int64).sum()  # a call, so that `released` is read anew


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_does_not_wait_for_a_sequence():
    started, released = np.zeros(2, np.int64), np.zeros(1, np.int64)
    rescue = threading.Timer(60, released.fill, [1])

    def interrupt():
        wait_until(started.any)
        rescue.start()
        os.kill(os.getpid(), signal.SIGINT)

    in_background(interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_parallel(wait_for_release, 1, np.ones(2), started, released, 0, 0)
    rescue.cancel()
    assert not released.any()
    assert started.tolist() == [1, 0]
    released.fill(1)


def test_a_fit_leaves_the_threading_layer_to_the_user():
    script = """
import sys, numba, numpy
if sys.argv[1] == "fit first":
    import fastvb
    fastvb.fit([[0, 1, 1] * 5] * 4, method="em", threads=2)
numba.njit(parallel=True)(lambda values: values.sum())(numpy.ones(9))
print(numba.config.THREADING_LAYER, numba.threading_layer())
"""
    alone, after = (
        subprocess.check_output([sys.executable, "-c", script, each])
        for each in ("alone", "fit first")
    )
    assert after == alone


@pytest.fixture
def new_run(tmp_path, monkeypatch, capsys):
    """Runs a job as a new process would, with a cache of its own, and returns what it said."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        monkeypatch.setattr(threads, "_drivers", {})
        threads._warn_of_recompiling.cache_clear()
        assert allocated([3]) == [3]
        return capsys.readouterr().err

    yield run
    monkeypatch.undo()
    numba.config.reload_config()


def test_a_damaged_cache_is_compiled_again_and_mended(new_run, tmp_path):
    assert new_run() == "Compiling allocate for its first use.\n"
    for suffix in ("nbc", "nbi"):
        [path] = tmp_path.rglob(f"*.allocate*.{suffix}")
        path.write_bytes(path.read_bytes()[:100])
        with showing(suffix == "nbc"):
            assert ("Compiling" in new_run()) == (suffix == "nbc")
        assert new_run() == ""


def test_a_cache_that_cannot_be_written_is_named(new_run, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full_disk)
    said = new_run()
    assert str(tmp_path) in said and "No space left" in said and "NUMBA_CACHE_DIR" in said


def test_a_read_only_install_uses_what_it_holds_or_says_that_it_recompiles(new_run, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as installed:
        installed.delenv("NUMBA_CACHE_DIR")
        numba.config.reload_config()
        installed.setattr(numba.config, "CACHE_DIR", "")
        new_run()
        monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # how Numba tries a folder
        assert new_run() == ""
    said = new_run()
    assert "compiles again in every run" in said and "NUMBA_CACHE_DIR" in said


def test_every_job_is_listed():
    jobs = set()
    for module in walk_packages(kernels.__path__, "fastvb.kernels."):
        for name, value in vars(import_module(module.name)).items():
            code = getattr(getattr(value, "py_func", None), "__code__", None)
            if code and code.co_argcount == 5 and code.co_varnames[:2] == ("index", "data"):
                jobs.add(name)
    assert jobs == set(JOBS)


def test_nothing_is_left_to_compile_after_compiling_ahead(monkeypatch):
    monkeypatch.setattr(threads, "_drivers", {})
    for data_class in data_classes():
        compile_jobs(data_class)
    ahead = set(threads._drivers)
    for model in (Model(choices=2), Model(choices=12), Model(choices=2, states="per_choice")):
        fastvb.fit(fastvb.simulate(model, trials=5), model).one_step_ahead()
    for method in ("meanfield", "em"):
        fastvb.fit([0, 1], method=method)
    assert set(threads._drivers) == ahead
