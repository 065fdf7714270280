"""A session's figure shows the fit's numbers."""

import runpy
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastvb
from fastvb.cli.main import run
from fastvb.reports.style import new_figure


def test_each_stimulus_is_drawn_over_its_own_trials(coupled):
    line = fastvb.plot_probability(coupled, 1, new_figure()[1][0, 0]).lines[1]
    np.testing.assert_array_equal(line.get_xdata(), np.arange(2, 21, 2))
    np.testing.assert_array_equal(line.get_ydata(), coupled[1].probability.mean[1::2, 1])


def test_the_session_figure_shows_the_fit(awkward_fits, awkward_table):
    shown = fastvb.plot(awkward_fits, 0, figure=Figure())
    index = awkward_fits.where(rat="<b>$x^$")
    assert shown.responses.get_title() == r"rat <b>\$x^\$"
    assert [axes.get_title() for axes in shown.state] == [
        f"cue {n}" for n in awkward_fits.labels.cue[index]
    ]
    for sequence, state, probability in zip(index, shown.state, shown.probability, strict=True):
        fit = awkward_fits[sequence]
        curves = [line.get_ydata() for line in state.lines + probability.lines[:3]]
        expected = [fit.state.mean, fit.filtered_state.mean, *fit.probability.mean.T]
        np.testing.assert_array_equal(curves, expected)
        band = probability.collections[2].get_paths()[0].vertices[:, 1]
        assert set(band) == {*fit.probability.lower[:, 2], *fit.probability.upper[:, 2]}
    marks = [line for line in shown.responses.lines if line.get_marker() == "s"]
    trials = sorted(np.concatenate([line.get_xdata() for line in marks]))
    assert (
        trials
        == (
            np.flatnonzero(awkward_table["choice"][:40] == awkward_fits.choice_labels[1]) + 1
        ).tolist()
    )


def test_a_figure_replaces_only_a_figure(awkward_fits, capsys):
    awkward_fits.save("fits.h5")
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


def test_the_papers_example_reads_as_in_the_paper(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["paper_figure.py", "-o", "figure.png"])
    runpy.run_module("scripts.paper_figure", run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[1] for row in rows[1:4]] == ["never", "learned", "never"]
    assert float(next(row for row in rows[5:] if row[1] == "A")[-1]) > 0.5
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
