"""Fits that several kinds of answer are asked of."""

import numpy as np
import pandas as pd
import pytest

import fastvb
from tests.support.exact_paths import (
    CHOICES,
    FIXED,
    grid_paths,
)


@pytest.fixture(scope="module")
def exact():
    return grid_paths(CHOICES)


@pytest.fixture(scope="module")
def fixed():
    return fastvb.fit(CHOICES, FIXED, correct=0, effort=8)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"rat": np.repeat(["=a", "b"], 20), "trial": np.tile(np.arange(20), 2) + 5}
    )
    frame["tone"] = random.choice([2.0, 8.5], 40)
    frame["best"] = np.where(frame["tone"] > 5, "left", "right")
    frame["choice"] = random.choice(["left", "right", None], 40, p=[0.45, 0.45, 0.1])
    frame = frame.sample(frac=1, random_state=1)
    return frame, fastvb.fit(frame, session="rat", stimulus="tone", correct="best")
