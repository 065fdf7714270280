"""Every feature, through Python and the command line, on shapes that nothing was tuned on."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastvb
from bench import reading
from bench.contest import SEED, Suite
from bench.measuring import best, command, isolated, own_megabytes, pinned
from bench.records import Record
from fastvb import Model
from fastvb.io.tables import read_tables
from fastvb.methods import METHODS
from scripts.richer_cases import CASES
from tests.support.accuracy import LEARNED, recovery

SLOW = 3.0  # seconds; a call that takes longer is not repeated
FAMILIES = {
    "default": lambda choices: Model(choices=choices),
    "paper": Model.paper,
    "learned retention and drift": lambda choices: Model(choices=choices, **LEARNED),
    "all fixed": lambda n: Model(precision=9.0, slope=np.linspace(-1, 1, n), intercept=0.0),
} | {name: lambda _, model=case.model: model for name, case in CASES.items()}


class Shape(NamedTuple):
    sessions: int
    trials: int | tuple[int, int]  # or the shortest and the longest
    choices: int = 3
    family: str = "default"

    def __str__(self) -> str:
        trials = " to ".join(f"{each:,}" for each in np.atleast_1d(self.trials))
        return f"{self.sessions:,} × {trials} trials, {self.choices} choices, {self.family}"


USUAL = Shape(700, 170)
LONG = Shape(15, 17_000)
WIDE = Shape(50, 170, 9)
SHAPES = [
    *(USUAL, LONG, WIDE, Shape(700, 170, 2), Shape(4, 170, 32)),
    *(Shape(1, 170), Shape(100_000, 10), Shape(1, 100_000), Shape(150, (11, 7000))),
    *(Shape(300, 170, 3, family) for family in list(FAMILIES)[1:4]),
]
RICHER = [Shape(100, 170, case.model.choices, name) for name, case in CASES.items()]
# The most that a trial's cost may grow from the usual shape's.
GROWTH = {"170 to 17,000 trials": (LONG, 2.5), "3 to 9 choices": (WIDE, 10)}
FEATURES: dict[str, Callable[[fastvb.Fits, Path], Any]] = {
    "simulate": lambda fits, _: fastvb.simulate(sessions=len(fits), trials=170, progress=False),
    "save": lambda fits, folder: fits.save(folder / "saved.h5"),
    "summary": lambda fits, _: fits.summary(),
    "table of trials": lambda fits, _: fits.trials(),
    "100 draws": lambda fits, _: fits.sample(100),
    "forecast": lambda fits, _: fits.forecast(10),
    "plot": lambda fits, folder: fastvb.plot(fits, output=folder / "figure.png"),
    "report": lambda fits, folder: fastvb.report(fits, folder / "report.html"),
    "recover": lambda fits, _: fastvb.recover(
        {"replicates": len(fits), "trials": 170}, progress=False
    ),
    "read a CSV": lambda _, folder: read_tables(folder / "trials.csv", reading.OPTIONS),
}


def _warm(call: Callable[[], Any], quick: bool) -> dict[str, float]:
    call()
    first = best(call, repeats=1)
    seconds = first if quick or first > SLOW else min(first, best(call))
    return {"seconds": seconds, "peak MB": own_megabytes()}


def _fit(shape: Shape, method: str, quick: bool) -> Record:
    """In memory, from Python."""
    model = FAMILIES[shape.family](shape.choices)
    ends = np.resize(shape.trials, 2)
    lengths = np.random.default_rng(SEED).permutation(np.geomspace(*ends, shape.sessions).round())
    design = {"trials": lengths.astype(int), "correct": None if model.is_plain else 0}
    data = fastvb.simulate(model, seed=SEED, missed=0.03, progress=False, **design)
    fit = partial(fastvb.fit, data, model, method=method, threads=1, progress=False)
    details = _warm(fit, quick)
    fits = fit()
    seconds = details.pop("seconds")
    details |= {"µs a trial": 1e6 * seconds / lengths.sum(), "flagged": np.mean(fits.status != 0)}
    if method != "em":  # which has another model, and no interval for its parameters
        found = recovery(data, fits, ["probability"])["probability"]
        details |= {"RMSE": found["rmse"], "coverage": found["coverage"]}
    return Record(f"{method}: {shape}", seconds, details=details)


def _fits(suite: Suite, method: str) -> Iterator[Record]:
    costs = {}
    shapes = SHAPES + RICHER if METHODS[method].samples else SHAPES
    for shape in SHAPES[:3] if suite.quick else shapes:
        sized = shape._replace(sessions=suite.sized(shape.sessions))
        record = isolated(_fit, sized, method, suite.quick)
        yield record
        costs[shape] = record.details["µs a trial"]
    for name, (shape, limit) in GROWTH.items():
        growth = costs[shape] / costs[USUAL]
        yield Record(f"{method}: cost a trial, from {name}", growth, "times", at_most=limit)


def _feature(name: str, folder: Path, quick: bool) -> dict[str, float]:
    with fastvb.load(folder / "fits.h5") as fits:
        return _warm(partial(FEATURES[name], fits, folder), quick)


def _commands(folder: Path, sessions: int) -> dict[str, list[Any]]:
    """In an order in which each finds its input."""
    data, fits, other = (folder / f"{name}.h5" for name in ("data", "fits", "other"))
    study = folder / "study.toml"
    study.write_text(f"replicates = {sessions}\ntrials = 170")
    design = "--sessions", sessions, "--trials", 170, "--correct", 0, "--seed", SEED
    columns = "--session", "subject,block", "--stimulus", "stimulus", "--missing=-1"
    return {
        "simulate": ["simulate", "-o", data, *design, "-q"],
        "fit": ["fit", data, "-o", fits, "-q"],
        "fit a CSV": ["fit", folder / "trials.csv", "-o", other, *columns, "-q"],
        "fit, paper's prior": ["fit", data, "-o", other, "--preset", "paper", "-q"],
        "compare": ["compare", fits, other],
        "summary": ["summary", fits, "-o", folder / "summary.csv"],
        "plot": ["plot", fits, "-o", folder / "figure.png"],
        "report": ["report", fits, "-o", folder / "report.html"],
        "recover": ["recover", study, "-o", folder / "study", "--restart", "-q"],
    }


def _features(suite: Suite, folder: Path) -> Iterator[Record]:
    sessions = suite.sized(USUAL.sessions, 10)
    reading.table(sessions * 170, "full").to_csv(folder / "trials.csv", index=False)
    size = f"{sessions:,} × 170 trials"
    for name, words in list(_commands(folder, sessions).items())[: 2 if suite.quick else None]:
        with pinned(1):
            seconds, peak = min(command(*words) for _ in range(1 if suite.quick else 2))
        yield Record(f"command line: {name}, {size}", seconds, details={"peak MB": peak})
    for name in FEATURES:
        details = isolated(_feature, name, folder, suite.quick)
        yield Record(f"Python: {name}, {size}", details.pop("seconds"), details=details)


def _cold(folder: Path) -> Iterator[Record]:
    """What the headline's first runs leave uncompiled. Twelve choices need the chains."""
    for method, choices in ("structured", 12), ("em", 2):
        data = folder / "small.h5"
        cache = folder / f"cache {method}"
        fastvb.simulate(Model(choices=choices), trials=170, seed=SEED, output=data, progress=False)
        words = "fit", data, "-o", folder / "other.h5", "--method", method, "-q"
        with pinned(1):
            seconds, peak = command(*words, cache=cache)
        yield Record(f"first run, {method}, {choices} choices", seconds, details={"peak MB": peak})


def measure(suite: Suite) -> Iterator[Record]:
    for method in "structured", "meanfield":
        yield from _fits(suite, method)
    yield isolated(_fit, Shape(suite.sized(USUAL.sessions), 170, 2), "em", suite.quick)
    with tempfile.TemporaryDirectory() as folder:
        yield from _features(suite, Path(folder))
        if not suite.quick:
            yield from _cold(Path(folder))
