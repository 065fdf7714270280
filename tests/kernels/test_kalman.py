"""One Kalman step, against the dense Gaussian."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fastvb.kernels import kalman
from tests.oracles import gaussian

close = np.testing.assert_allclose


@settings(derandomize=True, deadline=None)
@given(
    st.tuples(st.floats(-3, 3), st.floats(0, 3)),
    st.tuples(st.floats(-1.5, 1.5), st.floats(-1, 1), st.floats(0.01, 5)),
    st.tuples(st.floats(-5, 5), st.floats(0, 10)),
)
def test_one_kalman_step_is_gaussian_conditioning(initial, step, site):
    prior = gaussian.path_prior(1, initial, *step)
    mean, covariance = gaussian.smoothed(prior, *np.array([(0, 0), site]).T)
    before = initial[0], initial[1] ** 2
    m, v = kalman.update.py_func(*kalman.predict.py_func(*before, *step), *site)
    offset, gain, rest = kalman.look_back.py_func(*before, *step)
    close([offset + gain * m, m], mean, atol=1e-9)
    close([[gain * gain * v + rest, gain * v], [gain * v, v]], covariance, atol=1e-9)
