"""The columns that a richer model reads, from every kind of input to a result file."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import Covariate, DataError, Days, Model, ModelError, Signal, Stimuli
from fastvb.batch import running

RICH = Model(
    choices=2,
    days=Days("day"),
    covariates=[Covariate("tone", column="dB/SPL %")],
    signals=[Signal("rt", "lognormal", deadline=2.0)],
)
VECTOR = Model(choices=2, states="per_stimulus", stimuli=Stimuli("cue", ["a", "b"], [0, 1]))


@pytest.fixture(scope="module")
def data():
    days = {"day": np.repeat([2, 9, 10], 8)}
    return fastvb.simulate(RICH, sessions=3, trials=24, missed=0.1, columns=days)


@pytest.fixture(scope="module")
def expected(data):
    return fastvb.fit(data, RICH, threads=1).probability.mean


@pytest.fixture
def table(data):
    choices = np.where(data.choices < 0, np.nan, data.choices)
    trials = {"subject": np.repeat([1, 2, 3], 24), "trial": np.tile(np.arange(8), 9)}
    return pd.DataFrame({**trials, "choice": choices, **data.trial_labels})


def test_arrays_take_columns_flat_or_by_sequence(data, expected):
    for shape in (-1,), (3, 24):
        columns = {name: each.reshape(shape) for name, each in data.trial_labels.items()}
        fits = fastvb.fit(data.choices.reshape(3, 24), RICH, columns=columns, threads=1)
        np.testing.assert_array_equal(fits.probability.mean, expected)


@pytest.mark.parametrize("day", ["day", "session"])
def test_shuffled_days_are_chained_though_the_trial_count_restarts(table, expected, day):
    shuffled = table.sample(frac=1, random_state=0).sort_values("subject", kind="stable")
    model = replace(RICH, days=Days(day))
    fits = fastvb.fit(shuffled.rename(columns={"day": day}), model, session="subject", threads=1)
    np.testing.assert_array_equal(fits.probability.mean, expected)


def test_a_column_called_session_holds_the_days_if_the_model_says_so(table):
    one = table[table.subject == 1].rename(columns={"day": "session"})
    assert len(fastvb.fit(one, replace(RICH, days=Days("session")), threads=1)) == 1


@pytest.mark.parametrize(
    "names",
    [
        ["Wed", "Fri", "Mon"],
        ["30.01.2024", "01.02.2024", "02.11.2024"],
        ["2024-01-30", "2024-02-01", "2024-11-01"],
    ],
)
def test_named_days_may_have_a_file_each(table, expected, tmp_path, names):
    paths = [tmp_path / f"{name}.csv" for name in names]
    for path, (_, rows) in zip(paths, table.groupby("day"), strict=True):
        rows.assign(day=path.stem).to_csv(path, index=False)
    given = paths[::-1] if "-" in names[0] else paths  # ISO dates sort themselves
    fits = fastvb.fit(given, RICH, session="subject", threads=1)
    np.testing.assert_array_equal(fits.probability.mean, expected)


def test_a_streamed_fit_cuts_the_columns_with_its_pieces(data, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "PIECE_BYTES", 1)
    days = {"day": data.trial_labels["day"]}
    path = fastvb.simulate(
        RICH, sessions=3, trials=24, missed=0.1, columns=days, output=tmp_path / "data.h5"
    )
    with fastvb.fit(path, RICH, output=tmp_path / "fits.h5", threads=1) as fits:
        np.testing.assert_array_equal(fits.probability.mean, expected)
        assert fits.model == RICH


def test_the_digest_covers_the_columns_that_are_read_and_no_others(data, tmp_path):
    def digest(**changed):
        fastvb.fit(data, RICH, columns=changed, output=tmp_path / "fits.h5", threads=1).close()
        with h5py.File(tmp_path / "fits.h5") as file:
            return file.attrs["data_digest"]

    assert digest() == digest(note=np.arange(24)) != digest(rt=data.trial_labels["rt"] * 1.01)


def test_a_vector_simulation_survives_its_files(tmp_path):
    model = replace(VECTOR, coupling=fastvb.Coupling())
    made = fastvb.simulate(model, trials=[3, 2])
    assert made.trial_labels["cue"].tolist() == ["a", "b", "a", "a", "b"]
    fastvb.save_data(made, tmp_path / "saved.h5")
    for path in (
        tmp_path / "saved.h5",
        fastvb.simulate(model, trials=[3, 2], output=tmp_path / "s.h5"),
    ):
        again = fastvb.load_data(path)
        np.testing.assert_equal(again.truth, made.truth)
        assert again.trial_labels["cue"].tolist() == made.trial_labels["cue"].tolist()
    assert made.truth["state"].shape == (5, 2)
    assert made.truth["retention_matrix"].shape == (2, 2, 2)


def test_refusals_come_before_any_output(data, table, tmp_path):
    def refused(error, words, given=data, model=RICH, **options):
        with pytest.raises(error, match=words):
            fastvb.fit(given, model, output=tmp_path / "fits.h5", **options)
        assert not list(tmp_path.iterdir())

    refused(ModelError, "structured", method="meanfield")
    refused(ModelError, "structured", method="em", correct=1)
    refused(DataError, "no column 'rt'", table.drop(columns="rt"), session="subject")
    refused(DataError, "columns={'dB/SPL %'", [0, 1, 1])
    refused(DataError, "one value a trial", columns={"rt": [1.0, 2.0]})
    refused(DataError, "on trial 24 of sequence 2", columns={"rt": np.r_[np.ones(71), 0]})
    refused(DataError, "Leave it out of --session", table, session="subject,day")
    refused(DataError, "needs its day", columns={"day": ["Mon"] * 23 + [""]})
    wide = Model(choices=16, states="per_choice")
    refused(DataError, "GB on one thread", np.zeros(100_000, int), wide)
    refused(DataError, "GB on one thread", np.zeros(100_000, int), Model(), effort=100)
    with pytest.raises(ModelError, match="'rt' is not a covariate"):
        fastvb.simulate(RICH, trials=2, columns={"rt": [1, 1]})
