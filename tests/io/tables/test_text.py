"""Text, Excel and Parquet files, long and wide, as people save them."""

import gzip
import importlib.util
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from tests.support.tables import OPTIONS, assert_same, read, refusal, sequences, trial_table

FRAME = trial_table()
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CSV.splitlines()
LONG = OPTIONS | {"columns": "rt"}

SAVED = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "byte-order mark": "\ufeff" + CSV.replace("\n", "\r\n"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "R write.csv": FRAME.to_csv(quoting=2, na_rep="NA"),
    "R write.table": FRAME.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "R write.table with tabs": FRAME.to_csv(sep="\t", index_label=False),
    "MATLAB": FRAME.astype({"block": float, "trial": float}).to_csv(index=False, na_rep="NaN"),
    "title": "Study 2, choice task,,,,,\nsubject,all\n\n" + CSV,
    "empty rows": "\n".join([HEADER, "", *LINES[:5], ",,,,,,", " ", *LINES[5:], ",,,,,,", ""]),
    "trailing separators": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "spaces": CSV.replace(",", " , "),
    "case": CSV.replace(HEADER, HEADER.upper()).replace("left", "Left", 2).replace("rat", "RAT", 1),
    "joined files": "\n".join([HEADER, *LINES[:24], HEADER, *LINES[24:]]),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="trials.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("kind", SAVED)
def test_text_gives_the_clean_result(kind, saved):
    assert_same(read(saved(SAVED[kind]), **LONG), read(FRAME, **LONG))


def test_other_formats_give_the_clean_result(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    FRAME.set_index(["subject", "block"]).to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Study 2"
    for name in ("a.csv.gz", "a.parquet", "a.xlsx"):
        assert_same(read(tmp_path / name, **LONG), read(FRAME, **LONG))


def test_two_sheets_of_trials_need_a_choice(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:24].to_excel(book, sheet_name="First")
        FRAME[24:].to_excel(book, sheet_name="Second")
    assert "First, Second. Name one with --sheet" in refusal(path, **OPTIONS)
    assert "Did you mean 'Second'" in refusal(path, **OPTIONS, sheet="Secnd")
    for sheet in ("second", 2):
        assert set(read(path, **OPTIONS, sheet=sheet).labels["subject"]) == {"rat a"}


def test_messages_count_lines_as_an_editor_does(saved):
    path = saved("Title\n\nsession,choice\n1,0\n\n1,1\n1,-1\n")
    assert "trials.csv, line 7: 'choice' holds '-1'" in refusal(path)


def test_identifiers_keep_their_digits(saved):
    path = saved("session,choice\n007,0\n\n7,1\n12345678901234567,0\n12345678901234568,0\n")
    names = ["007", "7", "12345678901234567", "12345678901234568"]
    assert read(path).labels["session"].tolist() == names


def test_empty_rows_without_labels(saved):
    assert sequences(read(saved("choice\n0\n\n1\nNA\n\n"))) == [["0", None, "1", None]]
    assert sequences(read(saved("choice,rt\n0,1\nNaN,NaN\n1,1\n,\n"))) == [["0", None, "1"]]
    assert sequences(read(saved('"choice"\n"1" 0\n"2" NA\n"3" 1\n'))) == [["0", None, "1"]]
    path = saved("choice,rt\n0,1\n,\n1,1\n")
    assert "line 3: an empty row" in refusal(path)
    assert sequences(read(path, empty_rows="missed")) == [["0", None, "1"]]
    assert sequences(read(path, empty_rows="skip")) == [["0", "1"]]


def test_a_wide_table_s_total_is_not_a_session(saved):
    path = saved("rat,t1,t2\nada,0,1\nbo,1,1\nTotal,1,2\n")
    assert "line 4: 'Total' looks like a summary" in refusal(path, wide=True)


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_other_encodings_are_named_not_guessed(saved, encoding):
    path = saved("choice\ncafé\nthé\n", encoding=encoding)
    assert "--encoding" in refusal(path)
    assert read(path, encoding=encoding).choice_labels == ("café", "thé")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "a.csv", "holds no trials"),
        ("choice,rt\n", "a.csv", "holds no trials"),
        ("choice,rt,choice\n0,1,1\n", "a.csv", "2 columns called 'choice'"),
        ("choice,rt\n0,1\n1,0,5\n", "a.csv", "line 3"),
        ("choice,rt\n" + "0,1\n" * 200 + "1,0,5\n", "a.csv", "line 202"),
        ("Title\nrt;chioce\n1;0\n", "a.csv", "Did you mean 'chioce'"),
        ("0,1,1\n1,1,0\n", "a.csv", "--wide"),
        *[(CSV, f"a.{end}", "cannot be read") for end in ("xlsx", "parquet", "mat", "h5", "nwb")],
    ],
    ids=lambda value: value[:20],
)
def test_unusable_files_are_refused(saved, text, name, message):
    assert message in refusal(saved(text, name))


