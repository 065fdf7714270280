"""MATLAB, HDF5 and NWB files."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fastvb.io.tables import table
from tests.support.tables import (
    OPTIONS,
    assert_same,
    cells,
    read,
    refusal,
    save_hdf5,
    save_matlab_73,
    sequences,
    trial_table,
)

FRAME = trial_table()
LONG = OPTIONS | {"columns": "rt"}
NUMBERS = FRAME.assign(
    subject=FRAME.subject.map({"rat b": 2, "rat a": 1}),
    **{key: FRAME[key].map({"left": 1, "right": 2, "up": 3}) for key in ("answer", "choice")},
).astype(float)
COLUMNS = {name: column.to_numpy() for name, column in NUMBERS.items()}
RAGGED = [["1", None, "2"], ["2", "1"]]
VECTORS = [np.array([1, np.nan, 2]), np.array([2.0, 1.0])]
PADDED = np.array([[1, np.nan, 2], [2, 1, np.nan]])


@pytest.mark.parametrize("save", [savemat, save_matlab_73])
@pytest.mark.parametrize(
    ("variables", "options"),
    [
        (COLUMNS, {}),
        ({"data": COLUMNS}, {}),
        ({"a": {"raw": COLUMNS, "old": {"choice": np.ones(3)}}}, {"variable": "a.raw"}),
        ({"data": NUMBERS.to_numpy(), "header": cells(COLUMNS)}, {}),
        ({"data": NUMBERS.to_numpy().T}, {"names": ",".join(COLUMNS)}),
    ],
)
def test_matlab_trials(tmp_path, save, variables, options):
    save(tmp_path / "a.mat", variables)
    assert_same(read(tmp_path / "a.mat", **LONG, **options), read(NUMBERS, **LONG))


def test_a_matlab_struct_for_each_trial(tmp_path):
    records = np.empty(len(FRAME), [(name, object) for name in FRAME])
    for name, column in FRAME.items():
        records[name] = cells([np.zeros((0, 0)) if pd.isna(each) else each for each in column])
    savemat(tmp_path / "a.mat", {"trials": records})
    assert_same(read(tmp_path / "a.mat", **LONG), read(FRAME, **LONG))


@pytest.mark.parametrize("save", [savemat, save_matlab_73])
@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"keys": PADDED, "best": np.array([2.0, 1.0])}, {"choice": "keys"}),
        ({"choices": PADDED.T, "best": np.array([2.0, 1.0])}, {"transpose": True}),
        ({"choice": cells(VECTORS), "best": np.array([2.0, 1.0])}, {}),
        ({"days": cells([{"choice": v, "best": v[-1:]} for v in VECTORS])}, {}),
    ],
)
def test_matlab_sessions(tmp_path, save, variables, options):
    save(tmp_path / "a.mat", variables)
    data = read(tmp_path / "a.mat", correct="best", **options)
    assert (sequences(data), data.correct.tolist()) == (RAGGED, [1, 0])


def test_a_matrix_without_names(tmp_path):
    savemat(tmp_path / "a.mat", {"data": NUMBERS.to_numpy()})
    assert "--names" in refusal(tmp_path / "a.mat", choice="key")
    assert "data is 48 × 7" in refusal(tmp_path / "a.mat", names="subject,choice")


def test_hdf5_columns_and_records(tmp_path):
    text = {name: FRAME[name].fillna("").to_numpy(object) for name in FRAME}
    text = {k: v.astype("S") if isinstance(v[0], str) else v.astype(">f8") for k, v in text.items()}
    records = np.rec.fromarrays(list(text.values()), names=list(text))
    for datasets in ({f"behaviour/{k}": v for k, v in text.items()}, {"trials": records}):
        path = save_hdf5(tmp_path / "a.h5", datasets | {"spikes": np.zeros(1000)})
        assert_same(read(path, **LONG), read(FRAME, **LONG))


def test_hdf5_with_a_group_a_session(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", {"r/day10/key": VECTORS[1], "r/day2/key": VECTORS[0]})
    with h5py.File(path, "a") as file:
        file["r"].attrs["rat"] = "Ada"
        file["r/day2"].attrs["best"], file["r/day10/best"] = 2, 1
        file["r/day2/loop"] = file["r"]
    data = read(path, choice="key", correct="best")
    assert (sequences(data), data.correct.tolist()) == (RAGGED, [1, 0])
    assert data.labels["input_group"].tolist() == ["r/day2", "r/day10"]
    assert data.labels["rat"].tolist() == ["Ada", "Ada"]
    assert "groups r/day2 (trial 3), r/day10 (trial 1)" in refusal(
        path, choice="key", choices="1,3"
    )


def test_hdf5_with_a_dataset_a_session(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", {"day1": VECTORS[0], "day2": VECTORS[1]})
    assert sequences(read(path, choice="day*")) == RAGGED


def test_arrays_that_do_not_line_up(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", {"key": [0, 1, 1], "cue": [1, 2]})
    assert "cue, of shape (2,), does not line up" in refusal(path, choice="key", stimulus="cue")


def test_nwb(tmp_path):
    datasets = {
        "intervals/trials/response": np.array(["left", "right", "left"], h5py.string_dtype()),
        "intervals/trials/licks": [0.1, 0.2, 0.3],
        "intervals/trials/licks_index": [0, 3, 3],
        "intervals/epochs/response": [1, 2],
        "general/subject/subject_id": "m1",
        "acquisition/video": h5py.ExternalLink("video.h5", "/"),
    }
    path = save_hdf5(tmp_path / "a.nwb", datasets)
    data = read(path, choice="response", session="subject_id")
    assert (sequences(data), data.labels["subject_id"][0]) == ([["left", "right", "left"]], "m1")
    assert "no column 'licks'" in refusal(path, choice="response", columns="licks")
    assert "no table at /intervals/trials" in refusal(save_hdf5(tmp_path / "b.nwb", {"x": 1}))


@pytest.mark.parametrize("suffix", ["h5", "nwb", "mat"])
@pytest.mark.parametrize("kind", ["link", "virtual", "another file", "declares", "limit"])
def test_hdf5_reads_only_what_the_file_holds(tmp_path, monkeypatch, suffix, kind):
    other = str(save_hdf5(tmp_path / "other.h5", {"key": [0, 1, 1]}))
    path, name = tmp_path / f"a.{suffix}", "intervals/trials/choice"
    save_matlab_73(path, {})
    with h5py.File(path, "a") as file:
        if kind == "link":
            file[name] = h5py.ExternalLink(other, "key")
        elif kind == "virtual":
            layout = h5py.VirtualLayout((3,), int)
            layout[:] = h5py.VirtualSource(other, "key", (3,))
            file.create_virtual_dataset(name, layout)
        elif kind == "another file":
            file.create_dataset(name, (3,), np.int8, external=[(other, 0, 3)])
        elif kind == "declares":
            file.create_dataset(name, (10**12,), np.int8, chunks=(1000,))
        else:
            file[name] = np.arange(101) % 2
            monkeypatch.setattr(table, "MAX_VALUES", 100)
    assert kind in refusal(path).replace(str(tmp_path), "")


def test_a_linked_session_is_not_left_out_silently(tmp_path):
    datasets = {"a/1/choice": [0, 1], "b/1": h5py.ExternalLink("other.h5", "/")}
    path = save_hdf5(tmp_path / "a.h5", datasets)
    assert "is a link to other.h5" in refusal(path)
    assert sequences(read(path, variable="a")) == [["0", "1"]]


def grid(rows):
    return np.array(rows, object)


@pytest.mark.parametrize("save", [savemat, save_matlab_73])
@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({"choice": grid([list("LLR"), list("RRL")])}, {}, ["LLR", "RRL"]),
        ({"choice": grid([list("LLR"), list("RRL")])}, {"transpose": True}, ["LR", "LR", "RL"]),
        ({"t": cells({"choice": c, "licks": np.arange(3.0)} for c in "LRR")}, {}, ["LRR"]),
        (
            {"rats": cells({"t": cells({"choice": c} for c in word)} for word in ("LR", "RRL"))},
            {},
            ["LR", "RRL"],
        ),
        (
            {"log": grid([["a", 2.0, "L"], ["a", 1.0, "R"], ["b", 1.0, "L"], ["b", 2.0, "L"]])},
            {"names": "session,trial,choice"},
            ["RL", "LL"],
        ),
        (
            {"log": grid([["session", "choice"], ["a", "L"], ["b", "R"]])},
            {"names": "session,choice"},
            ["L", "R"],
        ),
    ],
)
def test_matlab_cells(tmp_path, save, variables, options, expected):
    save(tmp_path / "a.mat", variables)
    assert list(map("".join, sequences(read(tmp_path / "a.mat", **options)))) == expected


@pytest.mark.parametrize("save", [savemat, save_matlab_73])
def test_a_cell_of_matrices_takes_what_stands_beside_it(tmp_path, save):
    variables = {"keys": cells([PADDED, PADDED[::-1]]), "dose": np.array([0.0, 5.0])}
    save(tmp_path / "a.mat", variables | {"rt": cells([PADDED / 10, PADDED[::-1] / 10])})
    data = read(tmp_path / "a.mat", choice="keys", columns="rt")
    assert sequences(data) == RAGGED + RAGGED[::-1]
    assert data.labels["dose"].tolist() == [0, 0, 5, 5]
    assert np.nan_to_num(data.trial_labels["rt"] * 10 - 1, nan=-1).tolist() == data.choices.tolist()


@pytest.mark.parametrize("kind", ["categorical", "string", "table"])
def test_a_matlab_object_is_refused_by_its_class(tmp_path, kind):
    save_matlab_73(path := tmp_path / "a.mat", {"key": np.array([0.0, 1.0])})
    with h5py.File(path, "a") as file:
        file["object"] = np.array([[3707764736, 2, 1, 1, 1, 1]], np.uint32)
        file["object"].attrs["MATLAB_class"] = np.bytes_(kind)
    for options in ({"choice": "object"}, {"choice": "key", "session": "object"}, {"choice": "x"}):
        assert f"class {kind} cannot be read" in refusal(path, **options)
    assert list(read(path, choice="key").labels) == []


def test_nwb_codes_are_read_as_their_labels(tmp_path):
    columns = {
        "choice": [0, 1, 1],
        "labels": [b"left", b"right"],
        "x": [4, 5, 6],
        "x_index": [2] * 3,
    }
    path = save_hdf5(tmp_path / "a.nwb", {f"intervals/trials/{k}": v for k, v in columns.items()})
    with h5py.File(path, "a") as file:
        trials = file["intervals/trials"]
        trials["choice"].attrs["elements"] = trials["labels"].ref
        trials.attrs["colnames"] = ["choice", "x", "x_index"]
    data = read(path, columns="x")
    assert sequences(data) == [["left", "right", "right"]]
    assert data.trial_labels["x"].tolist() == [4, 5, 6]
