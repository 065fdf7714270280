"""Whole studies: their numbers, their files, and runs that are interrupted."""

import multiprocessing
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb import (
    OutputError,
    Status,
)
from fastvb.cli.main import run
from fastvb.fields import result_fields
from fastvb.studies import run_tables, runs
from tests.support.batch import wait_until
from tests.support.richer import COUPLED, SIGNALS

HOW = {"threads": 1, "progress": False, "report": False}
SMALL = {"seed": 3, "replicates": 12, "methods": ["meanfield"], "grid": {"trials": [8, 20]}}


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def scores(result):
    return result.recovery.set_index("quantity")


@pytest.mark.parametrize("method", ["structured", "meanfield"])
def test_the_table_equals_scoring_each_regenerated_replicate_by_hand(tmp_path, method):
    study = {"replicates": 15, "trials": 25, "missed": 0.2, "correct": 1, "methods": [method]}
    table = scores(fastvb.recover(study, tmp_path, **HOW))
    pairs = [fastvb.regenerate(study, replicate) for replicate in range(15)]
    assert "retention" not in table.index
    for name in "probability", "correct_probability", "state", "precision", "crossing_trial":
        source = name.removeprefix("correct_")
        values = [np.concatenate([data.truth[source] for data, _ in pairs])] + [
            np.concatenate([fits.arrays[f"{source}/{each}"] for _, fits in pairs]).astype(float)
            for each in ("mean", "lower", "upper")
        ]
        truth, mean, lower, upper = (v[:, 1] if name != source else v.ravel() for v in values)
        if name == "crossing_trial":
            lower, upper = lower.round(), upper.round()
        judged = (np.minimum(mean, 1 - mean) >= 1e-6) | (source != "probability")
        expected = {
            "bias": np.mean(mean - truth),
            "rmse": np.sqrt(np.mean((mean - truth) ** 2)),
            "correlation": np.corrcoef(mean, truth)[0, 1],
            "coverage": ((lower <= truth) & (truth <= upper))[judged].mean(),
            "width": np.mean(upper - lower),
        }
        assert table.loc[name, list(expected)].to_dict() == pytest.approx(expected, rel=1e-5), name
    with h5py.File(tmp_path / "replicates" / f"cell-0-{method}.h5") as file:
        np.testing.assert_array_equal(file["slope/mean"][9], pairs[9][1][0].slope.mean)
    saved = pd.read_csv(tmp_path / "recovery.csv").set_index("quantity")
    pd.testing.assert_frame_equal(saved, table)


def test_rank_checks_pass_the_default_method_and_fail_meanfield():
    study = {"replicates": 400, "trials": 40, "correct": 0, "methods": ["structured", "meanfield"]}
    result = fastvb.recover(study, **HOW)
    verdicts = result.calibration.set_index(["method", "quantity"])["verdict"]
    assert set(verdicts["structured"]) == {"pass"}
    assert "log_likelihood" in verdicts["structured"]
    assert verdicts["meanfield", "precision"] == "fail"
    coverage = scores(result).query("method == 'structured'")["coverage"]
    assert coverage.between(0.91, 0.995).all(), coverage


def test_the_truth_is_oriented_as_the_fitted_model_reports_and_the_prior_leaves_the_data_alone():
    truth = {"slope": [-2.0, 0.0, 1.0], "precision": 2.0, "drift": 0.1}
    study = {"trials": 30, "correct": 0, "truth": truth, "methods": ["meanfield"]}
    study["grid"] = {"model.slope": [{"mean": 0, "sd": 1}, {"mean": 1, "sd": 1}]}
    flipped, kept = (fastvb.regenerate(study, 4, cell)[0] for cell in (0, 1))
    np.testing.assert_array_equal(flipped.choices, kept.choices)
    assert (kept.truth["slope"][0].tolist(), kept.truth["drift"]) == (truth["slope"], 0.1)
    for name in "slope", "state", "drift", "logit_step":
        np.testing.assert_array_equal(flipped.truth[name], -kept.truth[name])
    result = fastvb.recover(study | {"replicates": 5}, **HOW)
    assert result.calibration.empty
    assert scores(result).loc["precision", "correlation"].isna().all()


