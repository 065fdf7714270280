"""Runs fastvb and its peers on the same sessions, each alone on one core, and scores them."""

import importlib
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import fastvb
from bench.measuring import isolated
from bench.peers.estimates import Estimates
from bench.records import Record, Results
from tests.support.accuracy import scores, walk

SEED = 20_411  # no test or tuning run uses it
# Each contestant's module, and the package that it needs.
CONTESTANTS = {
    "fastvb structured": ("file_to_file", "fastvb"),
    "fastvb meanfield": ("file_to_file", "fastvb"),
    "NumPyro NUTS": ("peers.nuts", "numpyro"),
    "NumPyro SVI": ("peers.svi", "numpyro"),
    "JAX EM": ("peers.jax_em", "jax"),
    "PsyTrack": ("peers.psytrack_bias", "psytrack"),
    "NumPy paper": ("peers.numpy_paper", "numpy"),
}


class Suite(NamedTuple):
    """What every section is given."""

    results: Results
    scale: float  # multiplies the numbers of sessions
    quick: bool

    def sized(self, count: int, fewest: int = 2) -> int:
        return max(round(count * self.scale), min(fewest, count))


def _run(name: str, choices: np.ndarray, count: int, scored: int, settings: Any) -> Any:
    if name.startswith("fastvb"):
        settings = {"method": name.split()[1], **settings}
    module = importlib.import_module(f"bench.{CONTESTANTS[name][0]}")
    return module.run(choices, count, scored, **settings)


class Contest:
    """Sessions drawn from the prior. Everyone is scored on the first few, and timed on as many
    as it takes to time them."""

    def __init__(self, suite: Suite, choices: int, trials: int, scored: int) -> None:
        self.suite = suite
        self.choices = choices
        self.trials = trials
        self.scored = suite.sized(scored)
        self.truth = self.simulated(self.scored).truth
        self.reference: Estimates | None = None  # a long NUTS run

    def simulated(self, sessions: int) -> fastvb.Dataset:
        design = {"sessions": sessions, "trials": self.trials, "seed": SEED}
        return fastvb.simulate(walk(self.choices), **design, progress=False)

    def answer(
        self, name: str, sessions: int = 0, cores: int = 1, **settings: Any
    ) -> tuple[float, Estimates] | None:
        """The seconds a session, and the estimates; None if the contestant is not installed."""
        _, package = CONTESTANTS[name]
        if not find_spec(package):
            self.suite.results.skip(f"{name}: {package} is not installed")
            return None
        sessions = max(self.suite.sized(sessions), self.scored)
        choices = self.simulated(sessions).choices.reshape(sessions, -1)
        return isolated(_run, name, choices, self.choices, self.scored, settings, cores=cores)

    def enter(self, name: str, sessions: int = 0, cores: int = 1, **settings: Any) -> Record | None:
        answer = self.answer(name, sessions, cores, **settings)
        if answer is None:
            return None
        entry = ", ".join([name, *(f"{key} {value}" for key, value in settings.items())])
        return Record(f"{self.title}: {entry}", answer[0], details=self.accuracy(answer[1]))

    @property
    def title(self) -> str:
        return f"{self.choices} choices, {self.trials:,} trials"

    def accuracy(self, estimates: Estimates) -> dict[str, float]:
        found = {"sessions scored": self.scored}
        sessions = np.arange(self.scored + 1)
        values = estimates["probability"][:3].reshape(3, -1, self.choices)
        scored = scores(self.truth["probability"], *values, sessions * self.trials, bounded=True)
        found |= {"RMSE": scored["rmse"], "coverage": scored["coverage"]}
        if "precision" in estimates:
            scored = scores(self.truth["precision"], *estimates["precision"][:3], sessions)
            found["precision's coverage"] = scored["coverage"]
        if self.reference:
            mean, _, _, sd = self.reference["probability"]
            miss = np.abs(estimates["probability"][0] - mean)
            found["error in sd"] = np.mean(miss.mean(axis=(1, 2)) / sd.mean(axis=(1, 2)))
        return found
