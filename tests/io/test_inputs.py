"""The paths that `fit` is given."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb.io import input_files
from tests.support.tables import counts, remedies, run, save_hdf5

TRIALS = "choice\n0\n1\n"


def test_a_pattern_is_expanded_where_the_shell_did_not(tmp_path):
    for name in ("b.csv", "a.csv", "[a].txt"):
        (tmp_path / name).write_text(TRIALS)
    assert run(tmp_path / "*.csv")[0].labels["file"].tolist() == ["a.csv", "b.csv"]
    assert len(run(tmp_path / "[a].txt")[0]) == 1
    assert "no file matches" in run(tmp_path / "*.tsv")[1]
    with pytest.raises(fastvb.OutputError, match="also an input"):
        fastvb.fit(tmp_path / "*.csv", output=tmp_path / "a.csv")


def test_an_input_that_cannot_be_opened_names_the_cause(tmp_path, monkeypatch):
    assert "is a folder" in run(tmp_path)[1]
    assert "cannot be read" in run(tmp_path / ("x" * 300))[1]
    (path := tmp_path / "a.csv").write_text(TRIALS)

    def denied(*_, **__):  # file modes do not stop an administrator
        raise PermissionError(13, "Permission denied")

    for step in ("open", "stat"):
        with monkeypatch.context() as patch:
            patch.setattr(Path, step, denied)
            message = run(path)[1]
        assert message.endswith("a.csv cannot be read: Permission denied.")
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "Permission denied" in run(tmp_path / "*.tsv")[1]


def test_a_file_name_in_latin_1_can_be_stored(tmp_path):
    try:
        for name in (b"caf\xe9.csv", b"th\xe9.csv"):
            (tmp_path / os.fsdecode(name)).write_text(TRIALS)
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    fastvb.save_data(run(tmp_path / "*.csv")[0], tmp_path / "a.h5")
    assert fastvb.load_data(tmp_path / "a.h5").labels["file"].tolist() == [
        r"caf\xe9.csv",
        r"th\xe9.csv",
    ]


def test_a_nul_in_a_label_is_named(tmp_path):
    frame = pd.DataFrame({"session": ["a\0b", "a\0c"], "choice": [0, 1]})
    (path := tmp_path / "a.csv").write_text("session,choice\n" + "a,0\n" * 200 + "a\0b,1\n")
    assert "line 202: there is a NUL" in run(path)[1]
    for data in (frame, frame.astype(object)):
        assert "NUL" in run(data)[1]
    data = fastvb.Dataset(np.array([0]), np.array([0, 1]), ("a", "b"), labels={"x": ["a\0b"]})
    assert "'x' holds a NUL" in run(data)[1]


def test_many_files_show_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(input_files, "PROGRESS_SECONDS", -1)
    for number in range(100):
        (tmp_path / f"{number}.csv").write_text(TRIALS)
    data, said = run(tmp_path / "*.csv")
    assert len(data) == 100
    assert "Read 50 of 100 files." in said


def test_the_shape_of_a_matrix_is_said_and_can_be_reversed(tmp_path):
    from_r = np.tile([0, 1, -1, 1], (50, 1))
    path = save_hdf5(tmp_path / "a.h5", {"choices": from_r})
    said = run(path)[1]
    assert "50 sequences of 4 trials" in said
    assert counts(run(path, f"--correct 1 {remedies(said)[0]}")[0]) == (4, 200, 100, 50)
