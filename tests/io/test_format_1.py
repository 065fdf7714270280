"""Files that fastvb 0.1.0 wrote, which every later release must open. Never write them again.

The results are fits of three invented rats' lever presses (LRLRRRRR, RR-LRLLL and LRRLRR); the
pooled one adds a second session of each. `summaries/` holds the tables that 0.1.0 made of them.
Stored values are checked exactly; whatever is computed from them may change with the methods.
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import Coupling, Covariate, Days, Gamma, Normal, Signal, Status, Stimuli
from fastvb.io.model_file import as_model
from fastvb.reports import page
from tests.support.batch import assert_same_arrays

FOLDER = Path(__file__).parents[1] / "format_1"
ARRAY_COUNTS = {
    "fits": 75,
    "meanfield": 73,
    "em": 22,
    "parameters": 57,
    "richer": 75,
    "signals": 157,
    "per_choice": 64,
    "shared": 67,
    "pooled": 68,
}


@pytest.fixture(params=ARRAY_COUNTS)
def name(request):
    return request.param


@pytest.fixture
def fits(name):
    with fastvb.load(FOLDER / f"{name}.h5") as opened:
        yield opened


def test_a_result_opens_whole(name, fits, tmp_path):
    with h5py.File(FOLDER / f"{name}.h5") as file:
        assert (file.attrs["format_version"], len(fits.arrays)) == (1, ARRAY_COUNTS[name])
        for path, array in fits.arrays.items():
            stored = file[path].asstr() if file[path].dtype == object else file[path]
            np.testing.assert_array_equal(array[:], stored[:], path)
    assert fits.status_counts() == {Status.OK: len(fits)}
    assert (fits.offsets[:4].tolist(), fits.choice_labels) == ([0, 8, 16, 22], ("L", "R"))
    assert fits[1].choices.tolist() == [1, 1, -1, 0, 1, 0, 0, 0]
    fits.save(tmp_path / "copy.h5")
    with fastvb.load(tmp_path / "copy.h5") as copy:
        assert_same_arrays(copy, fits)
        assert (copy.model, copy.settings) == (fits.model, fits.settings)


def test_a_result_gives_the_tables_that_it_gave(name, fits, tmp_path):
    written = FOLDER / "summaries" / f"{name}.csv"
    fits.save_summary(shutil.copy(written, tmp_path))  # it is known as ours, and so replaced
    before = pd.read_csv(written)
    now = pd.read_csv(tmp_path / written.name)
    pd.testing.assert_frame_equal(now[before.columns], before, check_exact=True)
    assert now["rat"][:3].tolist() == ["ada", "Zoé", "cy"]
    assert fits.trials()["row"].tolist() == list(range(fits.offsets[-1]))


def test_a_result_draws_its_curves_again(fits):
    drawn = fits.sample(2000).probability
    np.testing.assert_allclose(drawn.sum(axis=-1), np.ones((fits.offsets[-1], 2000)))
    if fits.settings.keep == "all":
        np.testing.assert_allclose(drawn.mean(axis=1), fits.probability.mean, atol=0.05)
    assert fits.replicate(4).shape == (fits.offsets[-1], 4)


def test_a_result_makes_a_report(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)
    fastvb.report(fits, tmp_path / "report.html")
    assert "<img" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("meanfield", {"method": "meanfield", "moment_draws": 4, "draws": 2, "interval": "hpd"}),
        ("em", {"method": "em", "start": "chance", "chance": 0.4}),
        ("parameters", {"keep": "parameters", "effort": 2.0, "draws": 2}),
        ("shared", {"share": "all"}),
        ("pooled", {"share": "drug", "pool": "rat"}),
    ],
)
def test_a_result_keeps_its_settings(fits, settings):
    assert settings.items() <= fits.settings.in_use().items()


def test_a_plain_result_keeps_its_values():
    with fastvb.load(FOLDER / "fits.h5") as fits:
        settings, model = fits.settings, fits.model
        assert (settings.method, settings.seed, settings.level) == ("structured", 3, 0.9)
        assert (model.precision, model.correct_slope) == (Gamma(1, 0.2), Normal(2, 0.5))
        assert fits.log_evidence[0] == -5.017576252963988
        assert fits.learning_trial.tolist() == [6, -1, -1]
        assert fits.summary()["outcome"].tolist() == ["learned", "never learned", "never learned"]
        last = fits.trials(1).iloc[-1]
        assert (last.p_correct_mean, last.p_correct_lower) == (
            0.7776528508525233,
            0.3418888382692931,
        )
        assert (fits[0].draws.precision[2], fits.draws.state.shape) == (1.4875696897506714, (22, 4))


def test_a_richer_result_keeps_its_model_and_values():
    with fastvb.load(FOLDER / "richer.h5") as fits:
        model = fits.model
        assert (model.stimuli, model.days) == (
            Stimuli("cue", ("a", "b")),
            Days("day", Normal(1.5, 0.6)),
        )
        assert model.coupling == Coupling(Normal(0.92, 0.02), Normal(0, 0.02), Normal(0, 0.2))
        assert model.covariates == (
            Covariate("tone", weight=Normal(0, 1), log_step=Normal(-4, 1.5)),
        )
        assert (fits.state_labels, fits.state.mean.shape) == (("stimulus a", "stimulus b"), (22, 2))
        first = fits.summary().iloc[0]
        assert first["retention_matrix_mean_stimulus a_from_stimulus b"] == 0.001156990726788841
        assert first["weight_tone_mean_R"] == -0.688716491063436


def test_a_result_keeps_its_signals():
    with fastvb.load(FOLDER / "signals.h5") as fits:
        assert fits.model.signals == (
            Signal("rt", "lognormal", deadline=2.0),
            Signal("hold", "gamma"),
            Signal("licks", "poisson"),
        )
        assert fits.draws.rt_slope.shape == (3, 2)


def test_a_pooled_result_keeps_its_populations():
    with fastvb.load(FOLDER / "pooled.h5") as fits:
        assert fits.group.tolist() == list(range(6))
        spread = fits.population().set_index(["drug", "parameter"])["new_subject_sd"]
        assert spread["ketamine", "drift"] == pytest.approx(0.851614, abs=1e-6)
        learned = fits.learned_prior(drug="saline")
        assert learned.retention == as_model(FOLDER / "prior.toml", 2).retention
        accuracy = fits.contrast("drug").table.set_index("quantity").loc["accuracy"]
        assert accuracy.lower < 0.216 < accuracy.upper


def test_a_saved_prior_is_a_model_and_can_be_replaced(tmp_path):
    model = fastvb.fit([0, 1, 1], FOLDER / "prior.toml", correct=1).model
    assert model.drift == Normal(0.8566956339474016, 0.759938426807435)
    assert model.transition_correlation == 0.3180042548164938
    path = shutil.copy(FOLDER / "prior.toml", tmp_path)
    with fastvb.load(FOLDER / "pooled.h5") as fits:
        fits.save_prior(path, drug="ketamine")
        assert as_model(path, 2) == fits.learned_prior(drug="ketamine")


def test_a_data_file_opens_and_fits():
    data = fastvb.load_data(FOLDER / "data.h5")
    assert (data.choices.tolist(), data.offsets.tolist()) == ([0, 1, 0, 1, 0, 0, 1, 1], [0, 5, 8])
    assert (data.correct.tolist(), data.choice_labels) == ([2, 0], ("0", "1", "2"))
    assert data.truth["precision"].tolist() == [2.9207268778269464, 9.181726446655047]
    assert fastvb.fit(FOLDER / "data.h5").probability.mean.shape == data.truth["probability"].shape


def test_a_saved_dataset_is_the_one_that_was_fitted():
    data = fastvb.load_data(FOLDER / "saved_data.h5")
    assert data.labels["rat"].tolist() == ["ada", "Zoé", "cy"]
    with fastvb.load(FOLDER / "signals.h5") as fits:
        np.testing.assert_array_equal(data.choices, fits.data.choices)
        for column, values in fits.data.trial_labels.items():
            np.testing.assert_array_equal(data.trial_labels[column], values, column)


def test_a_richer_simulation_opens_and_fits():
    path = FOLDER / "simulation.h5"
    data = fastvb.load_data(path)
    assert set(data.trial_labels) == {"day", "rt", "tone"}
    model = fastvb.Model(
        days=Days("day"), signals=[Signal("rt", "lognormal")], covariates=[Covariate("tone")]
    )
    fits = fastvb.fit(path, model)
    for parameter in ("rt_slope", "weight_tone", "day_log_ratio"):
        assert fits[parameter].mean.shape == data.truth[parameter].shape


@pytest.mark.parametrize("study", ["study", "cohort_study"])
def test_a_studys_folder_is_taken_up_again(study, tmp_path):
    folder = shutil.copytree(FOLDER / study, tmp_path / study)
    fastvb.recover(FOLDER / f"{study}.toml", folder, report=False, progress=False)
    for written in (FOLDER / study).glob("*.csv"):
        before = pd.read_csv(written)
        now = pd.read_csv(folder / written.name)
        assert set(before.columns) <= set(now.columns)
        keys = before.columns.intersection(["cell", "method", "quantity", "generating"]).tolist()
        assert set(before.groupby(keys).groups) <= set(now.groupby(keys).groups)