def test_the_reference_choice_is_not_scored():
    study = {**SMALL, "grid": {"trials": [9]}, "model": {"preset": "paper"}}
    widths = [
        (fits.slope.upper - fits.slope.lower)[0, :2]
        for _, fits in (fastvb.regenerate(study, replicate) for replicate in range(12))
    ]
    found = scores(fastvb.recover(study, **HOW)).loc["slope", "width"]
    assert found == pytest.approx(np.mean(widths))


def test_failed_fits_are_counted_in_every_table(monkeypatch):
    def failing_first(data, model, settings, first, threads):
        fit = real(data, model, settings, first, threads)
        fields = result_fields(settings, False, model)
        for name, values in fit.items():
            if first == 0 and values.dtype.kind == "f":
                values[: data.lengths[0] if fields[name].per == "trial" else 1] = np.nan
        if first == 0:
            fit["status"][0] = Status.FAILED
        return fit

    real = runs.fit_arrays
    monkeypatch.setattr(runs, "fit_arrays", failing_first)
    result = fastvb.recover(SMALL | {"candidates": ["random_walk", "drift"]}, **HOW)
    for table in result.recovery, result.calibration, result.model_recovery:
        assert set(zip(table["failed"], table["replicates"], strict=True)) == {(1, 12)}
    assert result.recovery["coverage"].max() <= 11 / 12
    assert result.recovery["flagged"].min() >= 1 / 12
    np.testing.assert_allclose(result.matrix().sum(axis=1), 11 / 12)


def test_model_recovery_finds_models_that_differ_plainly(tmp_path):
    fixed = {"slope": [1.0, 0.0], "intercept": 0.0, "initial": 0.0, "precision": 400.0}
    candidates = {"up": {"drift": 0.1}, "down": {"drift": -0.1}, "slowly_down": {"drift": -0.09}}
    study = {"replicates": 40, "trials": 50, "model": fixed, "candidates": candidates}
    result = fastvb.recover(study, tmp_path, **HOW)
    confusion = result.matrix()
    assert confusion.loc["up"].tolist() == [1, 0, 0]
    assert 0.2 < confusion.loc["down", "slowly_down"] < 0.7
    pd.testing.assert_frame_equal(result.matrix("inversion"), confusion / confusion.sum())


def test_pieces_threads_and_executors_change_no_byte(tmp_path, monkeypatch):
    study = SMALL | {
        "correct": 0,
        "settings": {"keep": "all"},
        "candidates": ["drift", "forgetting"],
    }
    study["grid"] = {"trials": [11]}
    fastvb.recover(study, tmp_path / "one", **HOW)
    monkeypatch.setattr(runs, "CHUNK_BYTES", 9000)
    monkeypatch.setattr("fastvb.batch.pieces.FIRST_TRIALS", 30)
    monkeypatch.setattr(run_tables, "BLOCK_REPLICATES", 5)
    with ThreadPoolExecutor(3) as pool:
        fastvb.recover(study, tmp_path / "many", **HOW | {"threads": None, "executor": pool})
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


@pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
def test_kills_at_random_moments_change_no_byte(tmp_path):
    study, moments = SMALL | {"replicates": 600}, random.Random(0)
    fastvb.recover(SMALL, **HOW)
    began = time.perf_counter()
    fastvb.recover(study, tmp_path / "calm", **HOW)
    seconds, folder = time.perf_counter() - began, tmp_path / "killed"
    for _ in range(8):
        child = multiprocessing.get_context("fork").Process(
            target=fastvb.recover, args=(study, folder), kwargs=HOW
        )
        child.start()
        wait_until(folder.exists)
        time.sleep(moments.uniform(0, 0.7 * seconds))
        os.kill(child.pid, signal.SIGKILL)
        child.join()
    fastvb.recover(study, folder, **HOW)
    assert contents(folder) == contents(tmp_path / "calm")