def test_a_missing_reader_names_its_extra(saved, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for suffix, extra in (("xlsx", "excel"), ("parquet", "parquet"), ("mat", "matlab")):
        assert f"fastvb[{extra}]" in refusal(saved("", f"a.{suffix}"))


def test_each_file_has_its_own_sessions(saved):
    first = saved("block,choice\n1,a\n1,b\n", "1.csv")
    second = saved("Choice;Block\nC;1\nB;2\n-1;2\n", "2.csv")
    data = read([first, second], session="block", missing=-1)
    assert sequences(data) == [["a", "b"], ["C"], ["b", None]]
    assert data.labels["file"].tolist() == ["1.csv", "2.csv", "2.csv"]
    assert data.trial_labels["row"].tolist() == [0, 1, 0, 1, 2]
    assert "2.csv, line 4: " in refusal([first, second])
    assert "given twice" in refusal([first, first])
    assert "1.csv has no column 'key'" in refusal(
        [saved("choice,key\na,a\n", "3.csv"), first], correct="key"
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,,1,1\n1,0,,\n", {}),
        ("0,,1,1\n1,0,,\n", {"correct": 1}),
        ("0,NaN,1,1\n\n1,0\n", {}),
        ("0 9 1 1\n1 0\n", {"missing": 9}),
        ("Study 2\n0;;1;1\n1;0\n", {}),
        (",0,1,2,3\n0,0,,1,1\n1,1,0,,\n", {}),
        ('"V1","V2","V3","V4"\n"1",0,NA,1,1\n"2",1,0,NA,NA\n', {}),
        ("rat,t1,t10,t2,t3\nA,0,1,,1\nB,1,,0,\n", {}),
        ("id,key,t1,t2,t3,t4\n0,1,0,,1,1\n1,0,1,0\n", {"session": "id", "correct": "key"}),
        ("c1,rt1,c2,rt2,c3,c4\n0,.3,,,1,1\n1,.2,0,.4,,\n", {"choice": "c"}),
    ],
)
def test_wide_tables(saved, text, options):
    data = read(saved(text), wide=True, **options)
    assert sequences(data) == [["0", None, "1", "1"], ["1", "0"]]
    assert data.trial_labels["row"].tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,1\n1,-1,0\n", "line 2 (trial 2): "),
        ("c1,rt1,c2,rt2\n0,.3,1,.2\n", "numbered separately"),
        ("t1,t2\n0,1\n1,0,1\n0,0\n", "line 3: there are more cells than headings"),
        ("7,0,1,1,0,1,1\n8,1,1,0,0,1,1\n", "sessions' names"),
    ],
)
def test_ambiguous_wide_tables(saved, text, message):
    assert message in refusal(saved(text), wide=True)


def test_a_bad_first_trial_is_not_taken_for_a_name(saved):
    path = saved("rat,t1,t2,t3,t4,t5,t6\na,#REF!,1,0,1,1,1\nb,1,0,0,1,1,1\n")
    assert "line 2 (trial 1): 'choice' holds '#REF!'" in refusal(path, wide=True, session="rat")


def test_a_note_under_a_wide_table_is_not_a_session(saved):
    path = saved("rat,t1,t2\na,0,1\nb,NA,NA\n\nScored by video,,\n")
    options = {"wide": True, "session": "rat"}
    assert "line 5: a row with no trials" in refusal(path, **options)
    assert sequences(read(path, empty_rows="skip", **options)) == [["0", "1"], [None]]
    assert sequences(read(path, empty_rows="missed", **options)) == [["0", "1"], [None], [None]]


