"""xarray and ArviZ."""

from dataclasses import replace

import numpy as np
import pytest

import fastvb


def test_exports_keep_values_and_labels(table, tmp_path):
    _, fits = table
    dataset = fits.to_xarray([3, 1])
    assert float(dataset["slope_mean"].sel(sequence=1, choice="right")) == fits[1].slope.mean[1]
    own = dataset["probability_mean"].where(dataset["trial_sequence"] == 1, drop=True)
    np.testing.assert_array_equal(own, fits[1].probability.mean)
    np.testing.assert_array_equal(dataset["row"], fits.trial_labels.row[dataset["trial"]])
    dataset.to_netcdf(tmp_path / "fits.nc", engine="h5netcdf")

    tree, drawn = fits.to_arviz(30), fits.sample(30)
    assert tree["posterior"]["slope"].dims == ("chain", "draw", "sequence", "choice")
    np.testing.assert_array_equal(tree["posterior"]["state"][0].T, drawn.state)
    assert tree["observed_data"]["choices"].values.tolist() == [c for c in fits.choices if c >= 0]
    summed = tree["log_likelihood"]["choices"].groupby("trial_sequence").sum()
    assert pytest.approx(drawn.log_likelihood, abs=1e-3) == summed[0].values.T


@pytest.mark.filterwarnings("ignore")  # ArviZ's, about one chain and about its own future
def test_arviz_summarises_a_pooled_fit_and_its_populations():
    arviz = pytest.importorskip("arviz")
    data = fastvb.simulate({"choices": 2}, sessions=8, trials=12, correct=1)
    data = replace(data, labels={"subject": np.arange(8), "dose": np.repeat([0.0, 0.5], 4)})
    fits = fastvb.fit(data, share="dose", pool="subject")
    exported = fits.to_arviz(400, sequences=[0, 7])

    summary = arviz.summary(exported, kind="stats", round_to="none")
    expected = fits.sample(400, 7).precision.mean()
    assert float(summary.loc["precision[7]", "mean"]) == pytest.approx(expected)
    assert exported["constant_data"]["dose"].values.tolist() == [0.0, 0.5]
    assert "elpd_loo" in str(arviz.loo(exported))

    stated = fits.population().query("dose == 0.5 and parameter == 'drift'").iloc[0]
    place = {"population": "dose=0.5", "parameter": "drift"}
    assert fits.to_xarray()["population_sd_upper"].sel(place) == stated["sd_upper"]
    summary = arviz.summary(exported, group="population", kind="stats", round_to="none")
    for name in ("mean", "sd"):
        found = float(summary.loc[f"population_{name}[dose=0.5, drift]", "mean"])
        width = stated[f"{name}_upper"] - stated[f"{name}_lower"]
        assert found == pytest.approx(stated[name], abs=0.05 * width)  # 4 Monte Carlo errors
    assert fits.learned_prior(dose=0) == fits.learned_prior(dose="0.0")


def test_tables_and_exports_name_the_states(coupled, tmp_path):
    xarray = pytest.importorskip("xarray")
    coupled.save(tmp_path / "fits.h5")
    with fastvb.load(tmp_path / "fits.h5") as fits:
        summary, trials, dataset = fits.summary(), fits.trials(), fits.to_xarray()
        np.testing.assert_array_equal(fits.one_step_ahead(), coupled.one_step_ahead())
    carried = coupled.retention_matrix.mean[:, 0, 1]
    assert summary["retention_matrix_mean_stimulus a_from_stimulus $b"].tolist() == list(carried)
    np.testing.assert_array_equal(trials["state_sd_stimulus $b"], coupled.state.sd[:, 1])
    pair = {"to": "stimulus a", "from": "stimulus $b"}
    np.testing.assert_array_equal(dataset["retention_matrix_mean"].sel(pair), carried)
    posterior = coupled.to_arviz(8)["posterior"]
    assert posterior["state"].dims == ("chain", "draw", "trial", "component")
    with xarray.open_datatree(tmp_path / "fits.h5", engine="h5netcdf") as tree:
        assert tree["state_labels"].values.tolist() == ["stimulus a", "stimulus $b"]
        assert tree["noise_correlation"]["mean"].dims == ("sequence", "to", "from")
