"""Names are text, in columns and in file names."""

import pandas as pd
import pytest

from fastvb import Days, Model, Stimuli
from tests.support.tables import read, refusal, remedies, run, table

ALIKE = ["1.1", "1.10", "7", "07", "7.0", "1E2", "10E1", "100", "x2", "x²", "Maße", "Masse"]
ALIKE += ["12345678901234567", "12345678901234568"]


@pytest.mark.parametrize("start", range(len(ALIKE) - 1))
def test_two_names_never_merge(start, tmp_path):
    pair = ALIKE[start : start + 2]
    frame = pd.DataFrame({"session": pair, "cage": pair, "choice": [0, 1]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in (read(frame), read(tmp_path / "a.csv")):
        assert len(set(data.labels["session"])) == len(set(data.labels["cage"])) == 2


@pytest.mark.parametrize("late", ["7", "x", "0070000", "007000000000000000000001", "é" * 40])
def test_a_late_name_neither_splits_nor_joins_an_early_one(late, tmp_path):
    lines = ["007,0\n8,1\n" * 150_000, f"{late},0\n{late}1,0\n", "007,1\n" * 200]
    (path := tmp_path / "a.csv").write_text("session,choice\n" + "".join(lines), "utf-8")
    assert read(path).labels["session"].tolist() == ["007", "8", late, f"{late}1"]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("3 -1", [3, -1]),
        ("1.0 2.00", [1, 2]),
        ("0 0.5", [0.0, 0.5]),
        ("5E-01 1.5E+00", [0.5, 1.5]),
        ("1.000e+00 2.000e+00", [1, 2]),
        ("01 02", ["01", "02"]),
        ("1.10 1.20", ["1.10", "1.20"]),
    ],
)
def test_labels_are_numbers_only_if_nothing_is_lost(cells, labels):
    found = read(table(session=cells, choice="0 1")).labels["session"].tolist()
    assert (found, type(found[0])) == (labels, type(labels[0]))


def test_one_subject_is_one_across_files_of_any_format(tmp_path):
    (tmp_path / "a.csv").write_text("rat,day,choice\n1.0,1,0\n")
    (tmp_path / "b.csv").write_text("rat,day,choice\n1,2,1\n")
    pd.DataFrame({"rat": [1], "day": [3], "choice": [1]}).to_parquet(tmp_path / "c.parquet")
    data = read(sorted(tmp_path.iterdir()), session="rat", day="day")
    assert (data.labels["rat"].tolist(), data.choices.tolist()) == ([1], [0, 1, 1])


def test_names_that_differ_in_case_are_not_merged_silently():
    frame = table(session="aB aB Ab", choice="0 1 1")
    assert "read 'Ab' as 'aB'. --match-case" in run(frame)[1]
    assert len(run(frame, "--match-case")[0]) == 2


@pytest.mark.parametrize(
    ("rats", "line", "message"),
    [
        ("ab ab AB AB", "", "holds both 'ab' and 'AB'"),
        ("NA NA JB JB", "", "'rat' changes within one session"),
        ("a a b b", "--missing rat=c", "'rat' changes within one session"),
    ],
)
def test_subjects_do_not_run_together(rats, line, message):
    data, said = run(table(rat=rats, choice="0 1 0 1"), line)
    assert data is None
    assert message in said


def test_a_model_s_stimuli_are_names(tmp_path):
    (path := tmp_path / "a.csv").write_text("cue,choice\n1.1,0\n1.10,1\n")
    model = Model(states="per_stimulus", stimuli=Stimuli("cue", ["1.1", "1.10"], [0, 1]))
    assert run(path, model=model)[0].trial_labels["cue"].tolist() == ["1.1", "1.10"]


def saved(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("choice\trt\n0\t1\n1\t2\n\t\n")
    return [folder / name for name in names]


def test_bids_names_give_labels(tmp_path):
    names = [f"sub-{subject}_run-{run}_events.tsv" for subject in ("01", "02") for run in (1, 2)]
    data = read(saved(tmp_path, *names))
    assert data.labels["subject"].tolist() == ["01", "01", "02", "02"]
    assert (data.labels["run"].tolist(), data.lengths.tolist()) == ([1, 2, 1, 2], [2] * 4)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["1.1.txt", "1.10.txt"], "{rat}"),
        (["1.1_a_2024.txt", "1.10_b_2024.txt"], "{rat}_*.txt"),
        (["1.1/trials.txt", "1.10/trials.txt"], "{rat}/trials.txt"),
    ],
)
def test_a_pattern_gives_labels(tmp_path, names, pattern):
    assert read(saved(tmp_path, *names), from_name=pattern).labels["rat"].tolist() == [
        "1.1",
        "1.10",
    ]


