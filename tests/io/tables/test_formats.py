"""One table gives one dataset in every format, and other formats are refused by name."""

import json

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from fastvb import Days, Model
from tests.support.tables import cells, read, refusal, run, save_hdf5, save_matlab_73, sequences

NAMES = ["1", "01", "1.1", "1.10", "1E2", "10E1", "rat b", "é", "12345678901234567"]
DATES = ["2024-02-28", "2024-03-01", "2024-11-02"]
TRIAL = st.tuples(st.sampled_from(["left", "right", ""]), st.integers(1, 9999).map(lambda n: n / 7))
# The trials of each rat on each day. A day of one trial is told from a single value only by luck.
STUDIES = st.dictionaries(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(DATES)),
    st.lists(TRIAL, min_size=2, max_size=4),
    min_size=1,
    max_size=4,
)


def as_matlab(value):
    if isinstance(value, str):
        return value or np.array(np.nan)
    return cells(map(as_matlab, value)) if isinstance(value[0], str) else np.array(value)


def write_everywhere(frame, folder):
    columns = {name: column.tolist() for name, column in frame.items()}
    in_hdf5 = {name: cells(each) if name != "rt" else each for name, each in columns.items()}
    days = [
        {"rat": rat, "date": date, "choice": rows.choice.tolist(), "rt": rows.rt.tolist()}
        for (rat, date), rows in frame.groupby(["rat", "date"], sort=False)
    ]
    structs = cells({name: as_matlab(value) for name, value in day.items()} for day in days)
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_csv(folder / "a.csv.gz", sep=";")
    frame.to_csv(folder / "a.txt", sep="\t", index=False, encoding="utf-16")
    frame.to_excel(folder / "a.xlsx", index=False)
    frame.assign(date=pd.to_datetime(frame.date)).to_parquet(folder / "a.parquet")
    frame.astype({"rat": "category"}).to_feather(folder / "a.feather")
    frame.to_stata(folder / "a.dta", write_index=False, version=118)
    (folder / "records.json").write_text(json.dumps(frame.to_dict("records")))
    (folder / "columns.json").write_text(json.dumps(columns))
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    np.savez(folder / "a.npz", **columns)
    np.save(folder / "a.npy", np.rec.fromarrays(list(columns.values()), names=list(columns)))
    save_hdf5(folder / "columns.h5", in_hdf5)
    save_hdf5(folder / "a.nwb", {f"intervals/trials/{k}": v for k, v in in_hdf5.items()})
    save_hdf5(
        folder / "days.h5", {f"d{i}/{k}": v for i, d in enumerate(days) for k, v in d.items()}
    )
    for save in (savemat, save_matlab_73):
        save(folder / f"{save.__name__}.mat", {k: as_matlab(v) for k, v in columns.items()})
        save(folder / f"{save.__name__}_days.mat", {"days": structs})
    return sorted(folder.iterdir())


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(STUDIES)
def test_every_format_gives_the_same_dataset(tmp_path_factory, study):
    rows = [(*key, *trial) for key, trials in study.items() for trial in trials]
    frame = pd.DataFrame(rows, columns=["rat", "date", "choice", "rt"])
    rats = list(dict.fromkeys(frame.rat))
    ordered = sorted(rows, key=lambda row: (rats.index(row[0]), row[1]))
    expected = [[row[2] or None for row in ordered if row[0] == rat] for rat in rats]
    line = "--session rat --columns rt --choices left,right"
    model = Model(days=Days("date"))
    labels = run(frame, line, model)[0].labels["rat"]
    for source in (frame, *write_everywhere(frame, tmp_path_factory.mktemp("formats"))):
        data, said = run(source, line, model)
        assert data is not None, said
        assert sequences(data) == expected, source
        np.testing.assert_array_equal(data.labels["rat"], labels, strict=True)
        assert data.trial_labels["date"].tolist() == [row[1] for row in ordered], source
        np.testing.assert_allclose(data.trial_labels["rt"], [row[3] for row in ordered], 1e-14)


def test_groups_that_each_hold_a_day_are_one_session(tmp_path):
    days = {f"d{n}/{k}": v for n in (1, 2) for k, v in {"date": n, "choice": [0, 1]}.items()}
    data, _ = run(save_hdf5(tmp_path / "a.h5", days), model=Model(days=Days("date")))
    assert (len(data), data.trial_labels["date"].tolist()) == (1, [1, 1, 2, 2])


