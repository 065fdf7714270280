import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastvb
from scripts.outside_data import shared_folder
from tests.support.richer import COUPLED, SIGNALS


def pytest_sessionstart(session):
    """Before workers start, compile each kernel once; each worker would compile them all."""
    is_worker = hasattr(session.config, "workerinput")
    if session.config.getoption("numprocesses", None) and not is_worker:
        subprocess.run([sys.executable, "-m", "fastvb", "compile", "--quiet"], check=True)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real data and reference results, which the repository does not hold."""
    folder = shared_folder()
    if folder is None:
        pytest.skip("needs the real data: set FASTVB_SHARED, or put shared/ beside the repository")
    return folder


@pytest.fixture(scope="session")
def signals():
    return fastvb.fit(fastvb.simulate(SIGNALS, trials=[30, 20]), SIGNALS, threads=1)


@pytest.fixture(scope="session")
def coupled():
    return fastvb.fit(fastvb.simulate(COUPLED, trials=[30, 20]), COUPLED, threads=1)


AWKWARD_CHOICES = ["$\\frac$", "<script>x</script>", "_c"]


@pytest.fixture(scope="session")
def awkward_table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"rat": np.repeat(["<b>$x^$", "b"], 40), "cue": random.choice(2, 80)})
    frame["best"] = np.array(AWKWARD_CHOICES)[frame["cue"]]
    knows = random.random(80) < np.tile(np.linspace(-0.5, 2, 40), 2)
    frame["choice"] = np.where(knows, frame["best"], random.choice([*AWKWARD_CHOICES, None], 80))
    frame.loc[(frame["rat"] == "b") & (frame["cue"] == 1), "choice"] = None
    return frame


@pytest.fixture(scope="session")
def awkward_fits(awkward_table):
    return fastvb.fit(awkward_table, session="rat", stimulus="cue", correct="best")
