import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastvb
from fastvb import DataError, Dataset, Model, ModelError
from fastvb.io.arrays import read_arrays
from tests.support.batch import QUICK, assert_same_arrays

ROWS = [[0, 1, -1, 2], [2, 2, 0, 1]]
HOLED = np.where(np.array(ROWS) < 0, np.nan, ROWS)


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        np.array(ROWS, np.int16),
        np.asfortranarray(ROWS),
        HOLED,
        np.ma.masked_array([[0, 1, 9, 2], ROWS[1]], np.isnan(HOLED)),
        [[0, 1, None, 2], ROWS[1]],
        tuple(map(pd.Series, HOLED)),
    ],
)
def test_every_form_of_array_reads_the_same(data):
    dataset = read_arrays(data)
    assert dataset.choices.tolist() == ROWS[0] + ROWS[1]
    assert dataset.offsets.tolist() == [0, 4, 8]
    assert dataset.choice_labels == ("0", "1", "2")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(-1, 63), min_size=1, max_size=9), min_size=1), st.data())
def test_a_bad_value_is_named_wherever_it_is(rows, draw):
    dataset = read_arrays(rows)
    assert [part.tolist() for part in np.split(dataset.choices, dataset.offsets[1:-1])] == rows
    row = draw.draw(st.integers(0, len(rows) - 1))
    trial = draw.draw(st.integers(0, len(rows[row]) - 1))
    rows[row][trial] = draw.draw(st.sampled_from([-2, 64, 255, 256, 0.5, -0.5, np.inf, 2**40]))
    with pytest.raises(DataError, match=f"sequence {row}, trial {trial} "):
        read_arrays(rows)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "0 trials"),
        ([[0, 1], []], "sequence 1 has 0 trials"),
        (np.zeros((0, 5)), "0 sequences"),
        (np.zeros((2, 2, 2)), "shape"),
        (["left", "right"], "left does not exist"),
        (np.array(["left", "right"]), "give a table"),
        (None, "shape"),
        ({"a": 1}, "only numbers"),
        (np.zeros(1_000_001, np.int8), "1 to 1,000,000"),
        (Dataset(np.array([0, 2]), np.array([0, 2]), ("a", "b")), "trial 1"),
        (Dataset(np.array([0, 1]), np.array([0, 3]), ("a", "b")), "Dataset.offsets"),
        (Dataset(np.array([0]), np.array([0, 1]), ("a", "b"), labels={"x": [1, 2]}), "'x'"),
    ],
)
def test_unusable_arrays_are_refused(data, message):
    with pytest.raises(DataError, match=message):
        fastvb.fit(data, **QUICK)


def test_the_model_or_the_whole_dataset_sets_the_number_of_choices():
    assert fastvb.fit([[0, 0], [3, 1]], **QUICK)[0].probability.mean.shape == (2, 4)
    assert fastvb.fit([0, 0, 0], **QUICK)[0].probability.mean.shape == (3, 2)
    assert fastvb.fit([0, 1], Model(choices=5), **QUICK).choice_labels == tuple("01234")
    assert fastvb.fit([0, 1], correct=2, **QUICK).model.choices == 3
    with pytest.raises(DataError, match=r"sequence 1, trial 0 .* is 3.* 0 to 2"):
        fastvb.fit([[0, 0], [3, 1]], Model(choices=3), **QUICK)
    with pytest.raises(DataError, match=r"correct: sequence 0 .* is 3"):
        fastvb.fit([0, 1], Model(choices=3), correct=3, **QUICK)


def test_named_choices_are_never_renumbered_to_suit_a_model():
    data = Dataset(np.array([0, 1]), np.array([0, 2]), ("left", "right"))
    with pytest.raises(DataError, match="left, right, but the model has 3"):
        fastvb.fit(data, Model(choices=3), **QUICK)


def test_correct_is_one_for_all_or_one_a_sequence():
    for_all = fastvb.fit(ROWS, correct=2, **QUICK)
    assert_same_arrays(for_all, fastvb.fit(ROWS, correct=[2, 2], **QUICK))
    assert "learning_trial" in for_all.arrays
    with pytest.raises(DataError, match="3 values for 2 sequences"):
        fastvb.fit(ROWS, correct=[0, 1, 2], **QUICK)


def test_the_callers_array_is_neither_changed_nor_kept():
    for data in (np.array(ROWS, np.int8), HOLED.copy()):
        before = data.copy()
        fits = fastvb.fit(data, **QUICK)
        np.testing.assert_array_equal(data, before)
        data[:] = 0
        assert fits[1].choices.tolist() == ROWS[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metod": "em"}, "Did you mean 'method'"),
        ({"threads": 0}, "threads is 0"),
        ({"executor": "tcp://somewhere"}, "Executor"),
        ({"model": 3}, "fastvb.Model"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ModelError, match=message):
        fastvb.fit(ROWS, **options)


def test_a_data_frame_goes_to_the_table_reader(capsys):
    frame = pd.DataFrame({"rat": list("aaabbb"), "side": list("LRRRLR")})
    fits = fastvb.fit(frame, method="meanfield", session="rat", choice="side")
    assert [each.labels.rat for each in fits] == ["a", "b"]
    assert fits[1].choices.tolist() == [1, 0, 1]
    assert "L (2), R (4)" in capsys.readouterr().err
    with pytest.raises(DataError, match="session describes a table"):
        fastvb.fit(ROWS, session="rat")
