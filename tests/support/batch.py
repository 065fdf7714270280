"""What the tests of files and runs share."""

import subprocess
import sys
import time
from functools import partial

import h5py
import numpy as np

from fastvb.batch.running import Job
from fastvb.fields import Field
from fastvb.io.checks import offsets_of
from fastvb.io.layout import Layout
from fastvb.io.source import Source

QUICK = {"method": "meanfield", "progress": False}


def write_h5(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def assert_same_arrays(one, other):
    assert set(one.arrays) == set(other.arrays)
    for name in one.arrays:
        np.testing.assert_array_equal(one.arrays[name][:], other.arrays[name][:], err_msg=name)


def counting_job(lengths, before=lambda start, stop: None, **attributes):
    """A job whose answer is known: each sequence's and each trial's number, from 1."""
    offsets = offsets_of(np.asarray(lengths), "lengths")
    fields = {"number": Field("sequence"), "place/trial": Field("trial", ("choice",), np.int64)}

    def task(start, stop):
        before(start, stop)
        return partial(_count, start, stop, offsets[start], offsets[stop])

    return Job(Layout("count", Source(offsets, ("a", "b"), {}), fields, attributes), task)


def _count(start, stop, first, last):
    trials = np.arange(first, last) + 1
    return {"number": np.arange(start, stop) + 1, "place/trial": np.stack([trials, -trials], 1)}


def assert_counted(path, lengths):
    with h5py.File(path) as file:
        for name, values in _count(0, len(lengths), 0, sum(lengths)).items():
            np.testing.assert_array_equal(file[name][()], values)


def start_command(*words):
    command = [sys.executable, "-m", "fastvb", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.005)
