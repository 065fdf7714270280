"""Shared and pooled fits that are killed."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fastvb.cli.main import run
from tests.support.cohorts import cohort

# The command, killed once part of its results is committed. Small pieces leave work to resume.
KILLED = """
import os, signal, sys
from fastvb.batch import running
from fastvb.cli.main import run
from fastvb.io import store

def write(self, start, stop, arrays, write=store.FileStore.write):
    if start > 40:
        self.close()
        os.kill(os.getpid(), signal.SIGKILL)
    write(self, start, stop, arrays)

running.PIECE_BYTES, store.FileStore.write = 20_000, write
run(sys.argv[1:])
"""


pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def command_for(folder, option):
    """`fastvb fit`, up to the output's name."""
    data = cohort([0.2, 0.5] * 4, 15, 10, seed=31)  # every group lies on both sides of the kill
    columns = {name: np.repeat(values, 10) for name, values in data.labels.items()}
    columns |= {"choice": data.choices, "correct": np.repeat(data.correct, 10)}
    table = folder / "trials.csv"
    pd.DataFrame(columns).to_csv(table, index=False)
    words = ["fit", str(table), "--session", "subject,block", "--correct", "correct"]
    return [*words, "--choice", "choice", "--missing=-1", option, "subject", "-o"]


def kill_part_way(words, output, blas_threads, before=""):
    command = [sys.executable, "-c", before + KILLED, *words, output, "--threads", "1"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(blas_threads)}
    killed = subprocess.run(command, capture_output=True, check=False, env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert not output.exists()


@pytest.mark.parametrize(("option", "blas_threads"), [("--share", 1), ("--pool", 1), ("--pool", 2)])
def test_the_same_command_ends_with_the_undisturbed_file(tmp_path, capsys, option, blas_threads):
    words = command_for(tmp_path, option)
    whole, output = tmp_path / "whole.h5", tmp_path / "out.h5"
    assert run([*words, str(whole)]) == 0
    kill_part_way(words, output, blas_threads)
    assert run([*words, str(output)]) == 0
    assert "Continuing an interrupted run" in capsys.readouterr().err
    assert output.read_bytes() == whole.read_bytes()


def test_a_pooled_run_continues_on_a_machine_that_rounds_differently(tmp_path, capsys):
    words, output = command_for(tmp_path, "--pool"), tmp_path / "out.h5"
    nudge = "from fastvb.cohorts import population; population.SD_SCALE *= 1 + 1e-9"
    kill_part_way(words, output, 1, before=nudge)
    assert run([*words, str(output)]) == 0
    assert "Continuing an interrupted run" in capsys.readouterr().err