def test_groups_that_hold_the_same_day_are_not_joined_silently(tmp_path):
    day = {"date": 1, "cage": 3, "choice": [0, 1]}
    path = save_hdf5(tmp_path / "a.h5", {f"{rat}/{k}": v for rat in "ab" for k, v in day.items()})
    assert len(run(path, "--day date")[0]) == 2
    assert "different subjects" in run(path, "--day date --session cage")[1]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.txt", "1 0\n1 1\n2 1\n", {"names": "rat,choice"}),
        ("a.csv", "Study 2\n1,0\n1,1\n2,1\n", {"names": "rat,choice"}),
        ("a.json", '{"rat": {"0": 1, "1": 1, "2": 2}, "choice": {"0": 0, "1": 1, "2": 1}}', {}),
        (
            "a.json",
            '{"n": 3, "trials": [{"rat": 1, "choice": 0, "x": [1]}, {"rat": 1, "choice": 1},'
            '{"rat": 2, "choice": 1, "x": {"a": 1}}]}',
            {"variable": "trials"},
        ),
    ],
)
def test_other_layouts(tmp_path, name, text, options):
    (path := tmp_path / name).write_text(text)
    assert sequences(read(path, session="rat", **options)) == [["0", "1"], ["1"]]
    if options:
        assert f"--{next(iter(options))}" in refusal(path, session="rat")


def test_an_array_needs_no_name(tmp_path):
    np.save(tmp_path / "a.npy", [[0, 1, 1], [1, 0, np.nan]])
    assert sequences(read(tmp_path / "a.npy", choice="any")) == [["0", "1", "1"], ["1", "0"]]


@pytest.mark.parametrize(
    ("suffix", "words"),
    [("sav", "SPSS"), ("rds", "write.csv"), ("RData", "R data"), ("edat3", "E-DataAid")],
)
def test_other_formats_are_refused_by_name(tmp_path, suffix, words):
    (path := tmp_path / f"a.{suffix}").write_bytes(b"\x1f\x8b\x08\x00")
    assert words in refusal(path)


def test_formats_that_hide_behind_a_suffix_are_refused_by_name(tmp_path):
    (log := tmp_path / "a.txt").write_text("*** Header Start ***\r\nSubject: 1\r\n", "utf-16")
    assert "E-Prime's raw log" in refusal(log)
    with h5py.File(store := tmp_path / "a.h5", "w") as file:
        file["trials/block0_values"] = np.zeros((4, 2))
        file["trials"].attrs["pandas_type"] = np.bytes_("frame")
    assert "pandas.read_hdf" in refusal(store)


@pytest.mark.parametrize("cell", ["#REF!", "#DIV/0!", "=B2"])
@pytest.mark.parametrize("column", ["session", "choice", "rt"])
def test_a_cell_without_a_value_is_refused(tmp_path, cell, column):
    rows = [{"session": 1, "choice": choice, "rt": 0.5, "note": "#NAME?"} for choice in "LRL"]
    rows[2][column] = cell
    book = openpyxl.Workbook()
    book.active["A1"] = "=1+1"
    sheet = book.create_sheet("Data")
    for row in (rows[0].keys(), *(row.values() for row in rows)):
        sheet.append(list(row))
    book.save(tmp_path / "a.xlsx")
    assert f"row 4: {column!r} holds '#" in refusal(tmp_path / "a.xlsx", columns="rt")
    if cell[0] == "#":
        pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
        assert f"line 4: {column!r} holds '#" in refusal(tmp_path / "a.csv", columns="rt")


def test_the_days_of_different_subjects_are_not_joined(tmp_path):
    groups = {"ada/d1": 1, "ada/d2": 2, "bo/d1": 3, "bo/d2": 4}
    days = {
        f"{g}/{k}": v for g, n in groups.items() for k, v in {"date": n, "choice": [0, 1]}.items()
    }
    data, said = run(save_hdf5(tmp_path / "a.h5", days), model=Model(days=Days("date")))
    assert len(data) == 4
    assert "To join them, give --session" in said
