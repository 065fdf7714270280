"""Runs that are killed, interrupted, changed or short of disk."""

import errno
import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

import fastvb
from fastvb import OutputError
from fastvb.batch.running import Runner
from fastvb.cli.main import run
from fastvb.io import journal, layout, store
from tests.support.batch import QUICK, assert_counted, counting_job, start_command, wait_until

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
LENGTHS = [700] * 40
RUNNER = Runner(threads=1, progress=False)


class StoppedError(Exception):
    pass


def stop_midway(start, stop):
    if start >= 10:
        raise StoppedError


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.h5"


@pytest.fixture
def unfinished(output):
    with pytest.raises(StoppedError):
        RUNNER.to_file(counting_job(LENGTHS, stop_midway, seed=1), output)
    assert not output.exists()
    return output.with_name("out.h5.partial")


def finish(output, runner=RUNNER, **attributes):
    """Run the job to its end, and return how many sequences that took."""
    sizes = []
    job = counting_job(LENGTHS, lambda start, stop: sizes.append(stop - start), **attributes)
    runner.to_file(job, output)
    assert_counted(output, LENGTHS)
    assert list(output.parent.iterdir()) == [output]
    return sum(sizes)


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    return child.exitcode


def test_finished_work_is_not_redone(output, unfinished):
    assert 0 < finish(output, seed=1) <= 30


def test_a_changed_run_is_named_and_not_mixed_in(output, unfinished, monkeypatch):
    with pytest.raises(OutputError, match=r"changed since: seed\."):
        finish(output, seed=2)
    with monkeypatch.context() as patch:
        patch.setattr(layout, "__version__", "99")
        with pytest.raises(OutputError, match=r"changed since: fastvb version\."):
            finish(output, seed=1)
    assert finish(output, replace(RUNNER, restart=True), seed=2) == 40


def test_a_fit_notices_each_kind_of_change(output, monkeypatch):
    data = replace(fastvb.simulate(sessions=4, trials=9), labels={"rat": np.array(list("abcd"))})
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="Finished work is kept"):
        patch.setattr("pathlib.Path.replace", lambda *_: os.stat(output))
        fastvb.fit(data, output=output, **QUICK)
    one_missed = np.where(np.arange(36) == 20, -1, data.choices)
    for name, changes in {
        "data": {"data": replace(data, choices=one_missed)},
        "labels": {"data": replace(data, labels={"rat": np.array(list("abdc"))})},
        "model": {"model": fastvb.Model(drift=0.1)},
        "seed": {"seed": 1},
        "keep": {"keep": "parameters"},
    }.items():
        with pytest.raises(OutputError, match=rf"changed since: {name}\."):
            fastvb.fit(**{"data": data, **changes}, output=output, **QUICK)
    assert len(fastvb.fit(data, output=output, threads=1, **QUICK)) == 4


@pytest.mark.parametrize("loss", ["draft", "journal.sqlite", "end of the draft"])
def test_a_run_starts_afresh_if_part_of_it_was_lost(output, unfinished, loss):
    if (unfinished / loss).exists():
        (unfinished / loss).unlink()
    else:
        os.truncate(unfinished / "draft", 5000)
    assert finish(output, seed=1) == 40


@posix
def test_two_runs_cannot_write_one_output(output):
    def intrude(start, stop):
        if start == 0:
            with pytest.raises(OutputError, match="Another run is writing"):
                replace(RUNNER, restart=True).to_file(counting_job(LENGTHS), output)
            other = start_command("simulate", "-o", output, "--sessions", 1, "--trials", 1)
            assert "Another run is writing" in other.communicate()[1]

    RUNNER.to_file(counting_job(LENGTHS, intrude), output)
    assert_counted(output, LENGTHS)


def test_a_file_that_appears_during_the_run_is_left_alone(output):
    with pytest.raises(OutputError, match="left alone"):
        RUNNER.to_file(counting_job(LENGTHS, lambda *_: output.write_text("mine")), output)
    assert output.read_text() == "mine"
    output.unlink()
    assert finish(output) == 0


