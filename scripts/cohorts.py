"""Check partial pooling and contrasts by simulation, print Markdown, and exit with 1 on a miss.

    python -m scripts.cohorts [SECTION...] [--scale 1] [--seed S]

Every section varies examples/cohort.toml. The full run takes about 25 minutes of one core's time.
"""

import argparse
import math
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastvb
from fastvb.cohorts.groups import take
from scripts.calibration import judged, run_sections
from tests.support import accuracy

STUDY = tomllib.loads((Path(__file__).parents[1] / "examples" / "cohort.toml").read_text("utf-8"))
CONTRAST = "contrast_"
ALLOWED_ERRORS = 3  # Monte Carlo errors, by which a figure may lie outside its band


def percent(found: Any, cohorts: int, of_zero: bool = False) -> str:
    """A coverage or, for a contrast, how often it leaves out zero; marked if out of range."""
    share = 1 - found["coverage"] if of_zero else found["coverage"]
    # A few cohorts without one miss show no spread, so their error is the binomial one.
    error = found["coverage_mcse"] or math.sqrt(0.95 * 0.05 / cohorts)
    low, high = accuracy.COVERAGE
    met = low - ALLOWED_ERRORS * error <= found["coverage"] <= high + ALLOWED_ERRORS * error
    return judged(f"{100 * share:.1f} ± {100 * error:.1f}", met)


class Checks:
    """Each section yields the rows of its table."""

    def __init__(self, scale: float, seed: int, threads: int | None) -> None:
        self.scale = scale
        self.seed = seed
        self.threads = threads

    def study(self, replicates: int, *without: str, **changes: Any) -> dict[str, Any]:
        self.seed += 1  # cases must not share a seed, or they would share their luck
        keys = {key: value for key, value in STUDY.items() if key not in ("grid", *without)}
        count = max(2, round(replicates * self.scale))
        return keys | {"seed": self.seed, "replicates": count, "cohort": keys["cohort"] | changes}

    def recovered(self, study: dict[str, Any]) -> pd.DataFrame:
        rows = fastvb.recover(study, threads=self.threads, progress=False).recovery
        return rows.set_index(["method", "quantity"])

    def example(self) -> Iterator[dict[str, Any]]:
        """Pooled intervals cover 93 to 97%, contrasts exclude zero 3 to 7%, and errors fall."""
        for design in ("between", "within"):
            study = self.study(1000, conditions=design)
            rows = self.recovered(study)
            errors = rows["rmse"].unstack("method")
            place = {"design": design}
            place["cohorts"] = study["replicates"]
            for name, found in rows.loc["pooled"].iterrows():
                own = errors.loc[name].dropna()
                contrast = name.startswith(CONTRAST)
                text = ", ".join(
                    f"{own[how]:.3f}" for how in ("separate", "shared", "pooled") if how in own
                )
                yield place | {
                    "quantity": name,
                    "covered, or zero excluded (%)": percent(found, study["replicates"], contrast),
                    "error: separate, shared, pooled": ""
                    if contrast
                    else judged(text, own.idxmin() == "pooled"),
                }
            yield place | {"quantity": "flagged", "share": _flagged(rows), "error": ""}

    def wide(self) -> Iterator[dict[str, Any]]:
        """Percent covered, when each population is drawn from the default priors."""
        yield from self._coverage(self.study(1000, "model", fits="pooled"))

    def many(self) -> Iterator[dict[str, Any]]:
        """Percent covered, for 400 subjects of one sequence each."""
        yield from self._coverage(self.study(60, subjects=400, sequences=1, fits="pooled"))

    def _coverage(self, study: dict[str, Any]) -> Iterator[dict[str, Any]]:
        rows = self.recovered(study)
        for name, found in rows.loc["pooled"].iterrows():
            yield {
                "cohorts": study["replicates"],
                "quantity": name,
                "covered": percent(found, study["replicates"]),
            }
        yield {"cohorts": study["replicates"], "quantity": "flagged", "covered": _flagged(rows)}

    def unequal(self) -> Iterator[dict[str, Any]]:
        """Percent of contrasts that exclude a true zero, against 12 sequences of 12 trials."""
        for design, sequences, trials in ("within", 2, 12), ("between", 2, 12), ("within", 12, 6):
            study = self.study(600, conditions=design, sequences=12, fits="shared")
            covered = pd.DataFrame(
                _zero_covered(study, number, sequences, trials)
                for number in range(study["replicates"])
            )
            row = {"design": design, "sequences": sequences, "trials": trials}
            row["cohorts"] = len(covered)
            for name, values in covered.items():
                error = values.std() / math.sqrt(len(values))
                found = {"coverage": values.mean(), "coverage_mcse": error}
                row[name] = percent(found, len(values), True)
            yield row


def _flagged(rows: pd.DataFrame) -> str:
    return f"{rows.loc['pooled', 'flagged'].max():.1%}"


def _zero_covered(study: Any, replicate: int, sequences: int, trials: int) -> dict[str, float]:
    """For a cohort whose second condition keeps only this much of each subject's data."""
    data, whole = fastvb.regenerate(study, replicate)
    second = data.labels["condition"] == 1
    kept = np.flatnonzero(
        ~second | (np.arange(len(data)) % study["cohort"]["sequences"] < sequences)
    )
    data = take(data, kept, np.where(second, trials, data.lengths)[kept])
    fits = fastvb.fit(data, whole.model, share="condition,subject", threads=1, progress=False)
    found = fits.contrast("condition")
    table, curve = (
        (each["lower"] <= 0) & (each["upper"] >= 0) for each in (found.table, found.curve)
    )
    return {"curve": curve.mean(), **dict(zip(found.table["quantity"], table, strict=True))}


def main() -> int:
    sections = "example", "wide", "many", "unequal"
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the replicates")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    chosen = arguments.sections or sections
    unknown = set(chosen) - set(sections)
    if unknown:
        parser.error(f"unknown section: {min(unknown)}")
    seeds = {name: 1000 * arguments.seed + 100 * sections.index(name) for name in chosen}
    checks = {name: Checks(arguments.scale, seeds[name], arguments.threads) for name in chosen}
    return run_sections({name: getattr(each, name) for name, each in checks.items()})


if __name__ == "__main__":
    sys.exit(main())
