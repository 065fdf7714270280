"""Ranks among posterior draws."""

import numpy as np
from scipy import stats

from fastvb.studies.ranks import NO_RANK, rank


def test_ranks_stay_uniform_through_ties():
    random = np.random.default_rng(2)
    values = random.integers(0, 2, (20_000, 8)).astype(float)
    values[0, 1:] = np.nan
    ranks = rank(values[:, 0], values[:, 1:], random.random(len(values)))
    assert ranks[0] == NO_RANK
    assert stats.chisquare(np.bincount(ranks[1:], minlength=8)).pvalue > 0.01
