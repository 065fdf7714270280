"""A small trial table, and ways to compare what was read from it."""

import numpy as np
import pandas as pd
import pytest

from fastvb.errors import DataError
from fastvb.io.tables import TableOptions, read_tables

OPTIONS = {"session": "subject,block", "stimulus": "stimulus", "correct": "answer"}
KEYS = np.array(["left", "right", "up"], object)


def read(inputs, **options):
    return read_tables(inputs, TableOptions(**options))


def refusal(inputs, **options):
    with pytest.raises(DataError) as caught:
        read(inputs, **options)
    return str(caught.value)


def trial_table(trials=12):
    """Two subjects, two blocks each, two interleaved stimuli, and every seventh trial missed."""
    random = np.random.default_rng(0)
    session, trial = np.divmod(np.arange(4 * trials), trials)
    stimulus = random.integers(2, size=len(trial))
    choice = random.choice(KEYS, len(trial))
    choice[5::7] = None
    return pd.DataFrame(
        {
            "subject": np.array(["rat b", "rat a"])[session // 2],
            "block": session % 2 + 1,
            "trial": trial + 1,
            "stimulus": stimulus + 1,
            "answer": KEYS[(session + stimulus) % 3],
            "choice": choice,
            "rt": random.integers(201, 999, len(trial)) / 1000,
        }
    )


def sequences(dataset):
    """Each sequence as a list of labels, with None for a miss."""
    labels = np.array([*dataset.choice_labels, None], object)
    return [part.tolist() for part in np.split(labels[dataset.choices], dataset.offsets[1:-1])]


def assert_same(found, expected, trial_labels=("row", "session_trial", "trial", "rt")):
    assert found.choice_labels == expected.choice_labels
    assert sequences(found) == sequences(expected)
    np.testing.assert_array_equal(found.correct, expected.correct)
    for name, values in expected.labels.items():
        np.testing.assert_array_equal(found.labels[name], values, name)
    for name in trial_labels:
        np.testing.assert_array_equal(found.trial_labels[name], expected.trial_labels[name], name)
