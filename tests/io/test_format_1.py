"""Files that fastvb 0.1.0 wrote, which every later release must open. Never write them again.

The results are fits of three rats' lever presses (LRLRRRRR, RR-LRLLL and LRRLRR). Stored values
are checked exactly; whatever is computed from them may change with the methods.
"""

from pathlib import Path

import h5py
import numpy as np
import pytest

import fastvb
from fastvb import Coupling, Covariate, Days, Gamma, Normal, Status, Stimuli
from tests.support.batch import assert_same_arrays

FOLDER = Path(__file__).parents[1] / "format_1"


@pytest.mark.parametrize(("name", "count"), [("fits", 75), ("richer", 75), ("pooled", 57)])
def test_a_result_opens_whole(name, count, tmp_path):
    with fastvb.load(FOLDER / f"{name}.h5") as fits, h5py.File(FOLDER / f"{name}.h5") as file:
        assert (file.attrs["format_version"], len(fits.arrays)) == (1, count)
        for path, array in fits.arrays.items():
            stored = file[path].asstr() if file[path].dtype == object else file[path]
            np.testing.assert_array_equal(array[:], stored[:], path)
        assert fits.status_counts() == {Status.OK: 3}
        assert (fits.offsets.tolist(), fits.choice_labels) == ([0, 8, 16, 22], ("L", "R"))
        assert fits[1].choices.tolist() == [1, 1, -1, 0, 1, 0, 0, 0]
        assert fits.summary()[["rat", "correct"]].to_dict("list") == {
            "rat": ["ada", "Zoé", "cy"],
            "correct": ["R", "L", "R"],
        }
        assert fits.trials()["row"].tolist() == list(range(22))
        drawn = fits.sample(8).probability
        np.testing.assert_allclose(drawn.sum(axis=-1), np.ones((22, 8)))
        fits.save(tmp_path / "copy.h5")
        with fastvb.load(tmp_path / "copy.h5") as copy:
            assert_same_arrays(copy, fits)
            assert (copy.model, copy.settings) == (fits.model, fits.settings)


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
        again = fits.sample(2000).probability.mean(axis=1)
        np.testing.assert_allclose(again, fits.probability.mean, atol=0.05)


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


def test_a_pooled_result_keeps_its_population():
    with fastvb.load(FOLDER / "pooled.h5") as fits:
        assert (fits.settings.pool, fits.group.tolist()) == ("rat", [0, 1, 2])
        assert fits.log_evidence[2] == -4.955342221285849
        means = fits.population().set_index("parameter")["mean"]
        assert means["drift"] == pytest.approx(1.163622, abs=1e-6)
        assert fits.learned_prior().retention.mean == pytest.approx(0.843244, abs=1e-6)


def test_a_data_file_opens_and_fits():
    data = fastvb.load_data(FOLDER / "data.h5")
    assert (data.choices.tolist(), data.offsets.tolist()) == ([0, 1, 0, 1, 0, 0, 1, 1], [0, 5, 8])
    assert (data.correct.tolist(), data.choice_labels) == ([2, 0], ("0", "1", "2"))
    assert data.truth["precision"].tolist() == [2.9207268778269464, 9.181726446655047]
    assert fastvb.fit(FOLDER / "data.h5").probability.mean.shape == data.truth["probability"].shape