def test_days_in_file_names_are_joined_in_order(tmp_path):
    paths = saved(tmp_path, "bo_day10.txt", "bo_day02.txt")
    data, _ = run(paths, "--from-name {rat}_day{day} --session rat", Model(days=Days("day")))
    assert data.trial_labels["day"].tolist() == ["02", "02", "10", "10"]


def test_numbered_days_rise_in_whatever_order_their_files_are_listed(tmp_path):
    paths = saved(tmp_path, "bo_day10.txt", "bo_day2.txt")
    data, _ = run(paths, "--from-name {rat}_{day} --session rat", Model(days=Days("day")))
    assert data.trial_labels["day"].tolist() == ["day2", "day2", "day10", "day10"]


def test_one_number_in_two_spellings_is_noted():
    assert "1 and 1.0 are different names" in run(table(session="1 1.0", choice="0 1"))[1]


def test_a_pattern_is_never_guessed_at(tmp_path):
    paths = saved(tmp_path, "rat_a_1.txt")
    assert "in two ways" in refusal(paths, from_name="{rat}_{run}")
    assert "does not match" in refusal(paths, from_name="{rat}-{run}")
    assert "has a column 'rt'" in refusal(paths, from_name="{rt}")


@pytest.mark.parametrize("role", ["session", "stimulus"])
def test_a_decimal_comma_joins_no_names(tmp_path, role):
    (path := tmp_path / "a.csv").write_text("x;choice;rt\n1,1;0;0,5\n1.1;1;0,7\n1,1;1;0,9\n")
    data = read(path, columns="rt", **{role: "x"})
    assert data.labels["x"].tolist() == ["1,1", "1.1"]
    assert data.trial_labels["rt"].tolist() == [0.5, 0.9, 0.7]
    path.write_text("x;choice\n1,1;0\n1,2;1\n")
    assert read(path, **{role: "x"}).labels["x"].tolist() == [1.1, 1.2]


@pytest.mark.parametrize("role", ["session", "stimulus"])
def test_a_boolean_is_not_a_number_s_name(tmp_path, role):
    frame = pd.DataFrame({"x": [True, 1, 0, False], "choice": [True, 1, 0, False]})
    frame.to_json(tmp_path / "a.json", orient="records")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (frame, *tmp_path.iterdir()):
        data = read(source, **{role: "x"})
        assert data.labels["x"].tolist() == ["True", "1", "0", "False"]
        assert data.choices.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("role", ["--session x", "--stimulus x"])
def test_true_in_two_cases_is_two_spellings(role):
    frame = table(x="true true TRUE TRUE", choice="0 1 0 1")
    assert "holds both 'true' and 'TRUE'" in run(frame, role)[1]
    assert run(frame, f"{role} --match-case")[0].labels["x"].tolist() == ["true", "TRUE"]
    assert run(frame, f"{role} --ignore-case")[0].labels["x"].tolist() == ["True"]


@pytest.mark.parametrize("heading", ["trial", "trial_number", "TrialNo"])
@pytest.mark.parametrize(
    ("who", "count"), [("a b a b a b", "1 1 2 2 3 3"), ("a a a b b b", "0 1 2 0 1 2")]
)
def test_subjects_with_their_own_counts_do_not_run_together(heading, who, count):
    frame = table(rt="1 2 3 4 5 6", who=who, choice="0 1 0 1 1 1", **{heading: count})
    offered = remedies(run(frame)[1])
    assert offered == ["--session who", "--trial ''"]
    assert [run(frame, each)[0].lengths.tolist() for each in offered] == [[3, 3], [6]]


@pytest.mark.parametrize(
    "columns",
    [
        {"block": "1 1 2 2", "side": "l l r r", "trial_number": "1 2 1 2"},
        {"stimulus": "a b a b", "trial_number": "1 1 2 2"},
        {"side": "l r l r", "trial_number": "1 2 3 4"},
        {"rat": "a a a a", "side": "l r l r", "trial_number": "1 1 2 2"},
        {"room": "a a a a a b b b b b", "trial_number": "1 2 3 4 5 1 2 3 4 5"},
    ],
)
def test_one_learner_may_have_several_counts(columns):
    frame = table(**columns)
    assert read(frame.assign(choice=frame.index % 2)).lengths.tolist() == [len(frame)]
