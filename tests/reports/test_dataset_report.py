"""The dataset report says what was fitted, and users' text stays text."""

from pathlib import Path

import pytest

import fastvb
from fastvb.cli.main import run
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