def test_an_unfinished_study_is_locked_continued_and_never_mixed(tmp_path, monkeypatch):
    def second_cell_stops(self, schedule):
        if self.cell.number == 0:
            return real(self, schedule)
        with pytest.raises(OutputError, match="Another run is writing"):
            fastvb.recover(SMALL, tmp_path, **HOW)
        raise KeyboardInterrupt

    real, first = runs.Run.compute, tmp_path / "replicates" / "cell-0-meanfield.h5"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs.Run, "compute", second_cell_stops)
        fastvb.recover(SMALL, tmp_path, **HOW)
    written = first.stat().st_mtime_ns
    with pytest.raises(OutputError, match=r"changed since: seed\."):
        fastvb.recover(SMALL | {"seed": 4}, tmp_path, **HOW)
    (tmp_path / ".fastvb-0.csv").write_text("half a table")
    fastvb.recover(SMALL, tmp_path, **HOW)
    assert first.stat().st_mtime_ns == written

    fastvb.recover(SMALL | {"grid": {"trials": [8]}, "truth": {"drift": 1}}, tmp_path, **HOW)
    assert set(map(str, contents(tmp_path))) == {
        "recovery.csv",
        "replicates",
        str(first.relative_to(tmp_path)),
    }
    assert first.stat().st_mtime_ns != written


@pytest.mark.parametrize("name", ["recovery.csv", "report.html", "replicates/cell-1-meanfield.h5"])
def test_someone_elses_file_is_refused_before_any_work(tmp_path, name):
    (tmp_path / "replicates").mkdir()
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="left alone"):
        fastvb.recover(SMALL, tmp_path, **HOW)
    assert contents(tmp_path) == before


def test_the_command_writes_a_whole_report_in_which_text_stays_text(tmp_path, capsys):
    (study := tmp_path / "study.toml").write_text(
        "title = '<script>x</script>'\nreplicates = 6\ntrials = 9\nmethods = ['meanfield']\n"
        "[grid]\nmodel.precision = [5, {shape = 2, rate = 1}]\n"
        "[candidates.no_learning]\n[candidates.'=1+$\\a$<b>']\ndrift = 1"
    )
    assert run(["recover", str(study), "-o", str(tmp_path / "out"), "-q", "--threads", "1"]) == 0
    assert "report.html" in capsys.readouterr().out
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 7
    assert "<script" not in page and "<b>" not in page and "&lt;script" in page
    assert "'=1+" in (tmp_path / "out" / "model_recovery.csv").read_text()


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SIGNALS, {"weight_tone", "rt_slope", "rt_log_spread"}),
        (COUPLED, {"retention_matrix", "noise_correlation"}),
    ],
)
def test_a_study_scores_and_ranks_the_models_own_quantities(model, names):
    result = fastvb.recover({"model": model, "trials": 12, "replicates": 80}, threads=1)
    scores = result.recovery.set_index("quantity")
    assert names | {"state"} <= set(scores.index) & set(result.calibration["quantity"])
    assert scores["coverage"].min() > 0.85
    assert set(result.calibration["verdict"]) == {"pass"}


def test_a_study_varies_a_named_term_and_may_fit_without_it():
    study = {"trials": 10, "replicates": 4, "truth": SIGNALS, "model": {"choices": 2}}
    study["grid"] = {"truth.covariates.tone.weight": [0.0, 50.0]}
    data, fits = fastvb.regenerate(study, 0, cell=1)
    assert (data.choices == (data.trial_labels["tone"] > 0)).all() and fits.model.is_plain
    assert "weight_tone" not in set(fastvb.recover(study, threads=1).recovery["quantity"])
