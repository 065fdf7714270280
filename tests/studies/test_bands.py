"""Simultaneous bands, against counting and simulation."""

import itertools

import numpy as np
import pytest

from fastvb.studies.bands import chance_inside, simultaneous_band


def test_the_chance_of_staying_in_a_band_equals_a_count_of_every_outcome():
    lower, upper = np.array([1, 2, 4, 7]), np.array([3, 4, 7, 7])
    outcomes = np.array(list(itertools.product(range(4), repeat=7)))
    cumulative = (outcomes[:, :, None] <= np.arange(4)).sum(axis=1)
    expected = ((lower <= cumulative) & (cumulative <= upper)).all(axis=1).mean()
    assert chance_inside(lower, upper) == pytest.approx(expected)


@pytest.mark.parametrize("total", [300, 2000, 1_000_000])
def test_uniform_ranks_leave_the_band_as_often_as_stated(total):
    lower, upper = simultaneous_band(total, 33, 0.05)
    cumulative = np.random.default_rng(3).multinomial(total, [1 / 33] * 33, 20_000).cumsum(axis=1)
    assert 0.042 < ((cumulative < lower) | (cumulative > upper)).any(axis=1).mean() < 0.055
