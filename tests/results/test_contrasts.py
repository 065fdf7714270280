"""Contrasts: the classical tests as oracles, and the subject as the unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastvb
from fastvb import ModelError
from fastvb.cohorts.groups import take
from fastvb.reports import page
from fastvb.results.contrasts import cut_lengths, difference, matched
from fastvb.results.parameter_contrasts import deals
from tests.support.cohorts import DRIFT_ONLY, cohort
from tests.support.richer import SIGNALS


@pytest.mark.parametrize("seed", range(3))
def test_pure_designs_are_welch_and_paired(seed):
    one, other = np.random.default_rng(seed).normal(0, [[[1]], [[3]]], (2, 9, 4))
    first = np.arange(9)[:, None] < 3
    apart = np.where(first, one, np.nan), np.where(first, np.nan, other)
    for pair, test in (
        ((one, other), stats.ttest_rel(one, other)),
        (apart, stats.ttest_ind(one[:3], other[3:], equal_var=False)),
    ):
        found = difference(*pair, 0.9)
        assert [found["lower"], found["upper"]] == pytest.approx(
            np.array(test.confidence_interval(0.9))
        )
        assert found["probability_positive"] == pytest.approx(stats.t.cdf(test.statistic, test.df))


def test_a_mixed_design_keeps_its_error_rate():
    random = np.random.default_rng(20)
    one, other = 2 * random.normal(size=(16, 8000)) + random.normal(size=(2, 16, 8000))
    one[:4], other[-3:] = np.nan, np.nan
    found = difference(one, other, 0.95)
    assert 0.025 < np.mean((found["lower"] > 0) | (found["upper"] < 0)) < 0.055


def test_borrowing_between_subjects_does_not_narrow_a_contrast():
    data = cohort([0.1, 0.2, 0.6, 0.7, 0.3, 0.5], 10, 10, seed=21)
    ways = {"share": "subject"}, {"share": "half"}, {"share": "half", "pool": "subject"}
    own, *others = (fastvb.fit(data, DRIFT_ONLY, **way).contrast("half").table for way in ways)
    assert own["design"].unique() == ["between"]
    assert (own["lower"] < 0).all()
    for table in others:
        assert table.equals(own)


def test_lengths_are_matched_without_favouring_the_longest():
    lengths, level = (
        np.repeat([9, 12, 20, 9, 15], [1000, 1000, 2000, 3000, 1000]),
        np.arange(8000) // 4000,
    )
    cut = cut_lengths(lengths, level)
    assert (cut[4000:] == lengths[4000:]).all()
    assert set(cut) == {9, 12, 15}
    assert [np.mean(cut[lengths == each] > 9) for each in (12, 20)] == pytest.approx(
        [1 / 3] * 2, abs=0.04
    )
    assert (cut_lengths(np.array([5, 5, 8, 8]), np.array([0, 0, 1, 1])) == 5).all()


def test_amounts_are_matched_quantile_by_quantile():
    amounts, level = np.array([9, 30, 12, 8, 40, 20, 11, 50]), np.array([0, 0, 0, 1, 1, 1, 2, 2])
    assert matched(amounts, level).tolist() == [8, 30, 12, 8, 30, 12, 8, 30]


@pytest.mark.parametrize(
    ("share", "sequences", "trials"), [("subject", 2, 24), ("subject", 12, 8), (None, 12, 8)]
)
def test_unequal_amounts_of_data_make_up_no_difference(share, sequences, trials):
    """The subjects are all alike, and one half has fewer sequences or shorter ones."""
    data = cohort([0.15] * 60, 12, 24, seed=24)
    poor = data.labels["half"] == 1
    kept = np.flatnonzero(~poor | (data.labels["block"] < sequences))
    data = take(data, kept, np.where(poor, trials, 24)[kept])
    table = fastvb.fit(data, share=share, level=0.99).contrast("half").table
    assert len(table) == (5 if share else 3)
    assert ((table["lower"] < 0) & (table["upper"] > 0)).all()


def test_a_richer_level_is_dealt_into_populations_as_poor_as_the_poorest():
    data = cohort([0.15] * 4, 6, 10, seed=26)
    level = data.labels["half"]
    assert not deals(data, level, data.labels["subject"]).any()
    data = take(data, np.flatnonzero((level == 0) | (data.labels["block"] < 2)))
    level, block = data.labels["half"], data.labels["block"]
    assert (deals(data, level, data.labels["subject"]) == np.where(level, 0, block % 3)).all()


def test_dealt_populations_are_averaged_even_if_a_subject_is_not_in_all():
    data = cohort([0.1, 0.6] * 6, 6, 12, seed=27)
    half, block, subject = (data.labels[name] for name in ("half", "block", "subject"))
    data = take(data, np.flatnonzero(block < np.where(subject == 0, 1, np.where(half, 2, 6))))
    table = fastvb.fit(data, DRIFT_ONLY, share="subject").contrast("half").table
    row = table.set_index("quantity").loc["logit_drift"]
    deal = np.where(data.labels["half"], -1, data.labels["block"] % 3)
    dealt = replace(data, labels={**data.labels, "deal": deal})
    means = fastvb.fit(dealt, DRIFT_ONLY, share="deal", pool="subject").population()
    means = means.set_index("deal")["mean"]
    assert row["difference"] == pytest.approx(means[-1] - means.drop(-1).mean(), abs=0.01)
    assert row["subjects"] == 12
    assert 0 < row["lower"] < row["upper"]


def test_a_parameter_contrast_is_that_of_the_populations():
    fits = fastvb.fit(cohort([0.1, 0.6] * 5, 6, 12, seed=25), share="half", pool="subject")
    means = fits.population().pivot(index="parameter", columns="half", values="mean")
    means.loc["log_precision"] = np.log(2 / 3) - means.loc["log_precision"] / 2
    table = fits.contrast("half").table.set_index("quantity")
    found = table.loc[
        ["logit_drift", "retention", "log_logit_step"], ["baseline_mean", "level_mean"]
    ]
    assert found.to_numpy() == pytest.approx(
        means.loc[["drift", "retention", "log_precision"]].to_numpy()
    )


def test_logit_drift_is_the_same_on_any_scale_of_the_state():
    data = cohort([0.1, 0.6] * 4, 12, 12, seed=22)
    free = {"slope": {"mean": 0, "sd": 1}, "retention": 0.9}
    for model in (DRIFT_ONLY, free):
        table = fastvb.fit(data, model, share="subject", keep="parameters").contrast("half").table
        row = table.set_index("quantity").loc["logit_drift"]
        assert 0 < row["lower"] < 0.5 < row["upper"] + 0.05


def test_the_report_shows_contrasts_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)
    data = cohort([0.2, 0.4, 0.3], 4, 8, seed=23)
    drug = np.array(["<b>$none", "some$"], object)[data.labels["block"] % 2]
    fits = fastvb.fit(
        replace(data, labels={**data.labels, "drug": drug}), share="drug", pool="subject"
    )
    fastvb.report(fits, tmp_path / "r.html", by="drug", baseline="some$")
    html = (tmp_path / "r.html").read_text()
    assert all(words in html for words in ("<td>within", "Populations", "<td>&lt;b&gt;$none"))
    assert "<b>" not in html
    for options, words in (
        ({"by": "subject"}, "fewer than two"),
        ({"by": "drug", "baseline": "x"}, "drug takes"),
        ({"by": "drug", "subject": "rat"}, "no label 'rat'"),
    ):
        with pytest.raises(fastvb.DataError, match=words):
            fits.contrast(**options)


def test_sharing_wins_and_a_small_set_is_learned_faster(shared):

    table = pd.read_csv(shared / "data" / "association_3choice.csv").query("subject <= 12")
    columns = {"session": "subject,block", "stimulus": "stimulus", "correct": "correct_choice"}
    alone, fits = (
        fastvb.fit(table, missing=-1, share=s, **columns) for s in (None, "subject,set_size")
    )
    assert fits.log_evidence.sum() > alone.log_evidence.sum() + 100
    rows = fits.contrast("set_size", baseline=6).table.query("level == 2").set_index("quantity")
    assert rows.loc["logit_drift", "lower"] > 0 > rows.loc["crossing_trial", "upper"]


def test_sharing_and_contrasts_refuse_a_richer_model(signals):
    data = replace(signals.data, labels={"subject": np.arange(2)})
    with pytest.raises(ModelError, match="Sharing and pooling do not cover"):
        fastvb.fit(data, SIGNALS, share="subject")
    with pytest.raises(ModelError, match="contrast"):
        signals.contrast("subject")
