"""Each remedy that a message offers is followed, and must reach the right counts."""

import numpy as np
import pandas as pd
import pytest

from fastvb import Model, Signal
from tests.support.tables import counts, remedies, run, sequences, table

SCORES = "--choice s --chance 0.5"
LEARNER = "0 1 0 1 1 1 1 1 1 1 1 1 "

# A table, the options that are refused, and the counts after each remedy in turn:
# sequences, trials, correct responses and misses.
REFUSED = {
    "1 and 2": (table(s="1 2 1 2 2 2"), SCORES, [(1, 6, 4, 0), (1, 6, 2, 0)]),
    "2 and 1": (table(s="2 1 2 1 1 1"), SCORES, [(1, 6, 4, 0), (1, 6, 2, 0)]),
    "1 and 2 with a miss": (table(s="1 2 9 2 99 2 1"), SCORES, [(1, 7, 3, 2), (1, 7, 2, 2)]),
    "0 among signed scores": (table(s="-1 -1 0 1 1 1"), SCORES, [(1, 6, 3, 1), (1, 6, 3, 2)]),
    "-1 among 0/1 scores": (table(s="0 0 -1 1 1 1"), SCORES, [(1, 6, 3, 1), (1, 6, 3, 2)]),
    "2 among 0/1 scores": (
        table(s="0 0 2 1 1 1"),
        SCORES,
        [(1, 6, 3, 1), (1, 6, 3, 2), (1, 6, 1, 2)],
    ),
    "a word among scores": (table(s="1 timeout 1"), SCORES, [(1, 3, 2, 1)]),
    "a third code beside scores of 1 and 2": (
        table(s="1 2 9 1 1 2"),
        f"{SCORES} --correct 1",
        [(1, 6, 3, 1), (1, 6, 3, 2), (1, 6, 3, 0)],
    ),
    "0 beside keys that are each sometimes correct": (
        table(choice="1 2 0 1 " * 3, best="1 2 " * 6),
        "--correct best",
        [(1, 12, 6, 3), (1, 12, 6, 0)],
    ),
    "keys saved as lists": (
        table(choice="['f'] ['j'] [] ['f']", best="f j f j"),
        "--correct best",
        [(1, 4, 2, 1), (1, 4, 2, 0)],
    ),
    "null where there are blanks": (
        table(key="f _ j", s="1 0 0"),
        f"{SCORES} --missing key=null",
        [(1, 3, 1, 1)],
    ),
    "a blank where there is None": (
        table(key="f None j", s="1 0 0"),
        f"{SCORES} --missing key=",
        [(1, 3, 1, 1)],
    ),
    "a task in two of PsychoPy's loops": (
        table(
            **{"early.thisN": "_ 0 1 _ _ _", "late.thisN": "_ _ _ _ 0 1"},
            side="_ f j _ f j",
            choice="_ f _ _ f f",
            participant="p " * 6,
        ),
        "--correct side",
        [(1, 4, 2, 1), (1, 6, 2, 3)],
    ),
    "other words": (table(s="bad good good"), SCORES, [(1, 3, 2, 0), (1, 3, 1, 0)]),
    "a wheel": (
        table(choice="-1 1 0 -1 1 1"),
        "--correct 1",
        [(1, 6, 3, 1), (1, 6, 3, 2), (1, 6, 3, 0)],
    ),
    "a wheel with its answers": (
        table(choice="-1 1 0 -1", side="-1 -1 -1 -1"),
        "--correct side",
        [(1, 4, 2, 1), (1, 4, 2, 0)],
    ),
    "-1 beside two keys": (table(choice="1 2 -1"), "--correct 1", [(1, 3, 1, 1), (1, 3, 1, 0)]),
    "a second code": (
        table(choice="a b -1 None"),
        "--correct a --missing=-1",
        [(1, 4, 1, 2), (1, 4, 1, 1)],
    ),
    "a stray key": (
        table(choice="f j " * 150 + "q"),
        "--correct f",
        [(1, 301, 150, 1), (1, 301, 150, 0)],
    ),
    "keys for sides": (
        table(choice="j j f f j", side="left right left left right"),
        "--correct side --stimulus side",
        [(2, 5, 4, 0), (2, 5, 1, 0)],
    ),
    "answers counted from 1": (
        table(choice="0 1 2 2", best="1 2 3 1"),
        "--correct best",
        [(1, 4, 3, 0)],
    ),
    "subjects that share session numbers": (
        table(subject="a a b b", session="1 1 1 1", choice="0 1 1 1"),
        "--correct 1",
        [(2, 4, 3, 0), (1, 4, 3, 0)],
    ),
    "subjects in turn": (
        table(subjID="1 2 1 2", choice="0 1 1 1"),
        "--correct 1",
        [(2, 4, 3, 0), (1, 4, 3, 0)],
    ),
    "a subject called NA": (
        table(rat="NA NA JB JB JB", choice="0 1 NA 0 1"),
        "--session rat --correct 1",
        [(2, 5, 2, 1), (1, 3, 1, 1)],
    ),
    "subjects that differ in case": (
        table(rat="ab ab AB AB", choice="0 1 1 1"),
        "--session rat --correct 1",
        [(2, 4, 3, 0), (1, 4, 3, 0)],
    ),
    "a short session that differs in case": (
        table(rat="ab " * 48 + "AB " * 12, choice=LEARNER * 5),
        "--session rat --correct 1",
        [(2, 60, 50, 0), (1, 60, 50, 0)],
    ),
    "leaving out a subject that differs in case": (
        table(rat="ab ab AB AB c", choice="0 1 1 0 1"),
        "--session rat --correct 1 --choices 0,1 --where rat!=ab",
        [(2, 3, 2, 0), (1, 1, 1, 0)],
    ),
    "rows for other events": (
        table(
            event="intro " + "sound answer " * 12,
            s="0 " + "".join(f"0 {s} " for s in LEARNER.split()),
        ),
        SCORES,
        [(1, 12, 10, 0), (1, 25, 10, 0)],
    ),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_each_remedy_reaches_the_right_counts(kind, tmp_path):
    frame, line, expected = REFUSED[kind]
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    data, message = run(path, line)
    assert data is None
    assert [counts(run(path, f"{line} {each}")[0]) for each in remedies(message)] == expected


@pytest.mark.parametrize(
    ("heading", "others"), [("Tier", {}), ("run_id", {}), ("cohort", {"subject": 1})]
)
def test_subjects_under_an_unknown_heading_are_noted(heading, others):
    frame = table(**{heading: "x " * 12 + "y " * 12}, choice=LEARNER * 2).assign(**others)
    (remedy,) = remedies(run(frame, "--correct 1")[1])
    data, said = run(frame, f"--correct 1 {remedy}")
    assert counts(data) == (2, 24, 20, 0)
    assert "Note" not in said


def test_absent_trial_numbers_can_become_misses():
    frame = table(rat="a a a b b", trial="1 2 5 7 9", choice="0 1 1 0 1", rt="1 2 3 4 5")
    line = "--session rat --columns rt"
    data, said = run(frame, line)
    assert "3 numbers are absent" in said
    assert counts(data)[1:] == (5, 0, 0)
    data, _ = run(frame, f"{line} {remedies(said)[0]}")
    assert sequences(data) == [["0", "1", None, None, "1"], ["0", None, "1"]]
    assert data.trial_labels["trial"].tolist() == [1, 2, 3, 4, 5, 7, 8, 9]
    assert data.trial_labels["session_trial"].tolist() == [1, 2, 3, 4, 5, 1, 2, 3]
    assert data.trial_labels["row"].tolist() == [0, 1, -1, -1, 2, 3, -1, 4]
    assert np.isnan(data.trial_labels["rt"]).tolist() == (data.choices < 0).tolist()


def test_a_new_day_is_no_gap():
    frame = table(day="1 1 2 2", trial="1 2 1 3", choice="0 1 0 1")
    assert sequences(run(frame, "--day day --fill-gaps")[0]) == [["0", "1", "0", None, "1"]]


def test_gaps_that_cannot_be_filled_are_not_offered():
    frame = table(cue="a b a", trial="1 2 5", choice="0 1 1")
    said = run(frame, "--stimulus cue")[1]
    assert "2 numbers are absent" in said
    assert not remedies(said)
    assert "which one" in run(frame, "--stimulus cue --fill-gaps")[1]
    assert "the limit" in run(table(trial="1 1000000000000", choice="0 1"), "--fill-gaps")[1]


def test_a_code_in_a_signal_is_named_with_its_line(tmp_path):
    frame = pd.DataFrame({"choice": [0, 1, 1, 0, 1], "rt": [0.4, 999, 0.5, -1, 0.6]})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    model = Model(signals=[Signal("rt", "lognormal")])
    message = run(path, model=model)[1]
    assert "a.csv, line 5: 'rt' holds -1" in message
    assert remedies(message) == ["--missing rt=-1,rt=999", "--missing rt=-1"]
    found = [run(path, each, model)[0] for each in remedies(message)]
    assert [np.isnan(each.trial_labels["rt"]).sum() for each in found] == [2, 1]
    assert [counts(each)[3] for each in found] == [0, 0]
