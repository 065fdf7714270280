"""The questions asked of a learning curve, against exact paths."""

import numpy as np
import pytest

import fastvb
from tests.support.exact_paths import (
    CURVES,
)


@pytest.mark.parametrize(("trial", "than"), [(7, 4), (-1, 13), (1, 3)])
def test_the_probability_of_doing_better(fixed, exact, trial, than):
    expected = np.mean(np.heaviside(exact[trial] - exact[than], 0.5))
    assert fixed.probability_better(trial, than, draws=8000) == pytest.approx(expected, abs=0.025)
    worse = fixed.probability_better(trial, than, choice="1", draws=8000)
    assert worse == pytest.approx(1 - expected, abs=0.025)


def test_which_wrong_choice_goes_first(fixed, exact):
    stays_below = np.logical_and.accumulate(CURVES[exact[:0:-1]] < 1 / 3)  # from the end
    one, two = stays_below.sum(axis=0).T[1:]
    tied = np.mean((one == two) & (one > 0)) / 2
    table = fixed.given_up(draws=8000)
    assert table["choice"].tolist() == ["1", "2"]
    expected = [np.mean(one > two) + tied, np.mean(two > one) + tied]
    assert table["probability_first"].tolist() == pytest.approx(expected, abs=0.03)
    unsure = np.mean(CURVES[exact[1:], 1] < 1 / 3, axis=1) < 0.95
    assert table["trial"][0] == pytest.approx(np.flatnonzero(unsure)[-1] + 2, abs=1)


def test_outcomes_are_told_apart_in_words():
    data = [[1] * 40, [0] * 15 + [1] * 25, [0, 1, 0] * 9, [-1] * 3]
    fits = fastvb.fit(data, chance=0.5)
    words = ["knew from the start", "learned", "never learned", "unknown"]
    assert fits.summary()["outcome"].tolist() == words
    assert np.isnan(fits.probability_better(30, 1, draws=20)).tolist() == [False, False, True, True]
    assert np.isnan(fits.given_up(draws=20)["probability_first"]).tolist() == [False] * 3 + [True]
