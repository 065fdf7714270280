"""A small trial table, and ways to compare what was read from it."""

import argparse
import re
import shlex
import uuid
from dataclasses import fields

import h5py
import numpy as np
import pandas as pd
import pytest

from fastvb.cli.table_options import add_table_options
from fastvb.errors import DataError
from fastvb.io.inputs import open_input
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


def cells(values):
    values = list(values)
    array = np.empty(len(values), object)
    for i, value in enumerate(values):
        array[i] = value
    return array


def save_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        for name, value in datasets.items():
            file[name] = value
    return path


def save_matlab_73(path, variables):
    """As MATLAB does: a text header, reversed axes, and cells as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, each in value.items():
                put(node, key, each)
        elif isinstance(value, str):
            text = np.array([[ord(letter)] for letter in value], np.uint16)
            node, kind = group.create_dataset(name, data=text), "char"
        elif np.asarray(value).dtype == object:
            store = group.file.require_group("#refs#")
            grid = np.atleast_2d(value).T
            references = [[put(store, uuid.uuid4().hex, each).ref for each in row] for row in grid]
            node, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def parsed(line):
    """The table options in a command line."""
    parser = argparse.ArgumentParser()
    add_table_options(parser)
    parser.add_argument("--chance", type=float)
    given = vars(parser.parse_args(shlex.split(line)))
    assert set(given) == {field.name for field in fields(TableOptions)}
    return {name: value for name, value in given.items() if value is not None}


def run(inputs, line="", model=None):
    """The dataset that `fastvb fit` would fit, or None if it refuses, and all that it says."""
    said = []
    try:
        with open_input(inputs, parsed(line), None, said.append, model) as source:
            return source.dataset(), "\n".join(said)
    except DataError as error:
        return None, str(error)


def remedies(message):
    """The options that a message offers, in its order."""
    return re.findall(r"(?:[Gg]ive|; or) (--[^(;]*?)(?: \(|$)", message, re.MULTILINE)


def counts(dataset):
    """Sequences, trials, correct responses and misses."""
    correct = -2 if dataset.correct is None else np.repeat(dataset.correct, dataset.lengths)
    right = np.count_nonzero(dataset.choices == correct)
    return len(dataset), len(dataset.choices), right, np.count_nonzero(dataset.choices < 0)


def table(**columns):
    """A DataFrame from words separated by spaces, with _ for a blank."""
    split = {name: text.split() for name, text in columns.items()}
    return pd.DataFrame({k: [None if c == "_" else c for c in v] for k, v in split.items()})
