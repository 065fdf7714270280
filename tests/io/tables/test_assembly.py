"""From a long table to sequences: order, labels, codings and probable mistakes."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastvb.data import MAX_TRIALS
from fastvb.io.tables import describe
from tests.support.tables import OPTIONS, read, refusal, run, sequences, trial_table

ROWS = st.lists(
    st.tuples(
        st.sampled_from([3, -70, 200, 10**12]),
        st.sampled_from(["b", "a"]),
        st.sampled_from([9, 1, 127, -128]),
        st.sampled_from(["x", "y", None]),
    ),
    min_size=1,
    max_size=60,
)


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(ROWS, st.randoms(use_true_random=False), st.sampled_from([None, 1, 10**14]))
def test_splitting_agrees_with_a_loop_over_the_rows(rows, random, trial_step):
    frame = pd.DataFrame(rows, columns=["subject", "day", "stimulus", "choice"])
    in_time = list(range(len(rows)))
    if trial_step:
        random.shuffle(in_time)
        frame["n"] = np.argsort(in_time) * trial_step
    expected, seen = {row[:3]: [] for row in rows}, Counter()
    for position in in_time:
        subject, day, stimulus, choice = rows[position]
        seen[subject, day] += 1
        expected[subject, day, stimulus].append((choice, position, seen[subject, day]))

    trial = "n" if trial_step else None
    data = read(frame, session="subject,day", stimulus="stimulus", choices="y,x", trial=trial)
    names = zip(*(data.labels[name] for name in ("subject", "day", "stimulus")), strict=True)
    assert list(names) == list(expected)
    assert sequences(data) == [[each[0] for each in found] for found in expected.values()]
    flat = [each for found in expected.values() for each in found]
    assert data.trial_labels["row"].tolist() == [each[1] for each in flat]
    assert data.trial_labels["session_trial"].tolist() == [each[2] for each in flat]
    assert f"{len(seen)} session" in describe(data)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([1, 0, None, 1], ("0", "1")),
        ([10.0, 2.0, np.nan, 10.0], ("2", "10")),
        (pd.array([2, 1, None, 2], "Int8"), ("1", "2")),
        ([1.5, 0.5, np.nan, 1.5], ("0.5", "1.5")),
        ([True, False, None, True], ("False", "True")),
        (["TRUE", "false", "NA", True], ("False", "True")),
        (["right", "left", " ", " Right "], ("left", "right")),
        ([2, "1.0", "", "02"], ("1", "2")),
        (pd.Categorical(["b", "a", None, "b"], ["z", "b", "a"]), ("a", "b")),
    ],
)
def test_codings(cells, labels):
    data = read(pd.DataFrame({"choice": cells}))
    assert (data.choice_labels, data.choices.tolist()) == (labels, [1, 0, -1, 1])
    assert data.choices.dtype == np.int8


@pytest.mark.parametrize(
    ("right", "wrong"), [(1, 0), (True, False), ("Correct", "error"), ("hit", "miss"), ("Y", "N")]
)
def test_chance_reads_scores(right, wrong):
    data = read(pd.DataFrame({"ok": [wrong, right, None, right]}), choice="ok", chance=0.25)
    assert (data.choices == data.correct[0]).tolist() == [False, True, False, True]
    perfect = read(pd.DataFrame({"ok": [right] * 3}), choice="ok", chance=0.25)
    assert len(perfect.choice_labels) == 2
    assert (perfect.choices == perfect.correct[0]).all()


def test_correct_is_a_column_or_a_label():
    frame = trial_table()
    data = read(frame, **OPTIONS)
    answers = frame.answer.to_numpy()[data.trial_labels["row"][data.offsets[:-1]]]
    assert [data.choice_labels[i] for i in data.correct] == list(answers)
    assert read(frame, **OPTIONS | {"correct": "Up"}).correct.tolist() == [2] * 8
    frame.loc[::3, "answer"] = None
    np.testing.assert_array_equal(read(frame, **OPTIONS).correct, data.correct)


def test_labels_and_carried_columns():
    frame = trial_table().assign(dose=lambda f: f.block * 0.5, side=lambda f: f.choice)
    frame.loc[3, "rt"] = np.nan
    before = frame.copy()
    data = read(frame, **OPTIONS, columns="rt,side")
    assert set(data.labels) == {"subject", "block", "stimulus", "session_index", "answer", "dose"}
    np.testing.assert_array_equal(data.labels["dose"], data.labels["block"] * 0.5)
    rows = data.trial_labels["row"]
    np.testing.assert_array_equal(data.trial_labels["rt"], frame.rt[rows])
    assert data.trial_labels["side"].tolist() == frame.side.fillna("")[rows].tolist()
    pd.testing.assert_frame_equal(frame, before)


def test_a_column_that_changes_late_is_not_a_label():
    frame = trial_table(1000).assign(rig=1)
    frame.loc[3999, "rig"] = 2
    assert "rig" not in read(frame, **OPTIONS).labels
    assert "'rig' changes within subject rat a, block 2" in refusal(frame, **OPTIONS, labels="rig")


def test_trials_may_be_counted_within_each_stimulus():
    frame = trial_table()
    expected = read(frame, **OPTIONS)
    frame["trial"] = frame.groupby(["subject", "block", "stimulus"]).cumcount()
    found = read(frame, **OPTIONS)
    for name in ("row", "session_trial"):
        np.testing.assert_array_equal(found.trial_labels[name], expected.trial_labels[name])


def test_case_can_matter():
    frame = pd.DataFrame({"stimulus": list("aAaA"), "choice": [0, 1, 0, 1]})
    assert "holds both 'a' and 'A'" in refusal(frame, stimulus="stimulus")
    assert len(read(frame, stimulus="stimulus", match_case=False)) == 1
    assert sequences(read(frame, stimulus="stimulus", match_case=True)) == [["0"] * 2, ["1"] * 2]


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (7, "choice", -1, "position 7: .*'-1'.*--missing=-1.*--choices=-1,left,right,up"),
        (7, "choice", "None", "position 7: .*--missing=None"),
        (7, "choice", "q", "position 7: .*stray key.*--missing=q.*--choices=left,q,right,up"),
        (7, "trial", 3, "positions 2, 7: trial 3 is repeated.*--session"),
        (7, "trial", 2.5, "position 7: .*'2.5'"),
        (7, "trial", None, "position 7: .*trial number"),
        (7, "block", None, "position 7: 'block' is blank"),
        (7, "stimulus", "", "position 7: 'stimulus' is blank"),
        (7, "rt", "slow", "position 7: 'rt' holds 'slow'"),
        (7, "choice", [1], r"position 7: 'choice' holds '\[1\]'"),
    ],
)
def test_mistakes_are_named(row, column, value, message):
    frame = trial_table(100).astype(object)
    frame.at[row, column] = value
    assert re.search(message, refusal(frame, **OPTIONS, columns="rt"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stimulus": "stimlus"}, "no column 'stimlus'. Did you mean 'stimulus'"),
        ({"correct": "anser"}, "Did you mean 'answer'"),
        ({"session": "subject"}, "trial 1 is repeated"),
        ({"choices": "left,right"}, "'up', which --choices does not list"),
        ({"choices": "left,right,up", "missing": "UP"}, "both --choices and --missing"),
        ({"correct": "block"}, "coded as the choices are"),
        ({"correct": None, "chance": 0.5}, "expects scores"),
        ({"choice": "rt"}, "limit is 64"),
        ({"correct": None, "missing": "left,up"}, "List every possible one"),
        ({"missing": "up"}, "'answer' is blank throughout"),
    ],
)
def test_wrong_options_are_named(options, message):
    assert message in refusal(trial_table(100), **OPTIONS | options)


def test_what_counts_as_a_stray_key():
    def table(common, others=(1, 2)):
        return pd.DataFrame({"choice": [9, *np.resize(others, common)]})

    assert read(table(199)).choice_labels == ("1", "2", "9")  # exactly 0.5%
    assert "stray key" in refusal(table(200))
    assert read(table(200), correct=9).choice_labels == ("1", "2", "9")
    assert read(table(200), choices="9,2,1,10").choice_labels == ("1", "2", "9", "10")
    assert read(table(200), missing=9.0).choices[0] == -1
    assert read(table(500, [1])).choice_labels == ("1", "9")


def test_minus_one_is_a_choice_where_it_is_correct():
    frame = pd.DataFrame({"session": [1, 1, 2], "side": [-1, -1, 1], "choice": [1, -1, 1]})
    assert read(frame, correct="side").correct.tolist() == [0, 1]


def test_a_sequence_past_the_limit_is_refused():
    assert "limit" in refusal(pd.DataFrame({"choice": np.arange(MAX_TRIALS + 1) % 2}))


def test_inputs_without_a_table_are_refused():
    assert "holds no trials" in refusal(pd.DataFrame(), wide=True)
    assert "not a Series" in run([trial_table(), trial_table().choice])[1]


def test_description():
    frame = trial_table()
    text, counts = describe(read(frame, **OPTIONS)), frame.choice.value_counts()
    assert "48 trials: 4 sessions, 8 sequences" in text
    assert f"left ({counts['left']}), right ({counts['right']}), up ({counts['up']})" in text
    assert "Missed: 7 " in text
    assert f"Correct: {(frame.choice == frame.answer).sum() / 41:.1%}" in text


def test_the_options_import_without_pandas():
    code = "import sys, fastvb.cli.table_options; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
