"""The dataset report says what was fitted, and users' text stays text."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import fastvb
from fastvb.cli.main import run
from fastvb.reports.dataset_panels import average_figure
from fastvb.reports.methods_paragraph import methods_paragraph


def test_the_methods_paragraph_names_each_addition(signals, coupled):
    for words in "covariate tone", "signal rt", "censored at 3", "Days (day)":
        assert words in methods_paragraph(signals)
    assert "coupled" in methods_paragraph(coupled) and "slope" not in methods_paragraph(coupled)


def test_the_report_counts_flags_and_escapes(awkward_fits):
    awkward_fits.save("fits.h5")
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


def test_the_methods_paragraph_spells_out_any_family_of_prior():
    fits = fastvb.fit([0, 1, 1], {"retention": {"a": 9, "b": 1.5}}, correct=1)
    assert (
        "precision Gamma(shape 1, rate 0.2); retention Beta(a 9, b 1.5); drift fixed at 0; "
    ) in methods_paragraph(fits)


@pytest.mark.parametrize(
    ("record", "by_importance", "by_chains"),
    [
        ({"sampler": "importance"}, True, False),
        ({"sampler": "chains"}, False, True),
        ({}, True, True),
    ],
)
def test_the_methods_paragraph_names_what_ran(awkward_fits, record, by_importance, by_chains):
    settings = replace(awkward_fits.settings, pool="rat")
    populations = [{"labels": {}, **record}]
    fits = fastvb.Fits(replace(awkward_fits.contents, settings=settings, populations=populations))
    text = methods_paragraph(fits)
    assert ("expectation propagation" in text) == by_importance
    assert ("Markov chain" in text) == by_chains
    assert "variational" not in text and "J Neurosci 24:447" in text


def test_averages_by_a_label_have_a_panel_a_choice_and_a_colour_a_value():
    data = replace(
        fastvb.simulate({"choices": 4}, sessions=9, trials=10), labels={"a": np.arange(9)}
    )
    fits = fastvb.fit(data, method="meanfield")
    panels = average_figure(fits, "a").axes
    assert len(panels) == 4
    for choice, axes in enumerate(panels):
        curves = [line for line in axes.lines if line.get_linestyle() == "-"]
        assert len({to_hex(line.get_color()) for line in curves}) == 9
        assert curves[5].get_ydata() == pytest.approx(fits[5].probability.mean[:, choice])


@pytest.mark.filterwarnings("error:Glyph")
def test_labels_in_any_script_are_drawn_or_spelt_out():
    in_another_font, in_none = "の", "\U000e0fff"  # matplotlib's STIX has the first
    labels = {"组": np.array([in_another_font, "실험군", in_none])}
    fits = fastvb.fit(
        replace(fastvb.simulate(sessions=3, trials=5), labels=labels), method="meanfield"
    )
    axes = fastvb.plot_average(fits, "组", Figure().subplots())
    axes.figure.savefig("figure.png", dpi=20)
    names = "".join(text.get_text() for text in axes.get_legend().get_texts())
    assert in_another_font in names and "[E0FFF]" in names
