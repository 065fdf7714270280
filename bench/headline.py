"""The speed targets, on three choices."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fastvb
from bench.contest import SEED, Contest, Suite
from bench.measuring import REPEATS, command, isolated, pinned
from bench.peers.estimates import median_seconds
from bench.records import Record
from tests.support.accuracy import walk

METHODS = "structured", "meanfield"
# By trials: the sessions for NUTS, those for fastvb, and how many times faster it must be.
AGAINST_NUTS = {30: (40, 10_000, 100), 200: (40, 3000, 200), 2000: (3, 200, 500)}
SESSIONS = {"structured": 3000, "meanfield": 30_000}


def _with_ratio(name: str, slow: Record | None, fast: Record | None, target: float) -> list[Record]:
    if slow is None or fast is None:
        return [each for each in (slow, fast) if each]
    return [slow, fast, Record(name, slow.value / fast.value, "times", at_least=target)]


def _one_session(sessions: int) -> float:
    data = fastvb.simulate(walk(), sessions=sessions, trials=200, seed=SEED, progress=False)
    fit = partial(fastvb.fit, model=walk())
    rows = data.choices.reshape(sessions, -1)
    fit(data, progress=False)
    return median_seconds(fit, rows)[0]


def _starts(suite: Suite, method: str) -> Iterator[Record]:
    """The whole command on a small file: with nothing compiled, and then again."""
    with tempfile.TemporaryDirectory() as folder, pinned(1):
        data = Path(folder, "data.h5")
        model = Path(folder, "model.toml")
        model.write_text(
            "reference = 2\nprecision = { shape = 3, rate = 0.2 }\nslope = { mean = 1, sd = 1 }\n"
            "intercept = { mean = 0, sd = 1 }\ninitial = { mean = 0, sd = 1 }"
        )
        fastvb.simulate(model, sessions=20, trials=200, seed=SEED, output=data, progress=False)
        words: list[Any] = ["fit", data, "-o", Path(folder, "fits.h5"), "--model", model]
        words += ["--method", method, "-q"]
        cache = None if suite.quick else Path(folder, "cache")
        if cache:
            seconds, peak = command(*words, cache=cache)
            yield Record(f"first run, {method}", seconds, details={"peak MB": peak}, at_most=30)
        else:
            suite.results.skip("the first run's compile: not part of --quick")
        seconds, peak = min(command(*words, cache=cache) for _ in range(REPEATS))
        yield Record(f"later run, {method}", seconds, details={"peak MB": peak}, at_most=1.5)


def measure(suite: Suite) -> Iterator[Record]:
    for trials, (few, many, target) in AGAINST_NUTS.items():
        if suite.quick and trials > 200:
            suite.results.skip(f"NUTS at {trials:,} trials: not part of --quick")
            continue
        contest = Contest(suite, 3, trials, few)
        pair = contest.enter("NumPyro NUTS", draws=500), contest.enter("fastvb structured", many)
        yield from _with_ratio(f"structured against NUTS, {trials:,} trials", *pair, target)

    contest = Contest(suite, 3, 200, 200)
    peer = contest.enter("JAX EM", 1200, iterations=300)
    ours = contest.enter("fastvb meanfield", SESSIONS["meanfield"])
    yield from _with_ratio("meanfield against the JAX EM", peer, ours, 5)

    for method in METHODS:
        if suite.quick or suite.results.about["cores"] < 2:
            suite.results.skip("two threads: that takes two cores, and longer runs than --quick's")
            continue
        pair = (contest.enter(f"fastvb {method}", SESSIONS[method], 2, threads=n) for n in (1, 2))
        yield from _with_ratio(f"two threads against one, {method}", *pair, 1.8)

    seconds = isolated(_one_session, suite.sized(500, 20))
    yield Record("one warm session of 200 trials from Python", seconds, at_most=3e-3)
    for method in METHODS:
        yield from _starts(suite, method)
