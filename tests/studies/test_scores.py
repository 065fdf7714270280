"""A study's scores, against slow and obvious versions of each."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvb.studies.scores import TERMS, pooled_scores, summed_terms
from tests.support.examples import quick


def scores_of(truth, mean, half=1.0, bounded=False, block=10**9):
    """Of arrays with a row a replicate."""
    flat = (each.ravel() for each in (truth, mean, mean - half, mean + half))
    terms = summed_terms(*flat, np.arange(len(truth)) * truth.shape[1], bounded)[:, None]
    return pooled_scores((terms[i : i + block] for i in range(0, len(terms), block)), len(terms))


@quick
@given(st.integers(0, 2**32), st.integers(3, 500), st.integers(1, 9), st.integers(1, 300))
def test_scores_equal_their_definitions_in_any_blocks(seed, replicates, trials, block):
    random = np.random.default_rng(seed)
    truth = random.normal(5, 2, (replicates, trials))
    mean = truth + random.normal(0.3, 1, truth.shape)
    expected = {
        "bias": np.mean(mean - truth),
        "rmse": np.sqrt(np.mean((mean - truth) ** 2)),
        "correlation": np.corrcoef(truth.ravel(), mean.ravel())[0, 1],
        "coverage": np.mean(np.abs(mean - truth) <= 1),
        "width": 2,
        "failed": 0,
    }
    found = scores_of(truth, mean, block=block)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_monte_carlo_errors_match_the_spread_over_studies_with_dependent_trials():
    random, studies = np.random.default_rng(0), []
    for _ in range(300):
        truth = random.normal(size=(300, 1)) + 0.1 * random.normal(size=(300, 20))
        studies.append(scores_of(truth, truth + random.normal(size=(300, 1))))
    for name in "bias", "rmse", "correlation", "coverage":
        claimed = np.mean([each[f"{name}_mcse"] for each in studies])
        assert claimed == pytest.approx(np.std([each[name] for each in studies]), rel=0.12), name


def test_a_failed_fit_is_counted_and_misses_its_truth():
    truth, mean = np.zeros((4, 2)), np.array([[0.5, 0.5]] * 3 + [[np.nan, np.nan]])
    found = scores_of(truth, mean)
    assert (found["failed"], found["coverage"], found["bias"]) == (1, 0.75, 0.5)


def test_saturated_probabilities_are_left_out_of_coverage_alone():
    truth, mean = np.array([[0.5, 0.4, 0.9, 0.3]] * 2), np.array([[0.5, 1e-7, 1.0, 0.6]] * 2)
    found = scores_of(truth, mean, half=0.2, bounded=True)
    assert (found["coverage"], found["bias"]) == (0.5, pytest.approx(np.mean(mean - truth)))


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_a_known_difference_between_choices_is_not_recovery(spread):
    random = np.random.default_rng(1)
    truth, mean = ([10.1, 0.3] + sd * random.normal(size=(2000, 2)) for sd in (spread, 1))
    flat = (each.ravel() for each in (truth, mean, mean, mean))
    terms = summed_terms(*flat, np.arange(truth.size), False).reshape(-1, 2, len(TERMS))
    correlation = pooled_scores([terms], 2000)["correlation"]
    assert abs(correlation) < 0.05 if spread else np.isnan(correlation)
