"""Joint posterior draws, against exact paths and the stored summaries."""

import numpy as np
import pytest

import fastvb
from fastvb.results import draws as draws_module
from tests.support.exact_paths import (
    CURVES,
    GRID,
)


@pytest.fixture(scope="module")
def fits():
    data = fastvb.simulate(trials=[12, 1, 30, 7, 18], missed=0.1, correct=[0, 1, 2, 0, 1], seed=3)
    return fastvb.fit(data, seed=3)


def test_paths_have_the_posterior_covariance(fixed, exact):
    drawn = fixed.sample(8000)
    assert drawn.state.mean(axis=1) == pytest.approx(GRID[exact[1:]].mean(axis=1), abs=0.05)
    assert np.cov(drawn.state) == pytest.approx(np.cov(GRID[exact[1:]]), abs=0.08)
    assert drawn.probability.mean(axis=1) == pytest.approx(CURVES[exact[1:]].mean(1), abs=0.015)


def test_draws_are_joint_and_match_the_summaries(fits):
    drawn = fits.sample(2000)
    assert len(np.unique(drawn.precision[0])) > 512  # all that the default effort holds
    assert drawn.probability.mean(axis=1) == pytest.approx(fits.probability.mean, abs=0.05)
    logs = np.log(drawn.probability[np.arange(len(fits.choices)), :, fits.choices])
    summed = np.add.reduceat(logs * (fits.choices >= 0)[:, None], fits.offsets[:-1])
    assert summed == pytest.approx(drawn.log_likelihood, abs=1e-3)


def test_answers_do_not_depend_on_blocks_selection_or_saving(fits, tmp_path, monkeypatch):
    def answers(source, sequences):
        return [
            source.sample(40, sequences).state,
            source.replicate(40, sequences),
            source.replicate(40, sequences, afresh=True),
            source.forecast(3, sequences).upper,
            source.probability_better(-1, 1, sequences, draws=40),
            source.given_up(sequences, draws=40)["probability_first"],
        ]

    together = answers(fits, [2, 3, 4, 0])
    monkeypatch.setattr(draws_module, "_BLOCK_VALUES", 1)
    with fastvb.fit(fits.data, seed=3, keep="parameters", output=tmp_path / "f.h5") as saved:
        apart = [answers(saved, each) for each in (2, slice(3, 5), np.arange(5) == 0)]
    for whole, parts in zip(together, zip(*apart, strict=True), strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))
    assert not np.array_equal(fits.sample(40, 2, seed=4).state, fits.sample(40, 2).state)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fits: fits.sample(10, 5), "no sequence 5"),
        (lambda fits: fits.sample(10, []), "No sequence is chosen"),
        (lambda fits: fits.sample(10, [0.5]), "whole numbers"),
        (lambda fits: fits.sample(0), "draws is 0"),
        (lambda fits: fits.forecast(0), "trials is 0"),
        (lambda fits: fits.probability_better(0, 1), "count from 1 to 30"),
        (lambda fits: fits.probability_better(2, 1, choice="left"), "no choice 'left'"),
        (lambda fits: fits.where(rat=1), "no label 'rat'"),
        (lambda fits: fastvb.fit([0, 1]).given_up(), "needs the correct choice"),
    ],
)
def test_mistakes_are_named(fits, ask, message):
    with pytest.raises(fastvb.FastvbError, match=message):
        ask(fits)


def test_the_noise_correlation_summarises_its_draws(coupled):
    noise = coupled.sample(512, 1).noise_matrix[0, :, 0, 1]
    exact, found = 2 * noise / (1 + noise**2), coupled[1].noise_correlation
    assert found.mean[0, 1] == pytest.approx(exact.mean(), abs=0.03)
    ends = found.lower[0, 1], found.upper[0, 1]
    np.testing.assert_allclose(ends, np.quantile(exact, [0.025, 0.975]), atol=0.1)
