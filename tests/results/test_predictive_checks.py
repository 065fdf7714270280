"""The statistics of the predictive checks."""

import numpy as np
import pytest

from fastvb.results import predictive_checks


def test_the_checked_statistics_stay_inside_sequences():
    made = np.array([1, 1, 0, 0, -1, 0, 0, 2, 2])[:, None]
    found = predictive_checks.shares(made, np.array([0, 6, 9]), np.array([0, 0]))
    assert np.ravel(list(found.statistics.values())) == pytest.approx([0.5, 1 / 3, 0.5, 0.6, 0.4])
    np.testing.assert_array_equal(found.curve[:, 0], [0.5, 0, 0.5, 1, np.nan, 1])
