"""The benchmark's plumbing. Its timings are never asserted."""

from bench import contest
from bench.compare import lines
from bench.records import Record, Results


def test_fastvb_is_scored_and_a_missing_peer_is_named(monkeypatch):

    monkeypatch.setitem(contest.CONTESTANTS, "NumPyro NUTS", ("peers.nuts", "no_such_package"))
    results = Results({})
    race = contest.Contest(contest.Suite(results, 1.0, True), 3, 50, scored=20)
    assert race.enter("NumPyro NUTS", draws=10) is None
    assert results.skipped == ["NumPyro NUTS: no_such_package is not installed"]
    details = race.enter("fastvb meanfield", 30).details
    assert details["RMSE"] < 0.15 and details["precision's coverage"] < details["coverage"]


def test_two_saved_runs_are_compared(tmp_path):

    old = [Record("fit", 2e-3, details={"RMSE": 0.07, "peak MB": float("nan")}), Record("plot", 1)]
    new = [Record("fit", 1e-3, details={"RMSE": 0.09}, at_most=5e-4)]
    for name, records in ("old", old), ("new", new):
        Results({"cpu": name}, {"headline": records}).save(tmp_path / name)
    said = list(lines(Results.load(tmp_path / "old"), Results.load(tmp_path / "new")))
    assert [" ".join(line.split()) for line in (said[0], *said[2:])] == [
        "cpu: old → new",
        "fit 2 ms 1 ms 0.50 RMSE 0.07 → 0.09",
        "plot 1 s not run",
    ]
    assert "MISSED" in str(new[0])
