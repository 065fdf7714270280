"""Choosing rows, and the manual's recipe for each program's export."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import counts, read, refusal, remedies, run, sequences, table

MANUAL = (Path(__file__).parents[3] / "docs/inputs.md").read_text("utf-8").replace("\\\n", " ")
SCORES = [0, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0]  # the last is a timeout
SIDES = ["f", "j"] * 6
KEYS = [side if score else "fj"[side == "f"] for side, score in zip(SIDES, SCORES, strict=True)]
KEYS[-1] = None
ROWS = table(id="7 07 7.0 8 _", kind="A b a,b NA c", flag="TRUE FALSE _ TRUE _", choice="0 1 0 1 1")


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("id=7", [0]),
        ("id = 07", [1]),
        ("id=8.0", [3]),
        ("id!=8", [0, 1, 2, 4]),
        ("ID", [0, 1, 2, 3]),
        ("kind", [0, 1, 2, 4]),
        ("flag=", [2, 4]),
        ("flag=1", [0, 3]),
        ("kind=a,c", [0, 4]),
        ("kind=a,b", [2]),
        ("kind==NA", [3]),
        (["id", "flag!=true"], [1, 2]),
        ({"kind": ["a", "c"], "choice": 1}, [4]),
    ],
)
def test_where_keeps_rows_and_their_positions(where, rows):
    data = read(ROWS, where=where, choices="0,1", columns="ID" if where == "ID" else "id")
    assert data.trial_labels["row"].tolist() == rows


def test_where_tells_of_a_value_that_it_nearly_took():
    data, said = run(
        table(phase="main ｍａｉｎ main. warmup", choice="0 1 1 0"), "--where phase=main"
    )
    assert sequences(data) == [["0", "1"]]
    assert "does not take 'main.'" in said


def test_where_tells_of_a_value_that_no_input_holds():
    frames = [table(dose="0.50 1", choice="0 1"), table(dose="2 1", choice="0 1")]
    assert "found no '0.5' in 'dose'" in run(frames, "--where dose!=0.5")[1]
    assert "found no '3' in 'dose'" in run(frames, "--where dose=1,2,3 --choices 0,1")[1]
    assert "found no" not in run(frames, "--where dose!=0.50,2 --choices 0,1")[1]


def test_where_names_what_it_cannot_find():
    assert "'kind' holds 'A', 'b'" in refusal(ROWS, where="kind=z")
    assert "Did you mean 'kind'" in refusal(ROWS, where="knd")


def test_where_comes_before_every_check(tmp_path):
    text = "rat,trial,choice,ok\n,start,#REF!,\na,1,0,y\na,1,99,\n\na,2,1,y\nb,3,-1,\n"
    (path := tmp_path / "a.csv").write_text(text)
    assert sequences(read(path, where="ok")) == [["0", "1"]]
    assert "a.csv, line 7: " in refusal(path, where=["rat", "choice!=99"], session="rat")
    path.write_text("rat,t1,t2\nada,0,1\nTotal,1,2\n")
    assert sequences(read(path, wide=True, where="rat!=Total")) == [["0", "1"]]


@pytest.mark.parametrize(
    "text",
    [
        "n,rat,choice\n0,a,0\n1,a,1\nEND OF FILE,,\n",
        "n,rat,choice\n0,a,0\n1,a,1\nExported by Bo\n\n",
        "rat,choice\n1,0\n1,1\n\n2 trials in all\nSaved at noon\n",
        "rat,choice\na,0\na,1\nExported on Monday\n",
        "rat,choice\na,0\n# fed here\na,1\nEND OF FILE\n",
    ],
)
def test_a_remark_is_not_a_trial(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    data, said = run(path, "--session rat")
    assert sequences(data) == [["0", "1"]]
    assert "a remark" in said


def test_a_last_miss_is_not_a_remark(tmp_path):
    (path := tmp_path / "a.csv").write_text("rat,choice\n1,0\n1,1\nx,\n")
    assert sequences(read(path, session="rat")) == [["0", "1"], [None]]


def psychopy(folder):
    practice = [{"practice.thisN": n, "corrAns": "f", "key_resp.keys": "j"} for n in range(4)]
    main = [
        {"blocks.thisN": 0, "trials.thisN": n, "corrAns": side, "key_resp.keys": key or "None"}
        for n, (side, key) in enumerate(zip(SIDES, KEYS, strict=True))
    ]
    frame = pd.DataFrame([{}, *practice, {}, *main, {"blocks.thisN": 0}]).assign(participant="p1")
    frame.assign(**{"": None}).to_csv(folder / "p1.csv", index=False, encoding="utf-8-sig")
    return folder / "p1.csv"


def jspsych(folder):
    rows = [{"trial_type": "instructions"}]
    for side, key in zip(SIDES, KEYS, strict=True):
        screen = {"trial_type": "html-keyboard-response", "stimulus": "<p>+</p>" * 9}
        rows.append(screen | {"task": "fixation", "response": "null"})
        rows.append(screen | {"task": "response", "response": key or "null", "answer": side})
    pd.DataFrame(rows).assign(subject="s1").to_csv(folder / "s1.csv", index=False)
    return folder / "s1.csv"


def gorilla(folder):
    rows = [("BEGIN TASK", None, None, 0, None), (1, "instructions", "continue_button", 0, None)]
    for display, keys, scores in (("practice", "ff", [0, 1]), ("trial", KEYS, SCORES)):
        for number, (key, score) in enumerate(zip(keys, scores, strict=True)):
            rows.append((number, display, "fixation", 0, None))
            rows.append((number, display, "response_keyboard", score, None if key else 1))
    frame = pd.DataFrame(
        rows, columns=["Trial Number", "display", "Zone Type", "Correct", "Timed Out"]
    )
    frame.insert(0, "Participant Private ID", 4711)
    text = frame.rename_axis("Event Index").to_csv() + "END OF FILE\n"
    (folder / "task.csv").write_text(text)
    return folder / "task.csv"


def eprime(folder):
    frame = pd.DataFrame({"Probe.RESP": ["f"] * 4 + KEYS, "Probe.ACC": [0, 0, 1, 0, *SCORES]})
    frame = frame.assign(Subject=1, Session=1, Procedure=["PracProc"] * 4 + ["TrialProc"] * 12)
    text = "C:\\study\\all.emrg3\n" + frame.to_csv(sep="\t", index=False)
    (folder / "export.txt").write_text(text, "utf-16")
    return folder / "export.txt"


def bids(folder):
    frame = pd.DataFrame({"trial_type": ["choice", "feedback"] * 12, "accuracy": np.nan})
    frame.loc[:20:2, "accuracy"] = SCORES[:-1]
    path = folder / "sub-01_task-learn_run-1_events.tsv"
    frame.rename_axis("onset").to_csv(path, sep="\t", na_rep="n/a")
    return path


def ibl(folder):
    choice = [{"f": 1, "j": -1, None: 0}[key] for key in KEYS]
    frame = pd.DataFrame({"choice": choice, "feedbackType": 2.0 * np.array(SCORES) - 1})
    frame.to_parquet(folder / "_ibl_trials.table.pqt")
    return folder / "_ibl_trials.table.pqt"


def recipe(program):
    found = re.search(rf"^### {program}\n.*?-o fits.h5([^\n]*)", MANUAL, re.MULTILINE | re.DOTALL)
    return found[1]


EXPORTS = {"PsychoPy": psychopy, "jsPsych": jspsych, "Gorilla": gorilla, "E-Prime": eprime}
EXPORTS |= {"BIDS": bids, "IBL": ibl}


@pytest.mark.parametrize("program", EXPORTS)
def test_the_recipe_reads_the_trials(program, tmp_path):
    assert counts(run(EXPORTS[program](tmp_path), recipe(program))[0]) == (1, 12, 9, 1)


@pytest.mark.parametrize("program", list(EXPORTS)[:-1])
def test_without_where_the_refusal_finds_the_trials(program, tmp_path):
    path = EXPORTS[program](tmp_path)
    line = re.sub(r"--where ('[^']*'|\S+)", "", recipe(program))
    data, message = run(path, line)
    assert data is None
    assert counts(run(path, f"{line} {remedies(message)[0]}")[0]) == (1, 12, 9, 1)


@pytest.mark.parametrize(
    ("columns", "line"),
    [
        ({"outcome": "hit error miss " * 8, "choice": "l r _ r l _ " * 4}, ""),
        ({"event": "hit error " * 12, "choice": "1 0 " * 12}, "--chance 0.5"),
        ({"key": "l r " * 12, "choice": "1 0 " * 12}, "--chance 0.5"),
        (
            {"block": "1 1 2 2", "phase": "practice practice test test", "choice": "0 1 0 1"},
            "--session block",
        ),
    ],
)
def test_a_table_of_trials_is_not_refused(columns, line):
    frame = table(**columns)
    assert len(run(frame, line)[0].choices) == len(frame)
