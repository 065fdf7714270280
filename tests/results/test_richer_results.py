"""What users do with a richer model: its file, its answers, studies and the command line."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import Coupling, Covariate, DataError, Days, Model, ModelError, Signal, Stimuli
from fastvb.cli.main import run
from fastvb.reports.methods_paragraph import methods_paragraph
from fastvb.reports.style import new_figure
from fastvb.studies.study_file import read_study

TONE, RT = Covariate("tone"), Signal("rt", "lognormal", deadline=3.0)
SIGNALS = Model(choices=2, reference=0, covariates=[TONE], signals=[RT], days=Days("day"))
COUPLED = Model(
    choices=2,
    states="per_stimulus",
    stimuli=Stimuli("cue", ["a", "$b"], [0, 1]),
    coupling=Coupling(),
)


@pytest.fixture(scope="module")
def signals():
    return fastvb.fit(fastvb.simulate(SIGNALS, trials=[30, 20]), SIGNALS, threads=1)


@pytest.fixture(scope="module")
def coupled():
    return fastvb.fit(fastvb.simulate(COUPLED, trials=[30, 20]), COUPLED, threads=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('states = "per_choise"', "Did you mean 'per_choice'"),
        ('states = "per_stimulus"', "go together"),
        ('states = "per_choice"\nslope = 2', "every slope is 1"),
        ("[coupling]", "need a vector state"),
        ('states = "per_choice"\nretention = 0.9\n[coupling]', "leave retention out"),
        ('[covariates]\nname = "a"', r"as \[\[covariates\]\] gives"),
        ('[[covariates]]\nname = "a"\nwieght = 1', "Did you mean 'weight'"),
        ('[[covariates]]\nname = "a"\ndrifts = true', "need a vector state"),
        ('[[covariates]]\nname = "previous_choice"\non = "state"', "cannot be on the state"),
        ('[[covariates]]\nname = "a"\n[[covariates]]\nname = "a"', "one name twice"),
        ('[[signals]]\nname = "rt"', "needs kind"),
        ('[[signals]]\nname = "n"\nkind = "poisson"\ndeadline = 2', "no deadline"),
        ('states = "per_choice"\n[[signals]]\nname = "n"\nkind = "gamma"', "single state"),
        ("[days]", "needs column"),
    ],
)
def test_a_mistake_in_a_model_file_is_named(text, words, tmp_path):
    (path := tmp_path / "m.toml").write_text(text)
    with pytest.raises(ModelError, match=rf"m\.toml: .*{words}"):
        fastvb.fit([0, 1], path)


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


def test_the_noise_correlation_summarises_its_draws(coupled):
    noise = coupled.sample(512, 1).noise_matrix[0, :, 0, 1]
    exact, found = 2 * noise / (1 + noise**2), coupled[1].noise_correlation
    assert found.mean[0, 1] == pytest.approx(exact.mean(), abs=0.03)
    ends = found.lower[0, 1], found.upper[0, 1]
    np.testing.assert_allclose(ends, np.quantile(exact, [0.025, 0.975]), atol=0.1)


def test_a_forecast_takes_the_future_covariates(signals):
    with pytest.raises(DataError, match="needs 'tone'"):
        signals.forecast(2)
    with pytest.raises(DataError, match="tone is nan"):
        signals.forecast(2, columns={"tone": [0, np.nan]})
    ahead = signals.forecast(2, [1, 0], columns={"tone": [[3, -3], [0, 1]]})
    data = signals.data
    columns = {
        name: [np.append(values[:30], each[0]), np.append(values[30:], each[1])]
        for name, each in {
            "tone": [[0, 1], [3, -3]],
            "rt": [[np.nan] * 2] * 2,
            "day": [[1, 1]] * 2,
        }.items()
        for values in [data.trial_labels[name]]
    }
    longer = [np.append(each, [-1, -1]) for each in np.split(data.choices, [30])]
    by_hand = fastvb.fit(longer, SIGNALS, columns=columns, threads=1)
    np.testing.assert_allclose(ahead.mean, [by_hand[i].probability.mean[-2:] for i in (1, 0)])


def test_history_limits_a_forecast_and_follows_fresh_replicates():
    sticky = Covariate("previous_choice", weight=30.0)
    fits = fastvb.fit([1, 1, -1, 0, 0], Model(slope=0.0, covariates=[sticky]), threads=1)
    assert fits.forecast(1).mean[0, 0, 0] > 0.999
    with pytest.raises(ModelError, match="1 trial ahead"):
        fits.forecast(2)
    along, afresh = fits.replicate(100), fits.replicate(100, afresh=True)
    assert (along[1] == 1).all() and (along[4] == 0).all()
    assert (afresh[[0, 3]] == afresh[[1, 4]]).all() and (afresh[1] != afresh[3]).any()


def test_one_step_ahead_knows_nothing_of_the_trial_or_later_ones():
    choices = np.array([0, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 1])
    one, other = (
        fastvb.fit(each, correct=1, threads=1).one_step_ahead(threads=1)
        for each in (choices, np.append(choices[:9], [0, 0, 0]))
    )
    np.testing.assert_allclose(one[:10], other[:10], atol=1e-6)
    assert (one[10:, 1] > other[10:, 1] + 0.05).all()
    with pytest.raises(ModelError, match="structured"):
        fastvb.fit(choices, method="meanfield").one_step_ahead()


def test_only_fits_that_observe_the_same_signals_compare(signals):
    def other(columns=None, **changes):
        return fastvb.fit(signals.data, replace(SIGNALS, **changes), columns=columns, threads=1)

    rival = other(covariates=[], signals=[replace(RT, kind="gamma")])
    assert len(fastvb.compare(signals, rival).overall) == 2
    for rival in other(signals=[]), other(signals=[replace(RT, deadline=1.0)]):
        with pytest.raises(DataError, match="signal 'rt'"):
            fastvb.compare(signals, rival)
    with pytest.raises(DataError, match="different data"):
        fastvb.compare(signals, other({"rt": signals.trial_labels.rt * 1.01}))


def test_each_stimulus_is_drawn_over_its_own_trials(coupled):
    line = fastvb.plot_probability(coupled, 1, new_figure()[1][0, 0]).lines[1]
    np.testing.assert_array_equal(line.get_xdata(), np.arange(2, 21, 2))
    np.testing.assert_array_equal(line.get_ydata(), coupled[1].probability.mean[1::2, 1])


def test_the_methods_paragraph_names_each_addition(signals, coupled):
    for words in "covariate tone", "signal rt", "censored at 3", "Days (day)":
        assert words in methods_paragraph(signals)
    assert "coupled" in methods_paragraph(coupled) and "slope" not in methods_paragraph(coupled)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SIGNALS, {"weight_tone", "rt_slope", "rt_log_spread"}),
        (COUPLED, {"retention_matrix", "noise_correlation"}),
    ],
)
def test_a_study_scores_and_ranks_the_models_own_quantities(model, names):
    result = fastvb.recover({"model": model, "trials": 12, "replicates": 80}, threads=1)
    scores = result.recovery.set_index("quantity")
    assert names | {"state"} <= set(scores.index) & set(result.calibration["quantity"])
    assert scores["coverage"].min() > 0.85
    assert set(result.calibration["verdict"]) == {"pass"}


def test_a_study_varies_a_named_term_and_may_fit_without_it():
    study = {"trials": 10, "replicates": 4, "truth": SIGNALS, "model": {"choices": 2}}
    study["grid"] = {"truth.covariates.tone.weight": [0.0, 50.0]}
    data, fits = fastvb.regenerate(study, 0, cell=1)
    assert (data.choices == (data.trial_labels["tone"] > 0)).all() and fits.model.is_plain
    assert "weight_tone" not in set(fastvb.recover(study, threads=1).recovery["quantity"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"methods": ["meanfield"]}, "structured"),
        ({"truth": {"covariates": []}}, "fixed at 0"),
        ({"grid": {"model.signals.tr.slope": [0]}}, "only one: rt"),
        ({"model": {"covariates": [{"name": "previous_reward"}]}}, "`correct`"),
    ],
)
def test_a_study_that_cannot_run_is_refused(keys, words):
    with pytest.raises(ModelError, match=words):
        read_study({"trials": 10, "model": SIGNALS, **keys})


def test_sharing_and_contrasts_refuse_a_richer_model(signals):
    data = replace(signals.data, labels={"subject": np.arange(2)})
    with pytest.raises(ModelError, match="Sharing and pooling do not cover"):
        fastvb.fit(data, SIGNALS, share="subject")
    with pytest.raises(ModelError, match="contrast"):
        signals.contrast("subject")


@pytest.mark.parametrize(
    ("text", "column", "section"),
    [
        ('[[signals]]\nname = "rt"\nkind = "gamma"', "rt_slope_mean", "States and signals"),
        (
            'states = "per_choice"\n[coupling]',
            "noise_correlation_sd_choice 0_from_choice 1",
            "Coupling",
        ),
    ],
)
def test_the_command_line_from_simulation_to_report(text, column, section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.toml").write_text(f"choices = 2\n{text}")
    for command in (
        "simulate -o data.h5 --sessions 1 --trials 20 --model m.toml",
        "fit data.h5 -o fits.h5 --model m.toml --threads 1",
        "summary fits.h5 -o table.csv",
        "plot fits.h5 -o figure.svg",
        "report fits.h5 -o report.html",
    ):
        assert not run(command.split())
    assert np.isfinite(pd.read_csv("table.csv")[column]).all()
    assert f">{section}<" in Path("report.html").read_text(encoding="utf-8")
