"""A study's statistics against slow and obvious versions of each."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fastvb.io.checks import offsets_of
from fastvb.studies.bands import chance_inside, simultaneous_band
from fastvb.studies.comparison import shared_wins
from fastvb.studies.design import Schedule
from fastvb.studies.ranks import NO_RANK, rank
from fastvb.studies.scores import TERMS, pooled_scores, summed_terms
from fastvb.studies.truth import crossings

quick = settings(derandomize=True, max_examples=60, deadline=None)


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


def test_ranks_stay_uniform_through_ties():
    random = np.random.default_rng(2)
    values = random.integers(0, 2, (20_000, 8)).astype(float)
    values[0, 1:] = np.nan
    ranks = rank(values[:, 0], values[:, 1:], random.random(len(values)))
    assert ranks[0] == NO_RANK
    assert stats.chisquare(np.bincount(ranks[1:], minlength=8)).pvalue > 0.01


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


@quick
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=6))
def test_the_crossing_trial_is_the_first_from_which_the_path_stays_above(paths):
    expected = [next(k for k in range(len(path) + 1) if all(path[k:])) + 1 for path in paths]
    offsets = offsets_of(np.array([len(path) for path in paths]), "lengths")
    assert crossings(np.concatenate(paths), offsets).tolist() == expected


@quick
@given(st.lists(st.integers(1, 50), min_size=1, max_size=20), st.integers(1, 200))
def test_a_schedule_splits_without_loss(lengths, trials):
    missed = np.arange(sum(lengths)) % 3 == 0
    parts = list(Schedule(7, np.array(lengths), missed).split(trials))
    assert np.concatenate([part.lengths for part in parts]).tolist() == lengths
    np.testing.assert_array_equal(np.concatenate([part.missed for part in parts]), missed)
    assert [p.first for p in parts] == list(np.cumsum([7] + [len(p.lengths) for p in parts[:-1]]))


def test_a_tie_is_shared_and_a_failure_has_no_winner():
    evidence = np.array([[-1, -2, -3], [-5, -4, -4], [np.nan, -1, -2]])
    assert shared_wins(evidence).tolist() == [1, 0.5, 0.5]
