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


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("option", ["--share", "--pool"])
def test_the_same_command_ends_with_the_undisturbed_file(tmp_path, capsys, option):
    data = cohort([0.2, 0.5] * 4, 15, 10, seed=31)  # every group lies on both sides of the kill
    columns = {name: np.repeat(values, 10) for name, values in data.labels.items()}
    columns |= {"choice": data.choices, "correct": np.repeat(data.correct, 10)}
    pd.DataFrame(columns).to_csv(table := tmp_path / "trials.csv", index=False)
    words = ["fit", str(table), "--session", "subject,block", "--correct", "correct"]
    words += ["--choice", "choice", "--missing=-1", option, "subject", "-o"]
    whole, output = tmp_path / "whole.h5", tmp_path / "out.h5"
    assert run([*words, str(whole)]) == 0
    command = [sys.executable, "-c", KILLED, *words, output, "--threads", "1"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == -signal.SIGKILL
    assert not output.exists()
    assert run([*words, str(output)]) == 0
    assert "Continuing an interrupted run" in capsys.readouterr().err
    assert output.read_bytes() == whole.read_bytes()
