import subprocess
import sys
from pathlib import Path

import pytest

from scripts.outside_data import shared_folder

# Two lists of fits that take about as long to compile.
WARM_UPS = (
    "fit([0, 1]); fit([0, 1], Model(choices=12)); fit([0, 1], method='em')",
    "fit([0, 1], method='meanfield'); fit([0, 1], Model(states='per_choice')); simulate(trials=2)",
)


def pytest_sessionstart(session):
    """Before workers start, compile each kernel once; each worker would compile them all."""
    is_worker = hasattr(session.config, "workerinput")
    if session.config.getoption("numprocesses", None) and not is_worker:
        commands = ([sys.executable, "-c", f"from fastvb import *; {each}"] for each in WARM_UPS)
        for process in list(map(subprocess.Popen, commands)):
            process.wait()


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real data and reference results, which the repository does not hold."""
    folder = shared_folder()
    if folder is None:
        pytest.skip("needs the real data: set FASTVB_SHARED, or put shared/ beside the repository")
    return folder
