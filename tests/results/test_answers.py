"""Draws, predictions and answers, against a grid posterior that shares no code with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fastvb
from fastvb import DataError, Model
from fastvb.cli.main import run
from fastvb.results import draws as draws_module
from fastvb.results.selection import runs

SLOPE, INTERCEPT, NOISE, DRIFT = np.array([1.0, -1.0, 0.0]), np.array([-0.5, 0.0, 0.3]), 0.2, 0.05
FIXED = Model(
    precision=1 / NOISE, slope=SLOPE, intercept=INTERCEPT, drift=DRIFT, initial=fastvb.Normal()
)
CHOICES = np.array([1, 2, 1, 2, -1, 2, 0, 2, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0])
GRID = np.linspace(-9, 12, 421)
CURVES = special.softmax(np.outer(GRID, SLOPE) + INTERCEPT, axis=1)
STEP = stats.norm.pdf(GRID[None], GRID[:, None] + DRIFT, np.sqrt(NOISE))


def grid_paths(choices, count=20_000):
    """Exact posterior paths of FIXED, as places in GRID: (trials + 1, count), x_0 first."""
    filtered, random = [stats.norm.pdf(GRID)], np.random.default_rng(0)
    for choice in choices:
        belief = filtered[-1] @ STEP * (CURVES[:, choice] if choice >= 0 else 1)
        filtered.append(belief / belief.sum())
    path = [random.choice(len(GRID), count, p=filtered[-1])]
    for belief in filtered[-2::-1]:
        below = np.cumsum(belief * STEP.T + 1e-300, axis=1)
        ladder = (below / below[:, -1:] + np.arange(len(GRID))[:, None]).ravel()
        path.append(np.searchsorted(ladder, path[-1] + random.random(count)) % len(GRID))
    return np.array(path[::-1])


@pytest.fixture(scope="module")
def exact():
    return grid_paths(CHOICES)


@pytest.fixture(scope="module")
def fixed():
    return fastvb.fit(CHOICES, FIXED, correct=0, effort=8)


@pytest.fixture(scope="module")
def fits():
    data = fastvb.simulate(trials=[12, 1, 30, 7, 18], missed=0.1, correct=[0, 1, 2, 0, 1], seed=3)
    return fastvb.fit(data, seed=3)


def test_paths_have_the_posterior_covariance(fixed, exact):
    drawn = fixed.sample(8000)
    assert drawn.state.mean(axis=1) == pytest.approx(GRID[exact[1:]].mean(axis=1), abs=0.05)
    assert np.cov(drawn.state) == pytest.approx(np.cov(GRID[exact[1:]]), abs=0.08)
    assert drawn.probability.mean(axis=1) == pytest.approx(CURVES[exact[1:]].mean(1), abs=0.015)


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


def test_a_forecast_is_the_last_state_carried_forward(fixed, exact):
    ahead, random = fixed.forecast(15), np.random.default_rng(1)
    steps = random.normal(DRIFT, np.sqrt(NOISE), (15, exact.shape[1]))
    states = GRID[exact[-1]] + steps.cumsum(axis=0)
    curves = special.softmax(states[..., None] * SLOPE + INTERCEPT, axis=-1)
    assert ahead.mean[0] == pytest.approx(curves.mean(axis=1), abs=0.02)
    ends = np.quantile(curves[..., 0], [0.025, 0.975], axis=1)
    assert ahead.lower[0, :, 0] == pytest.approx(ends[0], abs=0.05)
    assert ahead.upper[0, :, 0] == pytest.approx(ends[1], abs=0.02)


@pytest.mark.parametrize("afresh", [False, True])
def test_replicates_have_the_predictive_frequencies(fixed, exact, afresh):
    expected = CURVES[exact[1:]].mean(axis=1)
    if afresh:
        belief = np.bincount(exact[0], minlength=len(GRID))
        for k in range(len(CHOICES)):
            belief = belief @ STEP
            expected[k] = belief @ CURVES / belief.sum()
    made = fixed.replicate(8000, afresh=afresh)
    assert (made[CHOICES < 0] == -1).all()
    shares = (made[..., None] == np.arange(3)).mean(axis=1)
    assert shares[CHOICES >= 0] == pytest.approx(expected[CHOICES >= 0], abs=0.03)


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


def test_outcomes_are_told_apart_in_words():
    data = [[1] * 40, [0] * 15 + [1] * 25, [0, 1, 0] * 9, [-1] * 3]
    fits = fastvb.fit(data, chance=0.5)
    words = ["knew from the start", "learned", "never learned", "unknown"]
    assert fits.summary()["outcome"].tolist() == words
    assert np.isnan(fits.probability_better(30, 1, draws=20)).tolist() == [False, False, True, True]
    assert np.isnan(fits.given_up(draws=20)["probability_first"]).tolist() == [False] * 3 + [True]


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


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"rat": np.repeat(["=a", "b"], 20), "trial": np.tile(np.arange(20), 2) + 5}
    )
    frame["tone"] = random.choice([2.0, 8.5], 40)
    frame["best"] = np.where(frame["tone"] > 5, "left", "right")
    frame["choice"] = random.choice(["left", "right", None], 40, p=[0.45, 0.45, 0.1])
    frame = frame.sample(frac=1, random_state=1)
    return frame, fastvb.fit(frame, session="rat", stimulus="tone", correct="best")


def test_the_trial_table_maps_back_to_the_input(table, tmp_path):
    frame, fits = table
    trials = fits.trials()
    source = frame.iloc[trials["row"]].reset_index(drop=True)
    for name in ("rat", "tone", "trial", "choice"):
        assert trials[name].fillna("").tolist() == source[name].fillna("").tolist()
    assert trials["session_trial"].tolist() == (source["trial"] - 4).tolist()
    ranks = source.groupby(["rat", "tone"])["trial"].rank()
    assert trials["sequence_trial"].tolist() == ranks.tolist()
    assert trials["score"].sum() == (frame["choice"] == frame["best"]).sum()
    assert trials["score"].isna().sum() == frame["choice"].isna().sum()
    left = trials[source["best"] == "left"]
    assert left["p_correct_lower"].tolist() == left["probability_lower_left"].tolist()

    fits.save(tmp_path / "fits.h5")
    line = ["summary", str(tmp_path / "fits.h5"), "--by", "trial"]
    assert run(line) == run([*line, "-o", str(tmp_path / "trials.csv")]) == 0
    written = pd.read_csv(tmp_path / "trials.csv")
    assert written["p_correct_mean"].to_numpy() == pytest.approx(trials["p_correct_mean"])
    assert set(written["rat"]) == {"'=a", "b"}


def test_sequences_are_found_by_label(table):
    _, fits = table
    (index,) = fits.where(rat="b", tone="2")
    assert (fits[index].labels.rat, fits[index].labels.tone) == ("b", 2)
    with pytest.raises(DataError, match="has tone = 3"):
        fits.where(tone=3)


def test_exports_keep_values_and_labels(table, tmp_path):
    _, fits = table
    dataset = fits.to_xarray([3, 1])
    assert float(dataset["slope_mean"].sel(sequence=1, choice="right")) == fits[1].slope.mean[1]
    own = dataset["probability_mean"].where(dataset["trial_sequence"] == 1, drop=True)
    np.testing.assert_array_equal(own, fits[1].probability.mean)
    np.testing.assert_array_equal(dataset["row"], fits.trial_labels.row[dataset["trial"]])
    dataset.to_netcdf(tmp_path / "fits.nc", engine="h5netcdf")

    tree, drawn = fits.to_arviz(30), fits.sample(30)
    assert tree["posterior"]["slope"].dims == ("chain", "draw", "sequence", "choice")
    np.testing.assert_array_equal(tree["posterior"]["state"][0].T, drawn.state)
    assert tree["observed_data"]["choices"].values.tolist() == [c for c in fits.choices if c >= 0]
    summed = tree["log_likelihood"]["choices"].groupby("trial_sequence").sum()
    assert pytest.approx(drawn.log_likelihood, abs=1e-3) == summed[0].values.T
