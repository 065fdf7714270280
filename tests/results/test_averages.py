"""Averages over a dataset, against pandas."""

import numpy as np
import pytest

from fastvb.results import averages


def test_averages_agree_with_pandas(awkward_fits, monkeypatch):
    monkeypatch.setattr(averages, "MOST_BINS", 5)
    trials = awkward_fits.trials().dropna(subset="score")
    width = -(-np.diff(awkward_fits.offsets).max() // 5)
    groups = trials.groupby(["cue", (trials["sequence_trial"] - 1) // width])
    found = averages.average_curves(awkward_fits.contents, awkward_fits.labels.cue.astype(int))
    for name, values in (("score", found.observed), ("p_correct_mean", found.fitted)):
        assert values[found.responses > 0, 0] == pytest.approx(groups[name].mean().tolist())
    missed, _ = averages.agreement(awkward_fits.contents)
    assert missed == pytest.approx(
        awkward_fits.trials()["score"].isna().groupby(awkward_fits.trials().sequence).mean()
    )
