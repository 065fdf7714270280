"""Check the default method on sessions as subjects behave; exit with 1 on a miss.

    python -m scripts.hard_sessions [SECTION...] [--quick] [--seed S] [--threads N]

The full run takes about ten minutes of one core's time. The rows on real data need its folder.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastvb
from fastvb import Dataset, Fits, Model, Status
from scripts.calibration import judged, parse_sections, run_sections
from scripts.outside_data import shared_folder
from tests.oracles import two_choices
from tests.support.behaviour import as_dataset, q_learner, reversal_learner, step_learner

MOST_DISAGREEING, MOST_FLAGGED = 0.01, 0.03
MOST_MISSTATED = 0.25  # of a stated error
MOST_CHANGED_OUTCOMES, MOST_MOVED_TRIALS = 0.005, 0.02
EXACTNESS = {"evidence": 0.15, "probability": 0.015, "above chance": 0.02}
Row = dict[str, Any]


class Checks:
    """Each section yields the rows of its table."""

    def __init__(self, quick: bool, seed: int, threads: int | None) -> None:
        self.quick, self.seed = quick, seed
        self.random = np.random.default_rng(seed)
        self.how: Row = {"threads": threads, "progress": False}

    def fits(self, data: Any, seeds: int, model: Model | None = None, **options: Any) -> list[Fits]:
        return [
            fastvb.fit(data, model, seed=self.seed + each, **options, **self.how)
            for each in range(seeds)
        ]

    def learners(self, learner: Any, choices: int, sessions: int) -> Dataset:
        count = max(sessions // 10, 2) if self.quick else sessions
        return as_dataset([learner(self.random, choices) for _ in range(count)], choices)

    def bandit(self) -> Iterator[Dataset]:
        """The real data, if they are there."""
        if (folder := shared_folder()) and not self.quick:
            path = folder / "data" / "bandit_4arm.csv"
            yield fastvb.fit(path, session="subject", method="meanfield", **self.how).data

    def hard_cases(self) -> Iterator[tuple[str, Dataset, Model | None]]:
        vector = Model(states="per_choice")
        yield "reversals, 3 choices", self.learners(reversal_learner, 3, 50), None
        yield "Q-learners, 3 choices", self.learners(q_learner, 3, 100), None
        yield "Q-learners, 4 choices", self.learners(q_learner, 4, 50), None
        yield "Q-learners, 4 choices, `per_choice`", self.learners(q_learner, 4, 40), vector
        if not self.quick:
            yield "reversals, 4 choices", self.learners(reversal_learner, 4, 30), None
            yield "Q-learners, 8 choices", self.learners(q_learner, 8, 20), None
            yield "reversals, 8 choices", self.learners(reversal_learner, 8, 6), None
        for data in self.bandit():
            yield "a real bandit, 4 choices", data, None
            yield "a real bandit, `per_choice`", data, vector

    def modes(self) -> Iterator[Row]:
        """Two seeds on each session. Their scatter is given over the error that the fits state."""
        for name, data, model in self.hard_cases():
            one, other = self.fits(data, 2, model)
            sound = (one.status == Status.OK) & (other.status == Status.OK)
            gaps = np.abs(one.log_evidence - other.log_evidence)[sound]
            flagged = np.mean([one.status != Status.OK, other.status != Status.OK])
            stated = np.hypot(one.log_evidence_error, other.log_evidence_error)[sound]
            ratio = np.linalg.norm(gaps) / np.linalg.norm(stated)
            # The ratio has a relative error of its own, which a small run cannot be blamed for.
            misstated = abs(ratio - 1) - 2 / np.sqrt(2 * len(gaps))
            probability_gap = np.abs(one.probability.mean - other.probability.mean).max()
            yield {
                "sessions of": name,
                "count": len(data),
                "over 1 nat apart": judged(
                    f"{np.sum(gaps > 1)}", np.mean(gaps > 1) <= MOST_DISAGREEING
                ),
                "largest gap, nats": f"{gaps.max():.2f}",
                "in a probability": f"{probability_gap:.3f}",
                "flagged": judged(f"{flagged:.1%}", flagged <= MOST_FLAGGED),
                "evidence's scatter": judged(f"{ratio:.2f}", misstated <= MOST_MISSTATED),
                "precision's scatter": f"{_scatter_of_means(one, other):.2f}",
            }

    def exactness(self) -> Iterator[Row]:
        """Two choices: the error on the worst trial, in the median and the worst of 20 seeds."""
        cases = {
            "100 errors, then 100 correct": [0] * 100 + [1] * 100,
            "200 correct": [1] * 200,
            "one error": [1] * 100 + [0] + [1] * 20,
            "reversals with lapses": reversal_learner(self.random, 2, blocks=4),
            "a step with lapses": step_learner(self.random, 100, 41),
        }
        for name, scores in cases.items():
            evidence, correct, above = two_choices.posterior(scores)
            errors = [
                (
                    abs(fits.log_evidence[0] - evidence),
                    np.abs(fits.probability.mean[:, 1] - correct).max(),
                    np.abs(fits.above_chance - above).max(),
                )
                for fits in self.fits([scores], 20, Model(choices=2), correct=1)
            ]
            row = {"session": name}
            for (quantity, limit), each in zip(
                EXACTNESS.items(), np.transpose(errors), strict=True
            ):
                text = f"{np.median(each):.3f}, {each.max():.3f}"
                row[f"{quantity} (≤ {limit})"] = judged(text, each.max() <= limit)
            yield row

    def stability(self) -> Iterator[Row]:
        """What another seed changes, averaged over three pairs of seeds."""
        sessions = [step_learner(self.random, 200, 41, 0.85) for _ in range(400)]
        cases: Row = {"simulated learners, 200 trials": (sessions, {"correct": 1})}
        if folder := shared_folder():
            columns = {"session": "subject,block", "stimulus": "stimulus", "missing": -1}
            path = folder / "data" / "association_3choice.csv"
            cases["association data"] = path, columns | {"correct": "correct_choice"}
        for name, (data, options) in cases.items():
            trials = np.array([fits.learning_trial for fits in self.fits(data, 4, **options)])
            changed = np.mean(np.diff(np.sign(trials - 1), axis=0) != 0)
            moved = np.mean(np.abs(np.diff(trials, axis=0)) > 1)
            yield {
                "data": name,
                "outcomes": judged(f"{changed:.2%}", changed <= MOST_CHANGED_OUTCOMES),
                "learning trials, by more than one": judged(
                    f"{moved:.2%}", moved <= MOST_MOVED_TRIALS
                ),
            }

    def predictions(self) -> Iterator[Row]:
        """The summed one-step-ahead log score less the evidence, in nats, with its own spread."""
        cases = [("Q-learners, 3 choices", self.learners(q_learner, 3, 20), None)]
        for data in self.bandit():
            cases += [("a real bandit", data, None)]
            cases += [("a real bandit, `per_choice`", data, Model(states="per_choice"))]
        for name, data, model in cases:
            (fits,) = self.fits(data, 1, model)
            predicted = fits.one_step_ahead(threads=self.how["threads"])
            logs = np.log(predicted[np.arange(len(data.choices)), data.choices])
            gaps = (
                np.add.reduceat(logs * (data.choices >= 0), data.offsets[:-1]) - fits.log_evidence
            )
            error = np.linalg.norm(gaps - gaps.mean())
            text = f"{gaps.sum():+.1f} ± {error:.1f}"
            yield {
                "sessions of": name,
                "count": len(data),
                "in all": judged(text, self.quick or abs(gaps.sum()) <= 3 * error),
                "worst session": judged(f"{np.abs(gaps).max():.2f}", np.abs(gaps).max() <= 1),
            }


def _scatter_of_means(one: Fits, other: Fits) -> float:
    """Over what `effective_draws` implies."""
    implied = sum(fits.precision.sd**2 / fits.diagnostics.effective_draws for fits in (one, other))
    return float(np.sqrt(np.mean((one.precision.mean - other.precision.mean) ** 2 / implied)))


def main() -> int:
    arguments = parse_sections(__doc__, ("modes", "exactness", "stability", "predictions"))
    how = arguments.quick, 1000 * arguments.seed, arguments.threads
    return run_sections({name: getattr(Checks(*how), name) for name in arguments.sections})


if __name__ == "__main__":
    sys.exit(main())
