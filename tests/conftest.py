import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real data and reference results, which the repository does not hold."""
    folder = os.environ.get("FASTVB_SHARED")
    if folder:
        return Path(folder)
    reason = "FASTVB_SHARED is not set"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