@pytest.mark.parametrize("suffix", ["parquet", "mat", "xlsx"])
def test_packed_files_are_sized_before_they_are_read(tmp_path, monkeypatch, suffix):
    path, choices = tmp_path / f"a.{suffix}", np.arange(20_000.0) % 2
    if suffix == "parquet":
        pd.DataFrame({"choice": choices}).to_parquet(path)
    elif suffix == "mat":
        savemat(path, {"first": 1, "rat": {"choice": choices}}, do_compression=True)
    else:
        pd.DataFrame(index=[0], columns=["choice"]).to_excel(path, startrow=198, startcol=98)
    monkeypatch.setattr("fastvb.io.tables.table.MAX_VALUES", 19_999)
    assert re.search(r"holds 20,0\d\d values", refusal(path))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(["a", "b", None]), max_size=12), min_size=1, max_size=6))
def test_wide_frames_keep_misses_and_lose_padding(rows):
    rows = [[*row, "a"] for row in rows]
    padded = [row + [None] * (14 - len(row)) for row in rows]
    frame = pd.DataFrame(padded, index=pd.Index(np.arange(len(rows))[::-1], name="rat"))
    data = read(frame, wide=True, choices="a,b")
    assert sequences(data) == rows
    assert data.labels["rat"].tolist() == frame.index.tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize(
    "lines",
    [
        '1,"a,0|1,b,1|1,"c,0|1,d,1',
        '1,"a,0|1,b,1|1,c",0|1,d,1',
        '1,",0|1,",1|',
        '1,"a,0|1,"b",1|',
        '1,"a, b,0||1,c,1|1,d,1"|',
        '1,"a,0|1,b,1|',
        '1,a,"0|1,b",1|',
        '"1,a,0|1,b,1"|1,c,1',
    ],
)
def test_a_stray_quotation_mark_swallows_no_rows(saved, lines, above, end):
    text = "session,note,choice|" + "1,x,0|" * above + lines
    for separator in ",;\t":
        path = saved(text.replace("|", end).replace(",", separator))
        assert f"line {above + 2}: a quotation mark" in refusal(path)


@pytest.mark.parametrize("text", ['a,0,1\n"b,1,0,1,1\nc",1\n', 'a,0,1\nb,1,"0\nc,1,1\n'])
def test_a_stray_quotation_mark_swallows_no_sessions(saved, text):
    assert "line 3: a quotation mark" in refusal(saved("rat,t1,t2,t3,t4\n" + text), wide=True)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("order", ["session note choice", "note choice", "session choice note"])
@pytest.mark.parametrize(
    "cell",
    [
        "Welcome, all\nReady, steady, go\n\nPress f, or j\n",
        "Left, or right\nChoose, now",
        '<div class="a">\n\t\t<p style="color:rgb(0,0,0); top:0">"Go",</p>\n\t\t<br>\n</div>',
    ],
)
def test_a_cell_may_have_several_lines(saved, cell, order, separator):
    frame = pd.DataFrame({"session": 1, "note": [cell, "x", cell], "choice": [0, 1, 1]})
    for quoting in (0, 1):
        path = saved(frame[order.split()].to_csv(index=False, sep=separator, quoting=quoting))
        assert sequences(read(path)) == [["0", "1", "1"]]


@pytest.mark.parametrize("start", [b"", b"\0\0\0\x01", b"%PDF-1.7\n", b"RIFF\0\x01\0\x02"])
def test_an_unknown_binary_file_is_refused_as_one(tmp_path, start):
    (path := tmp_path / "a.dat").write_bytes(start + np.random.default_rng(0).bytes(999))
    for options in ({}, {"encoding": "latin-1"}):
        assert re.search("not in a format that fastvb reads.*export", refusal(path, **options))


def test_a_stray_quotation_mark_is_found_among_decimal_commas(saved):
    path = saved('session;rt;choice\n1;0,4;1\n1;"0,5;0\n1;0,6";1\n')
    assert "line 3: a quotation mark" in refusal(path)