@posix
def test_a_kill_at_any_line_of_the_store_is_survived(output):
    """Covers the creation, the commits, the rename and the tidying after it."""

    def run_until_line(count):
        seen = set()

        def trace(frame, event, _):
            if frame.f_code.co_filename not in (store.__file__, journal.__file__):
                return None
            seen.add((frame.f_code.co_filename, frame.f_lineno))
            if len(seen) == count:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        sys.settrace(trace)
        RUNNER.to_file(counting_job(LENGTHS), output)

    finish(output)
    expected, redone = output.read_bytes(), set()
    for count in itertools.count(1):
        output.unlink()
        status = in_child(lambda count=count: run_until_line(count))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        placed = output.exists()
        assert not placed or output.read_bytes() == expected
        redone.add((placed, finish(output)))
        assert output.read_bytes() == expected
    assert {(False, 40), (False, 0), (True, 0)} <= redone


@posix
@pytest.mark.parametrize("limit", [0, 3000, 13_000, 100_000, 300_000])
@pytest.mark.parametrize("when", ["from the start", "midway"])
def test_a_run_continues_after_the_system_refused_to_write(output, limit, when):
    import resource

    def refuse_writes(start=10, stop=None):
        if start >= 10:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    def attempt():
        if when == "from the start":
            refuse_writes()
        with pytest.raises(OutputError, match="cannot be written"):
            RUNNER.to_file(counting_job(LENGTHS, refuse_writes), output)

    assert in_child(attempt) == 0
    assert not output.exists()
    redone = finish(output)
    assert redone < 40 or when == "from the start" or limit < 100_000


def test_nothing_is_recorded_after_a_failed_sync(output, monkeypatch):
    failed, sync = threading.Event(), os.fsync

    def fail_once(descriptor):
        if not failed.is_set():
            failed.set()
            raise OSError(errno.ENOSPC, "full")
        sync(descriptor)

    def before(start, stop):
        monkeypatch.setattr(os, "fsync", fail_once)
        if start:
            failed.wait(30)

    with pytest.raises(OutputError, match="No space left"):
        RUNNER.to_file(counting_job(LENGTHS, before), output)
    assert finish(output) == 40


@posix
@pytest.mark.parametrize("command", ["fit", "simulate"])
def test_commands_killed_at_random_end_with_the_undisturbed_file(tmp_path, output, command):
    if command == "fit":
        data = fastvb.simulate(sessions=2000, trials=100, output=tmp_path / "data.h5")
        words = ["fit", data, "--method", "meanfield", "--moment-draws", 64]
    else:
        words = ["simulate", "--sessions", 20_000, "--trials", 200]
    whole, draft = tmp_path / "whole.h5", tmp_path / "out.h5.partial" / "draft"
    assert run([*map(str, words), "-o", str(whole)]) == 0
    chance = random.Random(1)
    for number, stop in enumerate((signal.SIGKILL, signal.SIGINT, signal.SIGKILL)):
        process = start_command(*words, "-o", output, "--threads", 1)
        # The draft is sparse, so its blocks on the disk tell how far the run is.
        goal = (0.05 + 0.2 * (number + chance.random())) * whole.stat().st_size / 512
        wait_until(lambda goal=goal: draft.exists() and draft.stat().st_blocks > goal)
        time.sleep(chance.uniform(0, 0.02))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        assert not output.exists()
    assert "Continuing an interrupted run" in start_command(*words, "-o", output).communicate()[1]
    assert output.read_bytes() == whole.read_bytes()


def test_fresh_and_cached_kernels_give_the_same_bits(tmp_path):
    """Or a run that had to compile would differ from its own continuation."""
    script = (
        "import fastvb; fits = fastvb.fit([0, 1, 2, 2, 1, 2] * 30, method='meanfield');"
        "print(fits.arrays['probability/mean'].tobytes().hex())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert fresh == cached
