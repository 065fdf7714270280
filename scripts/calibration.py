"""Check every accuracy target, print the results as Markdown, and exit with 1 on a miss.

    FASTVB_SHARED=FOLDER python -m scripts.calibration [SECTION...] [--quick] [--seed S]

The full run takes about twelve minutes of one core's time, and uses every core. The section
"nuts" reads FOLDER/reference/nuts.h5.
"""

import argparse
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastvb
from fastvb import Model
from tests.support import accuracy

PRIORS = {
    "default": lambda choices: Model(choices=choices),
    "paper": Model.paper,
    "walk": accuracy.walk,
    "default, learned": lambda choices: Model(choices=choices, **accuracy.LEARNED),
    "walk, learned": lambda choices: accuracy.walk(choices, **accuracy.LEARNED),
}
MISS = "**miss**"
_CHEAP_SIZE = 700  # choices × trials, below which a case can afford more sessions


class Case(NamedTuple):
    prior: str
    choices: int
    trials: int
    missed: float = 0.0
    correct: int | None = None

    @property
    def model(self) -> Model:
        return PRIORS[self.prior](self.choices)

    def named(self, sessions: int) -> dict[str, Any]:
        notes = [f"{self.missed:.0%} missed"] * (self.missed > 0)
        notes += ["correct known"] * (self.correct is not None)
        prior = ", ".join([self.prior, *notes])
        return {
            "prior": prior,
            "choices": self.choices,
            "trials": self.trials,
            "sessions": sessions,
        }


def grid(choices: tuple[int, ...], trials: tuple[int, ...]) -> list[Case]:
    return [Case(*each) for each in itertools.product(("default", "paper"), choices, trials)]


def judged(text: str, met: bool) -> str:
    return text if met else f"{text} {MISS}"


