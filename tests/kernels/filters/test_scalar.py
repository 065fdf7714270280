"""The scalar filter's gradient, against the exact likelihood's."""

from dataclasses import replace

import numpy as np
import pytest

from fastvb import Dataset, Model, Normal
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.kernels.simd.lanes import WIDTH
from tests.oracles import grid
from tests.support.kernels import filter_gradient

close = np.testing.assert_allclose


@pytest.mark.parametrize("ending", [[0, 2, 1, 1, -1, 2, 0, 1], [0] * 40])
def test_the_filters_gradient_is_that_of_the_exact_likelihood(ending):
    choices = np.array([1, 2, -1, 1, 0, 2, 0, 0, 2, 0, *ending], np.int8)
    point = np.array([0.7, 0, 0.95, 0.05, 1.2, -0.3, -0.8, 0.4, 0.1, 0])
    base = Model(choices=3, initial=Normal(0.3, 0.8), retention=0.95)

    def exact(point):
        fixed = {"precision": np.exp(point[0]), "retention": point[2], "drift": point[3]}
        model = replace(base, slope=point[4::2], intercept=point[5::2], **fixed)
        return grid.posterior(model, choices, np.linspace(-20, 20, 161)).log_likelihood

    values = np.tile(np.array([np.exp(point[0]), *point[1:]])[:, None], WIDTH)
    data = Dataset(choices, np.array([0, len(choices)]), ("0", "1", "2"))
    found, gradient = filter_gradient(pack_sequences(data, base, 0, 0), values)
    differences = [(exact(point + h) - exact(point - h)) / 2e-4 for h in 1e-4 * np.eye(10)]
    assert found[0] == pytest.approx(exact(point), abs=0.05)
    close(gradient[:, 0], differences, rtol=0.05, atol=0.05)
