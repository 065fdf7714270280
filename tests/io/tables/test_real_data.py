"""The commands in docs/inputs.md, on the files that they are for."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import counts, parsed, read, refusal

MANUAL = (Path(__file__).parents[3] / "docs/inputs.md").read_text("utf-8").replace("\\\n", " ")
# Sequences, trials and misses, from the data's own descriptions or counted with pandas.
COUNTS = {
    "association_3choice.csv": (5178, 53573, 484),
    "association_stray_key.csv": (63, 756, 10),
    "association_matrix.mat": (2880, 30403, 458),
    "macaque_binary_rt.mat": (1, 61, 22),
    "rat_20000_trials.csv": (1, 20000, 0),
    "mouse_foraging.nwb": (1, 470, 44),
    "smith_matlab_answers.h5": (4, 7200, 0),
}


def documented_options(name):
    return parsed(re.search(rf"^fastvb fit {name} -o fits.h5(.*)", MANUAL, re.MULTILINE)[1])


@pytest.mark.parametrize("name", COUNTS)
def test_every_file_loads_as_documented(shared, name):
    data = read(shared / "data" / name, **documented_options(name))
    assert (len(data), len(data.choices), np.sum(data.choices < 0)) == COUNTS[name]


def test_accuracy_by_showing_is_as_published(shared):
    path = shared / "data/association_3choice.csv"
    data = read(path, **documented_options(path.name))
    for size, published in ((2, (0.35, 0.94, 0.98)), (6, (0.38, 0.59, 0.89))):
        chosen = data.labels["set_size"] == size
        for showing, accuracy in zip((0, 2, 8), published, strict=True):
            made = data.choices[data.offsets[:-1][chosen] + showing]
            right = (made == data.correct[chosen])[made >= 0]
            assert right.mean() == pytest.approx(accuracy, abs=0.01)
    rows = pd.read_csv(path).iloc[data.trial_labels["row"]]
    np.testing.assert_array_equal(np.maximum(rows.choice, 0) - 1, data.choices)
    np.testing.assert_array_equal(rows.trial, data.trial_labels["session_trial"])


def test_the_stray_key_is_named(shared):
    path = shared / "data/association_stray_key.csv"
    message = refusal(path, **documented_options(path.name) | {"missing": -1})
    assert re.search("lines 9, 10: .*stray key.*--missing=-1,4.*--choices=1,2,3,4", message)


def test_an_answer_that_varies_gives_the_lab_s_own_scores(shared):
    path = shared / "data/rat_20000_trials.csv"
    data = read(path, session="day", correct="answer")
    assert counts(data) == (80, 20000, pd.read_csv(path).correct.sum(), 0)
