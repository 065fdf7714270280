"""Figures and the dataset report: they show the fit's numbers, and users' text stays text."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastvb
from fastvb.cli.main import run
from fastvb.reports import page
from fastvb.results import averages, predictive_checks

CHOICES = ["$\\frac$", "<script>x</script>", "_c"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"rat": np.repeat(["<b>$x^$", "b"], 40), "cue": random.choice(2, 80)})
    frame["best"] = np.array(CHOICES)[frame["cue"]]
    knows = random.random(80) < np.tile(np.linspace(-0.5, 2, 40), 2)
    frame["choice"] = np.where(knows, frame["best"], random.choice([*CHOICES, None], 80))
    frame.loc[(frame["rat"] == "b") & (frame["cue"] == 1), "choice"] = None
    return frame


@pytest.fixture(scope="module")
def fits(frame):
    return fastvb.fit(frame, session="rat", stimulus="cue", correct="best")


def test_the_session_figure_shows_the_fit(fits, frame):
    shown = fastvb.plot(fits, 0, figure=Figure())
    index = fits.where(rat="<b>$x^$")
    assert shown.responses.get_title() == r"rat <b>\$x^\$"
    assert [axes.get_title() for axes in shown.state] == [
        f"cue {n}" for n in fits.labels.cue[index]
    ]
    for sequence, state, probability in zip(index, shown.state, shown.probability, strict=True):
        fit = fits[sequence]
        curves = [line.get_ydata() for line in state.lines + probability.lines[:3]]
        expected = [fit.state.mean, fit.filtered_state.mean, *fit.probability.mean.T]
        np.testing.assert_array_equal(curves, expected)
        band = probability.collections[2].get_paths()[0].vertices[:, 1]
        assert set(band) == {*fit.probability.lower[:, 2], *fit.probability.upper[:, 2]}
    marks = [line for line in shown.responses.lines if line.get_marker() == "s"]
    trials = sorted(np.concatenate([line.get_xdata() for line in marks]))
    assert trials == (np.flatnonzero(frame["choice"][:40] == fits.choice_labels[1]) + 1).tolist()


def test_a_figure_replaces_only_a_figure(fits, capsys):
    fits.save("fits.h5")
    for name in ("a.png", "a.svg", "a.pdf"):
        for which in ("--sequences=0", "--where=rat=b,cue=1"):
            assert run(["plot", "fits.h5", "-o", name, "--dpi=20", which]) == 0
    Path("photo.png").write_bytes(b"mine")
    for options, message in [
        ("-o photo.png", "left alone"),
        ("-o a.txt", "must end in"),
        ("-o b.png --session 2", "from 0 to 1"),
        ("-o b.png --where rats=b", "Did you mean 'rat'"),
    ]:
        assert run(["plot", "fits.h5", *options.split()]) == 1
        assert message in capsys.readouterr().err
    assert Path("photo.png").read_bytes() == b"mine"


def test_averages_agree_with_pandas(fits, monkeypatch):
    monkeypatch.setattr(averages, "MOST_BINS", 5)
    trials = fits.trials().dropna(subset="score")
    width = -(-np.diff(fits.offsets).max() // 5)
    groups = trials.groupby(["cue", (trials["sequence_trial"] - 1) // width])
    found = averages.average_curves(fits.contents, fits.labels.cue.astype(int))
    for name, values in (("score", found.observed), ("p_correct_mean", found.fitted)):
        assert values[found.responses > 0, 0] == pytest.approx(groups[name].mean().tolist())
    missed, _ = averages.agreement(fits.contents)
    assert missed == pytest.approx(
        fits.trials()["score"].isna().groupby(fits.trials().sequence).mean()
    )


def test_the_checked_statistics_stay_inside_sequences():
    made = np.array([1, 1, 0, 0, -1, 0, 0, 2, 2])[:, None]
    found = predictive_checks.shares(made, np.array([0, 6, 9]), np.array([0, 0]))
    assert np.ravel(list(found.statistics.values())) == pytest.approx([0.5, 1 / 3, 0.5, 0.6, 0.4])
    np.testing.assert_array_equal(found.curve[:, 0], [0.5, 0, 0.5, 1, np.nan, 1])


def test_the_report_counts_flags_and_escapes(fits):
    fits.save("fits.h5")
    assert run(["report", "fits.h5", "-o", "r.html", "--by", "rat", "--title", "<i>"]) == 0
    html = Path("r.html").read_text(encoding="utf-8")
    assert not any(tag in html for tag in ("<script", "<b>", "<i>"))
    assert "rat &lt;b&gt;$x^$" in html
    assert "1 flagged as no_data" in html
    assert "100% of the trials were missed" in html
    assert "Read 80 trials: 2 sessions, 4 sequences" in html
    assert "precision Gamma(shape" in html


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([[0, 2, 1, 1], [1]], {"keep": "parameters"}, "were not kept"),
        ([[-1]], {"correct": 0}, "need a fitted sequence"),
        ([[0, 0, 1, 0, 1, 1, 1] * 20], {"method": "em", "chance": 0.25}, "Smith and Brown"),
    ],
)
def test_odd_datasets_get_a_report(data, options, expected):
    fastvb.report(fastvb.fit(data, **options), "r.html")
    assert expected in Path("r.html").read_text(encoding="utf-8")


def test_the_papers_example_reads_as_in_the_paper(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["paper_figure.py", "-o", "figure.png"])
    runpy.run_module("scripts.paper_figure", run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[1] for row in rows[1:4]] == ["never", "learned", "never"]
    assert float(next(row for row in rows[5:] if row[1] == "A")[-1]) > 0.5
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
