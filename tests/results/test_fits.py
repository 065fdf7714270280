"""`Fits`, in memory and in its file."""

import csv
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import DataError, Model, OutputError, Status
from fastvb.inference.fitting import fit_arrays
from fastvb.settings import Settings
from tests.support.batch import QUICK, assert_same_arrays, write_h5

MODEL = Model(choices=3, retention=fastvb.Normal(0.9, 0.05))
LENGTHS = [5, 1, 30, 12]
NAMES = ["=1+1", "-1", "a\r=b", "@é"]


@pytest.fixture(scope="module")
def data():
    missed = np.arange(sum(LENGTHS)) == 5
    drawn = fastvb.simulate(MODEL, trials=LENGTHS, seed=3, correct=[0, 1, 2, 0], missed=missed)
    return replace(
        drawn,
        choice_labels=("left", "middle", "right"),
        labels={"+rat": np.array(NAMES), "status": np.arange(4) + 10},
        trial_labels={"row": np.arange(sum(LENGTHS)) * 2},
    )


@pytest.fixture(params=["memory", "file"])
def fits(request, data, tmp_path):
    output = tmp_path / "streamed.h5" if request.param == "file" else None
    with fastvb.fit(data, MODEL, output=output, seed=7, level=0.9, **QUICK) as fitted:
        yield fitted


def test_each_sequence_gets_its_own_rows_of_the_engines_arrays(fits, data):
    assert fits.model == MODEL
    assert fits.settings == Settings("meanfield", seed=7, level=0.9)
    expected = fit_arrays(data, MODEL, fits.settings)
    assert dict(fits.contents.fields).keys() == expected.keys()
    assert [each.probability.mean.shape for each in fits] == [(n, 3) for n in LENGTHS]
    np.testing.assert_array_equal(fits[2].probability.mean, expected["probability/mean"][6:36])
    np.testing.assert_array_equal(fits[-1].slope.sd, expected["slope/sd"][3])
    np.testing.assert_array_equal(fits.precision.mean, expected["precision/mean"])
    assert fits[1].status is Status.NO_DATA
    assert dict(fits[2].labels) == {"+rat": NAMES[2], "status": 12}
    assert fits[1].trial_labels.row.tolist() == [10]
    assert [each.correct for each in fits[1:3]] == [1, 2]
    np.testing.assert_equal(vars(fits.data), vars(replace(data, truth={})))
    with pytest.raises(IndexError):
        fits[4]
    with pytest.raises(AttributeError, match="Did you mean 'probability'"):
        _ = fits[0].probabilty


def test_saving_writes_the_file_that_streaming_does(fits, data, tmp_path):
    fits.save(tmp_path / "saved.h5")
    fastvb.fit(data, MODEL, output=tmp_path / "direct.h5", seed=7, level=0.9, **QUICK).close()
    with fastvb.load(tmp_path / "saved.h5") as again:
        assert_same_arrays(again, fits)
    assert (tmp_path / "saved.h5").read_bytes() == (tmp_path / "direct.h5").read_bytes()


def test_fits_in_memory_can_be_pickled(data):
    fits = fastvb.fit(data, **QUICK)
    assert_same_arrays(pickle.loads(pickle.dumps(fits)), fits)


def test_the_summary_has_a_row_a_sequence(fits):
    table = fits.summary()
    assert table["trials"].tolist() == LENGTHS
    assert table["label_status"].tolist() == [10, 11, 12, 13]
    assert table["correct"].tolist() == ["left", "middle", "right", "left"]
    assert table["status_name"][1] == "no_data"
    assert table["slope_mean_right"][2] == fits[2].slope.mean[2]


def test_the_csv_holds_no_formula(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(fastvb.results.fits, "SUMMARY_ROWS", 3)
    fits.save_summary(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
        assert [row["'+rat"] for row in csv.DictReader(file)] == ["'=1+1", "-1", "a\r=b", "'@é"]
    table = pd.read_csv(tmp_path / "table.csv")
    assert table["sequence"].tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(table["log_evidence"], fits.log_evidence, rtol=1e-12)


def test_keeping_parameters_drops_only_the_per_trial_results(data, tmp_path):
    whole = fastvb.fit(data, **QUICK)
    with fastvb.fit(data, output=tmp_path / "fits.h5", keep="parameters", **QUICK) as small:
        assert {field.per for field in small.contents.fields.values()} == {"sequence"}
        pd.testing.assert_frame_equal(small.summary(), whole.summary())
        assert small.data.choices.tolist() == data.choices.tolist()
        with pytest.raises(AttributeError, match="were not kept"):
            _ = small[0].probability


def test_the_file_opens_in_h5py_and_xarray(fits, tmp_path):
    fits.save(tmp_path / "fits.h5")
    with h5py.File(tmp_path / "fits.h5") as file:
        assert (file.attrs["format_version"], file.attrs["seed"]) == (1, 7)
        assert file["status"].attrs["flag_meanings"].split()[0] == "ok"
        assert file["offsets"][()].tolist() == [0, 5, 6, 36, 48]
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    with xarray.open_datatree(tmp_path / "fits.h5", engine="h5netcdf") as tree:
        assert tree["probability"]["mean"].dims == ("trial", "choice")
        np.testing.assert_array_equal(tree["slope"]["mean"], fits.slope.mean)


def test_load_reads_what_the_file_holds_and_refuses_the_rest(data, tmp_path):
    path = tmp_path / "fits.h5"
    fastvb.fit(data, output=path, **QUICK).close()
    with h5py.File(path, "r+") as file:
        file["notes"] = "added by a user"
        file.create_dataset("later/mean", data=np.arange(4.0)).attrs["axes"] = "sequence"
    with fastvb.load(path) as fits:
        assert fits[3].later.mean == 3
    with pytest.raises(DataError, match="has been closed"):
        _ = fits[0].status
    with h5py.File(path, "r+") as file:
        file["linked"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(DataError, match=r"link to other\.h5"):
        fastvb.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(DataError, match="Upgrade"):
        fastvb.load(path)
    with pytest.raises(DataError, match="not a result"):
        fastvb.load(write_h5(path, choices=[[0]]))


def test_a_result_too_large_to_hold_is_refused_at_once(tmp_path):
    with pytest.raises(OutputError, match="Give output="):
        fastvb.simulate(sessions=10**5, trials=10**6)
    with pytest.raises(OutputError, match="MB free"):
        fastvb.simulate(Model(choices=64), sessions=10**6, trials=10**6, output=tmp_path / "d.h5")
    assert not list(tmp_path.iterdir())
