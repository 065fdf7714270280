"""Choosing sequences."""

import numpy as np
import pytest

from fastvb import DataError
from fastvb.results.selection import runs


def test_runs_cover_any_selection_in_order():
    random = np.random.default_rng(5)
    for _ in range(100):
        offsets = np.r_[0, random.integers(1, 9, 12).cumsum()]
        index, most = (random.choice([1, 1, 1, 0, 5], 15).cumsum() % 12), random.integers(30)
        parts = list(runs(index, offsets, most))
        assert np.r_[*parts].tolist() == index.tolist()
        assert all(
            p.stop - p.start == 1 or offsets[p.stop] - offsets[p.start] <= most for p in parts
        )


def test_sequences_are_found_by_label(table):
    _, fits = table
    (index,) = fits.where(rat="b", tone="2")
    assert (fits[index].labels.rat, fits[index].labels.tone) == ("b", 2)
    with pytest.raises(DataError, match="has tone = 3"):
        fits.where(tone=3)
