"""Ranking fits by their evidence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import (
    DataError,
    Model,
    OutputError,
)
from fastvb.cli.main import run
from fastvb.studies.comparison import shared_wins
from tests.support.richer import RT, SIGNALS

COINS = {"fair": 0.5, "loaded": 0.8}
SESSIONS = [[0] * 9, [0, 1] * 3, [0, 0, 0, -1, 0, 1, 0, 0], [-1, -1]]


def coin(chance, sessions=SESSIONS, **options):
    """A fit whose evidence is known: nothing in its model affects the choices but a constant."""
    model = Model(slope=0.0, intercept=np.log([chance, 1 - chance]), precision=1.0)
    return fastvb.fit(sessions, model, progress=False, **options)


def test_the_ranking_equals_exact_evidence():
    exact = {
        name: np.array([s.count(0) * np.log(p) + s.count(1) * np.log(1 - p) for s in SESSIONS])
        for name, p in COINS.items()
    }
    gain = exact["loaded"] - exact["fair"]
    result = fastvb.compare({name: coin(chance) for name, chance in COINS.items()})
    overall = result.overall
    assert overall["fit"].tolist() == ["loaded", "fair"]
    for name, expected in {
        "log_evidence": [exact["loaded"].sum(), exact["fair"].sum()],
        "difference": [0, -gain.sum()],
        "difference_se": [0, gain.std(ddof=1) * 2],
        "probability": 1 / (1 + np.exp([-gain.sum(), gain.sum()])),
        "wins": [2.5, 1.5],
    }.items():
        np.testing.assert_allclose(overall[name], expected, atol=0.1, rtol=0.01, err_msg=name)
    assert result.sequences["best"].fillna("tie").tolist() == ["loaded", "fair", "loaded", "tie"]
    np.testing.assert_allclose(result.sequences["margin"], np.abs(gain), atol=0.1)


def test_a_failed_sequence_leaves_every_total_and_is_reported():
    fair, loaded = map(coin, COINS.values())
    loaded.arrays["log_evidence"][0] = np.nan
    result = fastvb.compare(fair, loaded)
    table = result.overall.set_index("fit")
    assert table.loc["fit 0", "log_evidence"] == pytest.approx(fair.log_evidence[1:].sum())
    assert table.loc["fit 1", "failed"] == 1
    assert "1 of 4 sequences have a failed fit" in repr(result)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"sessions": SESSIONS[:3]}, "4 sequences and 25 trials against 3 sequences"),
        ({"sessions": [[0] * 8 + [1], *SESSIONS[1:]]}, "different data"),
        ({"sessions": SESSIONS[::-1]}, "different data"),
        ({"method": "meanfield"}, "by structured and fit 1 by meanfield"),
    ],
)
def test_other_data_or_another_method_is_refused(other, words):
    with pytest.raises(DataError, match=words):
        fastvb.compare(coin(0.5), coin(0.8, **other))


def test_the_command_prints_and_saves_with_the_labels(tmp_path, capsys):
    data = replace(coin(0.5).data, labels={"best": np.array(["=a", "b", "c", "d"])})
    paths = [str(tmp_path / f"{name}.h5") for name in COINS]
    for path, chance in zip(paths, COINS.values(), strict=True):
        coin(chance, data).save(path)
    assert run(["compare", *paths]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[0] == paths[1]
    assert run(["compare", *paths, "-o", str(tmp_path / "table.csv")]) == 0
    table = pd.read_csv(tmp_path / "table.csv")
    assert (table["label_best"][0], table["best"][1]) == ("'=a", paths[0])
    with pytest.raises(OutputError, match="also an input"):
        fastvb.compare(paths).save(paths[0])
    for wrong, words in ([paths[0]], "at least two"), (paths[:1] * 2, "given twice"):
        with pytest.raises(DataError, match=words):
            fastvb.compare(wrong)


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


def test_a_tie_is_shared_and_a_failure_has_no_winner():
    evidence = np.array([[-1, -2, -3], [-5, -4, -4], [np.nan, -1, -2]])
    assert shared_wins(evidence).tolist() == [1, 0.5, 0.5]