class Checks:
    """Each section yields the rows of its table."""

    def __init__(self, quick: bool, seed: int, threads: int | None) -> None:
        self.quick, self.seed = quick, seed
        self.how: dict[str, Any] = {"threads": threads, "progress": False}

    def fitted(
        self, case: Case, sessions: int, **options: Any
    ) -> tuple[fastvb.Dataset, fastvb.Fits]:
        # Cases must not share a seed, or they would share their luck.
        self.seed += 1
        design = {"trials": case.trials, "missed": case.missed, "correct": case.correct}
        data = fastvb.simulate(case.model, sessions=sessions, seed=self.seed, **design, **self.how)
        return data, fastvb.fit(data, case.model, seed=self.seed, **options, **self.how)

    def coverage(self) -> Iterator[dict[str, Any]]:
        """Percent of true values in the 95% intervals ± Monte Carlo error."""
        cases = [
            Case("default", 3, 200, missed=0.3),
            Case("paper", 3, 30, missed=0.3),
            Case("default", 3, 15, correct=0),
            Case("walk, learned", 3, 150),
        ]
        if self.quick:
            cases += [*grid((2, 8), (10,)), *grid((3,), (200,))]
        else:
            cases += [
                Case("default", 4, 200, missed=0.1, correct=0),
                Case("walk", 3, 200),
                Case("default, learned", 2, 10),
                *grid((2, 3, 5, 8), (10, 200)),
                *grid((2,), (2000,)),
                Case("default", 3, 2000),
            ]
        for case in cases:
            is_cheap = case.choices * case.trials < _CHEAP_SIZE and not self.quick
            sessions = accuracy.FEWEST_SESSIONS * (3 if is_cheap else 1)
            data, fits = self.fitted(case, sessions)
            row = case.named(sessions) | dict.fromkeys(accuracy.QUANTITIES, "")
            for name, found in accuracy.recovery(data, fits).items():
                text = f"{100 * found['coverage']:.1f} ± {100 * found['coverage_mcse']:.1f}"
                row[name] = judged(text, accuracy.is_calibrated(name, found))
            flagged = np.mean(fits.status != fastvb.Status.OK)
            yield row | {"flagged": judged(f"{flagged:.2%}", flagged <= accuracy.MOST_FLAGGED)}

    def nuts(self) -> Iterator[dict[str, Any]]:
        """Error against long NUTS runs, in posterior sd."""
        path = Path(os.environ["FASTVB_SHARED"], "reference", "nuts.h5")
        for case, errors in accuracy.nuts_errors(path, seed=self.seed).items():
            yield {"case": case} | {
                f"{name} (≤ {limit:.2f})": judged(f"{errors[name]:.3f}", errors[name] <= limit)
                for name, limit in accuracy.NUTS_LIMITS.items()
            }

    def evidence(self) -> Iterator[dict[str, Any]]:
        """The log evidence's error against a grid filter, in nats. Target: a median of 0.2."""
        cases = [Case("default", 3, 30), Case("paper", 3, 30), Case("walk", 3, 200)]
        if not self.quick:
            cases += [Case("default", 3, 200), Case("paper", 3, 200), Case("default", 6, 60)]
        sessions, points = (6, 1000) if self.quick else (20, 2000)
        for case in cases:
            self.seed += 1
            errors, stated = accuracy.evidence_errors(
                case.model, sessions, case.trials, points, self.seed
            )
            median = np.median(np.abs(errors))
            yield case.named(sessions) | {
                "median": judged(f"{median:.3f}", median <= accuracy.MOST_EVIDENCE_ERROR),
                "worst": f"{np.abs(errors).max():.3f}",
                "bias": f"{errors.mean():+.3f}",
                "median Monte Carlo error, both sides'": f"{np.median(stated):.3f}",
            }

    def meanfield(self) -> Iterator[dict[str, Any]]:
        """Targets: 99.9% converge, and the probabilities' RMSE is at most 0.085 for the walk."""
        workload = Case("walk", 3, 200)
        for case in workload, *grid((3,), (30, 200)), *grid(() if self.quick else (2, 8), (200,)):
            sessions = 3000 if self.quick else 20_000 // case.choices
            data, fits = self.fitted(case, sessions, method="meanfield")
            found, share = accuracy.recovery(data, fits), np.mean(fits.status == fastvb.Status.OK)
            rmse = found["probability"]["rmse"]
            yield case.named(sessions) | {
                "converged": judged(f"{share:.2%}", share >= accuracy.LEAST_CONVERGED),
                "RMSE": judged(f"{rmse:.4f}", case != workload or rmse <= accuracy.MOST_RMSE),
                **{
                    f"{name} covered": f"{found[name]['coverage']:.1%}"
                    for name in accuracy.QUANTITIES[:3]
                },
            }


def print_table(rows: Iterator[dict[str, Any]]) -> int:
    """Print each row as it comes, and count the misses."""
    misses = 0
    for index, row in enumerate(rows):
        for cells in [row, ["---"] * len(row)] * (index == 0) + [row.values()]:
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        misses += sum(MISS in str(cell) for cell in row.values())
    return misses


def run_sections(sections: dict[str, Callable[[], Iterator[dict[str, Any]]]]) -> int:
    """Print each section's docstring and table, and return the exit status."""
    misses = 0
    for name, section in sections.items():
        print(f"## {name}\n\n{section.__doc__}\n")
        misses += print_table(section())
        print()
    print(f"Targets missed: {misses}.")
    return int(misses > 0)


def parse_sections(description: str, sections: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--quick", action="store_true", help="a small version, for CI")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown section: {min(unknown)}")
    arguments.sections = arguments.sections or sections
    return arguments


def main() -> int:
    arguments = parse_sections(__doc__, ("coverage", "nuts", "evidence", "meanfield"))
    chosen = arguments.sections
    if "nuts" in chosen and not os.environ.get("FASTVB_SHARED"):
        sys.exit("set FASTVB_SHARED to the folder that holds reference/, or name other sections")
    how = arguments.quick, 1000 * arguments.seed, arguments.threads
    return run_sections({name: getattr(Checks(*how), name) for name in chosen})


if __name__ == "__main__":
    sys.exit(main())
