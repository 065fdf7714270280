import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastvb
from fastvb import DataError
from fastvb.io import data_file
from fastvb.io.arrays import read_arrays
from tests.support.batch import QUICK, assert_same_arrays, write_h5

TABLE = np.random.default_rng(0).integers(-1, 3, (13, 7))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    dtype=st.sampled_from(["i1", ">i4", "i8", "f4", "f8"]),
    chunks=st.none() | st.tuples(st.integers(1, 13), st.integers(1, 7)),
    flat=st.booleans(),
    block=st.integers(1, 100),
    spooled=st.booleans(),
)
def test_storage_changes_nothing(tmp_path_factory, dtype, chunks, flat, block, spooled):
    folder = tmp_path_factory.mktemp("stored")
    with h5py.File(folder / "data.h5", "w") as file:
        if flat:
            file["offsets"], chunks = np.arange(14.0) * 7, chunks and chunks[:1]
        values = (TABLE.ravel() if flat else TABLE).astype(dtype)
        file.create_dataset("choices", data=values, chunks=chunks, compression=chunks and "gzip")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(data_file, "BLOCK_VALUES", block)
        patch.setattr(data_file, "MAX_BAND_BYTES", 4 * block)
        with data_file.open_data(folder / "data.h5", folder if spooled else None) as source:
            assert source.choice_labels == ("0", "1", "2")
            assert source.piece(3, 9).choices.tolist() == TABLE[3:9].ravel().tolist()
            assert source.dataset().choices.tolist() == TABLE.ravel().tolist()


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"choices": [[0, 1], [1, 70]]}, r"/choices: sequence 1, trial 1 .* is 70"),
        ({"choices": [[0, 1.5]]}, "is 1.5"),
        ({"choices": np.array([[0, 255]], np.uint8)}, "is 255"),
        ({"choices": [[0, 2]], "choice_labels": ["a", "b"]}, "from 0 to 1"),
        ({"choices": [[0, 1]], "choice_labels": ["a", "a"]}, "different names"),
        ({"choices": [["a", "b"]]}, "must hold numbers"),
        ({"choices": [[1j]]}, "numbers or text"),
        ({"choices": [0, 1]}, "flat with /offsets"),
        ({"choices": 3}, "sessions x trials"),
        ({"choices": h5py.Empty("i1")}, "sessions x trials"),
        ({"choices": np.zeros((0, 4), int)}, "0 sequences"),
        ({"choices": np.zeros((4, 0), int)}, "0 trials"),
        ({"choices": [0, 1, 1], "offsets": [1, 3]}, "/offsets runs from 1 to 3"),
        ({"choices": [0, 1, 1], "offsets": [0, 2]}, "/offsets runs from 0 to 2"),
        ({"choices": [0, 1, 1], "offsets": [0, 2, 2, 3]}, r"/offsets\[2\] is 2"),
        ({"choices": [0, 1, 1], "offsets": np.array([0, 2, 1, 3], "u8")}, r"\[2\] is 1"),
        ({"choices": [0, 1, 1], "offsets": [0, 1.5, 3]}, r"\[1\] is 1.5"),
        ({"choices": [0, 1, 1], "offsets": [0, np.nan, 3]}, r"\[1\] is nan"),
        ({"choices": [[0, 1], [1, 1]], "offsets": [0, 1, 4]}, "disagrees"),
        ({"choices": [[0, 1], [1, 1]], "correct": [0]}, "/correct has shape"),
        ({"choices": [[0, 1], [1, 1]], "correct": [0, -1]}, "/correct: sequence 1"),
        ({"choices": [[0, 1]], "labels/rat": [1, 2]}, "/labels/rat needs 1 value"),
        ({"choices": h5py.SoftLink("/choices")}, "leads nowhere"),
        ({"choices": [[0, 1]], "correct": h5py.SoftLink("/gone")}, "leads nowhere"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_place(tmp_path, datasets, message):
    path = write_h5(tmp_path / "data.h5", **datasets)
    with pytest.raises(DataError, match=rf"data\.h5.*{message}"):
        fastvb.fit(path, output=tmp_path / "fits.h5", **QUICK)
    assert list(tmp_path.iterdir()) == [path]


def _external_link(file, other):
    file["choices"] = h5py.ExternalLink(other, "choices")


def _soft_link_through_external(file, other):
    file["there"], file["choices"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("there/choices")


def _external_label(file, other):
    file["choices"], file["labels"] = TABLE, h5py.ExternalLink(other, "/")


def _external_storage(file, other):
    file.create_dataset("choices", (2, 2), "i1", external=[(other, 0, 4)])


def _virtual(file, other):
    layout = h5py.VirtualLayout(TABLE.shape, TABLE.dtype)
    layout[:] = h5py.VirtualSource(other, "choices", TABLE.shape)
    file.create_virtual_dataset("choices", layout)


@pytest.mark.parametrize("present", [True, False])
@pytest.mark.parametrize(
    "make",
    [_external_link, _soft_link_through_external, _external_label, _external_storage, _virtual],
)
def test_no_other_file_is_read(tmp_path, make, present):
    if present:
        write_h5(tmp_path / "other.h5", choices=TABLE)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        make(file, str(tmp_path / "other.h5"))
    with pytest.raises(DataError, match="reads no file but those it is given"):
        fastvb.fit(tmp_path / "data.h5", **QUICK)


def test_a_link_within_the_file_is_followed(tmp_path):
    links = {"choices": h5py.SoftLink("raw/alias"), "raw/alias": h5py.SoftLink("picks")}
    path = write_h5(tmp_path / "data.h5", **{"raw/picks": TABLE}, **links)
    assert fastvb.load_data(path).choices.tolist() == TABLE.ravel().tolist()


def test_a_half_written_dataset_is_not_read_as_zeros(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("choices", (10, 5), "i1", chunks=(5, 5))[:5] = 1
    with pytest.raises(DataError, match="does not hold them all"):
        fastvb.load_data(tmp_path / "data.h5")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_enormous_declared_datasets_are_refused_under_a_memory_cap(tmp_path):
    declared = [
        ("choices", (10**9, 10**6), (1000, 1000)),
        ("choices", (10**6, 10**6), None),
        ("choices", (2000, 10**6), (2000, 10**6)),
        ("offsets", (10**12,), (1000,)),
        ("correct", (10**12,), None),
        ("choice_labels", (10**12,), None),
        ("labels/rat", (10**12,), (1000,)),
    ]
    for number, (name, shape, chunks) in enumerate(declared):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file.create_dataset(name, shape, "i1", chunks=chunks)
            if name != "choices":
                file["choices"] = TABLE
    script = f"""
import resource
from fastvb.cli.main import run
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for number in range({len(declared)}):
    assert run(["fit", f"{{number}}.h5", "-o", "fits.h5"]) == 1
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    for number, line in zip(range(len(declared)), done.stderr.splitlines(), strict=True):
        assert line.startswith(f"fastvb: {number}.h5: /{declared[number][0]} ")


def test_a_damaged_file_is_a_refusal_and_never_another_error(tmp_path):
    path = tmp_path / "data.h5"
    with h5py.File(path, "w") as file:
        stored = file.create_dataset("choices", data=TABLE, compression="gzip")
        chunk = stored.id.get_chunk_info(0).byte_offset
    whole = path.read_bytes()
    for damaged in (b"", b"a,b\n", whole[:-20], whole[:chunk] + bytes(8) + whole[chunk + 8 :]):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"data\.h5 cannot be read as HDF5"):
            fastvb.fit(path, **QUICK)
    for start in range(0, len(whole), 97):
        path.write_bytes(
            whole[:start] + bytes(len(whole[start : start + 64])) + whole[start + 64 :]
        )
        with suppress(DataError):
            fastvb.load_data(path)


def test_a_dataset_survives_saving(tmp_path):
    labels = {"rat": np.array(["é", "=1"]), "a/b %2F": np.array([1.5, 2]), ".": np.array([3, 4])}
    data = replace(fastvb.simulate(trials=[3, 5], correct=[0, 2]), labels=labels)
    fastvb.save_data(data, tmp_path / "data.h5")
    again = fastvb.load_data(tmp_path / "data.h5")
    assert list(again.labels) == list(labels)
    np.testing.assert_equal(vars(again), vars(data))


def test_several_files_are_one_dataset(tmp_path):
    first = write_h5(tmp_path / "a.h5", choices=TABLE[:4].clip(max=1))
    second = write_h5(tmp_path / "b.h5", choices=TABLE[4:])
    fits = fastvb.fit([first, second], **QUICK)
    files = np.array([str(first)] * 4 + [str(second)] * 9)
    together = replace(read_arrays([*TABLE[:4].clip(max=1), *TABLE[4:]]), labels={"file": files})
    assert_same_arrays(fits, fastvb.fit(together, **QUICK))
    with pytest.raises(DataError, match="given twice"):
        fastvb.fit([first, first], **QUICK)
    with pytest.raises(DataError, match="has /correct"):
        fastvb.fit([first, write_h5(second, choices=[[0]], correct=[0])], **QUICK)


def test_choices_counted_from_one_draw_a_note(tmp_path, capsys):
    fastvb.fit(write_h5(tmp_path / "data.h5", choices=[[1, 2, 3]]), method="meanfield")
    assert "choice 0 is never made" in capsys.readouterr().err
