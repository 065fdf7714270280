"""What both Bayesian methods owe to any session and any model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fastvb
from fastvb import Gamma, Model, Normal, Status
from fastvb.batch import running
from fastvb.inference.fitting import fit_arrays
from fastvb.settings import Settings
from tests.oracles import gaussian
from tests.support.accuracy import LEARNED, walk
from tests.support.batch import assert_same_arrays

close = np.testing.assert_allclose
pytestmark = pytest.mark.parametrize("method", ["structured", "meanfield"])


def assert_sound(fits):
    for name in fits.contents.fields:
        assert np.isfinite(fits.arrays[name]).all(), name
        if name.endswith("/lower"):
            assert (fits.arrays[name] <= fits.arrays[name.replace("lower", "upper")]).all(), name
    close(fits.probability.mean.sum(axis=1), 1, atol=1e-5)
    assert fits.probability.lower.min() >= 0 and fits.probability.upper.max() <= 1


@pytest.mark.parametrize("model", [Model(choices=3), Model.paper()], ids=["default", "paper"])
def test_edge_sessions_get_sensible_fits(method, model):
    sessions = [[1], [0] * 200, [2] * 200, [0, 1] * 50, [1] * 120 + [0] + [1] * 79]
    fits = fastvb.fit(sessions, model, method=method)
    assert_sound(fits)
    assert fits.status_counts() == {Status.OK: len(sessions)}
    one, first, last, never, slip = (fit.probability.mean for fit in fits)
    assert 1 / 3 < one[0, 1] < 0.9
    assert min(first[:, 0].mean(), last[:, 2].mean(), slip[:, 1].mean()) > 0.95
    assert never[:, 2].mean() < 0.06 and abs(never[:, 0].mean() - 0.5) < 0.06
    assert slip[120, 0] > slip[-1, 0]


def test_a_session_with_every_trial_missed_returns_the_prior(method):
    model = walk(precision=Gamma(50, 10), slope=Normal(1, 0.5), retention=0.9, drift=0.1)
    effort = {"effort": 8} if method == "structured" else {}
    fit, other = fastvb.fit([[-1] * 20, [0, 1]], model, method=method, **effort)
    assert (fit.status, other.status, fit.log_evidence) == (Status.NO_DATA, Status.OK, 0)
    close(
        [fit.precision.lower, fit.precision.upper], stats.gamma(50, scale=0.1).interval(0.95), 1e-5
    )
    close([fit.slope.mean, fit.slope.sd], [[1, 1, 0], [0.5, 0.5, 0]])
    mean, covariance = gaussian.path_prior(20, (0, 1), 0.9, 0.1, 0.2)
    close([fit.state.mean, fit.state.sd], [mean[1:], np.sqrt(np.diag(covariance))[1:]], atol=0.06)


@pytest.mark.parametrize("choices", [2, 5, 12, 32])
def test_any_number_of_choices_beats_the_prior(method, choices):
    model = Model(choices=choices, precision=Gamma(4, 0.4))
    data = fastvb.simulate(model, sessions=3, trials=80, missed=0.1, seed=1)
    fits = fastvb.fit(data, model, method=method)
    assert_sound(fits)
    assert fits.status_counts() == {Status.OK: 3}
    truth = data.truth["probability"]
    assert np.std(fits.probability.mean - truth) < 0.75 * np.std(truth)


def test_the_state_rises_with_the_most_frequent_choice(method):
    rising = np.array([0, 1, 0, 0, 1, 0, 1, 0] * 3 + [2] * 30)
    for fit in fastvb.fit([(rising + shift) % 3 for shift in range(3)], method=method):
        assert fit.slope.mean.argmax() == fit.choices[-1]
        assert fit.state.mean[-1] > fit.state.mean[0] + 1
        assert fit.filtered_state.mean[-1] > fit.filtered_state.mean[10] + 1


@pytest.mark.parametrize("model", [Model(choices=3), Model(choices=12)], ids=["few", "many"])
def test_threads_and_chunks_change_nothing(method, model, monkeypatch):
    data = fastvb.simulate(model, trials=[5, 60, 1, 33, 20, 8], missed=0.1, correct=1, seed=1)
    options = {"method": method, "seed": 7, "draws": 40}
    expected = fastvb.fit(data, model, threads=1, **options)
    assert_same_arrays(fastvb.fit(data, model, threads=2, **options), expected)
    monkeypatch.setattr("fastvb.batch.fit_job.DIRECT_TRIALS", 0)
    monkeypatch.setattr(running, "PIECE_BYTES", 1)
    assert_same_arrays(fastvb.fit(data, model, threads=2, **options), expected)
    reseeded = fastvb.fit(data, model, **options | {"seed": 8})
    assert (reseeded.probability.mean != expected.probability.mean).any()


def test_the_engine_writes_to_none_of_its_input(method):
    data = fastvb.simulate(sessions=3, trials=20, missed=0.2, correct=1)
    arrays = data.choices, data.offsets, data.correct
    before = [each.copy() for each in arrays]
    fit_arrays(data, Model(choices=3), Settings(method))
    np.testing.assert_equal(arrays, before)


@st.composite
def problems(draw):
    count = draw(st.integers(2, 5))
    priors = {
        "precision": (Gamma(2.0, 0.5), 4.0),
        "slope": (Normal(draw(st.sampled_from([0, 1])), 1), list(np.linspace(-1, 1, count))),
        "intercept": (Normal(0, 1), 0.25),
        "initial": (Normal(0, 1), 0.5),
        "retention": (LEARNED["retention"], 0.75),
        "drift": (LEARNED["drift"], 0.125),
    }
    fixed = {name: each[1] for name, each in priors.items() if draw(st.booleans())}
    model = Model(
        choices=count,
        choice_correlation=draw(st.floats(-0.9, 0.9)),
        transition_correlation=draw(st.floats(-0.9, 0.9)),
        **{name: each[0] for name, each in priors.items()} | fixed,
    )
    return model, fixed, draw(st.lists(st.integers(-1, count - 1), min_size=1, max_size=70))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(problems(), st.sampled_from(["equal", "hpd"]))
def test_any_subset_can_be_fixed_for_any_session(method, problem, interval):
    model, fixed, choices = problem
    fits = fastvb.fit(choices, model, method=method, interval=interval)
    assert_sound(fits)
    assert fits[0].status == (Status.OK if max(choices) >= 0 else Status.NO_DATA)
    assert fits[0].log_evidence <= 0
    for name in "precision", "slope", "intercept", "initial", "retention", "drift":
        found = fits[0][name]
        assert np.all((found.sd == 0) == (name in fixed))
        if name in fixed:
            close(np.array([found.mean, found.lower, found.upper]) - fixed[name], 0, atol=1e-12)
