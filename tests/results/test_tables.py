"""The table with a row a trial."""

import pandas as pd
import pytest

from fastvb.cli.main import run


def test_the_trial_table_maps_back_to_the_input(table, tmp_path):
    frame, fits = table
    trials = fits.trials()
    source = frame.iloc[trials["row"]].reset_index(drop=True)
    for name in ("rat", "tone", "trial", "choice"):
        assert trials[name].fillna("").tolist() == source[name].fillna("").tolist()
    assert trials["session_trial"].tolist() == (source["trial"] - 4).tolist()
    ranks = source.groupby(["rat", "tone"])["trial"].rank()
    assert trials["sequence_trial"].tolist() == ranks.tolist()
    assert trials["score"].sum() == (frame["choice"] == frame["best"]).sum()
    assert trials["score"].isna().sum() == frame["choice"].isna().sum()
    left = trials[source["best"] == "left"]
    assert left["p_correct_lower"].tolist() == left["probability_lower_left"].tolist()

    fits.save(tmp_path / "fits.h5")
    line = ["summary", str(tmp_path / "fits.h5"), "--by", "trial"]
    assert run(line) == run([*line, "-o", str(tmp_path / "trials.csv")]) == 0
    written = pd.read_csv(tmp_path / "trials.csv")
    assert written["p_correct_mean"].to_numpy() == pytest.approx(trials["p_correct_mean"])
    assert set(written["rat"]) == {"'=a", "b"}
