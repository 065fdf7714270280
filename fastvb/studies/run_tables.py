"""A study's tables, read from its HDF5 files a block of replicates at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.io.checked_hdf5 import StoredArray, open_hdf5, stored_array
from fastvb.status import Status
from fastvb.studies.bands import simultaneous_band
from fastvb.studies.cohort_runs import CONTRAST, CohortRun
from fastvb.studies.comparison import shared_wins
from fastvb.studies.ranks import NO_RANK
from fastvb.studies.runs import ESTIMATES, CandidateRun, RecoveryRun, Run
from fastvb.studies.scores import TERMS, pooled_scores, summed_terms
from fastvb.studies.truth import Quantity

BLOCK_REPLICATES = 8192  # read at a time
# How often a calibrated method fails a cell's rank checks, all its quantities together.
FALSE_ALARM = 0.01
Row = dict[str, Any]


class StoredRun(NamedTuple):
    """A run's arrays, by path."""

    array: Callable[[str], StoredArray]
    replicates: int

    def blocks(self, *paths: str) -> Iterator[list[NDArray[Any]]]:
        for start in range(0, self.replicates, BLOCK_REPLICATES):
            yield [self.array(path)[start : start + BLOCK_REPLICATES] for path in paths]


class RankCurve(NamedTuple):
    """The ranks' cumulative share less a uniform one's, and the band around zero."""

    run: RecoveryRun
    quantity: str
    excess: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


@contextmanager
def open_run(path: Path) -> Iterator[StoredRun]:
    with open_hdf5(path) as file:

        @cache
        def array(name: str) -> StoredArray:
            found = stored_array(file, name)
            if found is None:
                raise DataError(f"{path} has lost /{name}; delete it and run the study again.")
            return found

        yield StoredRun(array, len(array("offsets")) - 1)


@dataclass
class TableRows:
    """The rows of each table, and the rank curves, added run by run."""

    recovery: list[Row] = field(default_factory=list)
    calibration: list[Row] = field(default_factory=list)
    selections: list[Row] = field(default_factory=list)
    curves: list[RankCurve] = field(default_factory=list)

    def add(self, run: Run, path: Path) -> None:
        place = {"cell": run.cell.number, **run.cell.labels, "method": run.settings.method}
        with open_run(path) as stored:
            if isinstance(run, CandidateRun):
                self.selections += [place | row for row in _selections(run, stored)]
            elif isinstance(run, CohortRun):
                self.recovery += [place | row for row in _cohort_recovery(run, stored)]
            elif isinstance(run, RecoveryRun):
                self.recovery += [place | row for row in _recovery(run, stored)]
                for name in run.ranked:
                    row, curve = _calibration(run, name, stored)
                    self.calibration.append(place | row)
                    self.curves.append(curve)

    def tables(self) -> Mapping[str, pd.DataFrame]:
        selections = pd.DataFrame(self.selections)
        if self.selections:
            counts = selections["count"]
            chosen = selections.groupby(["cell", "method", "selected"])["count"].transform("sum")
            for name, total in ("confusion", selections["replicates"]), ("inversion", chosen):
                share = counts / total
                selections[name] = share
                selections[f"{name}_mcse"] = np.sqrt(share * (1 - share) / total)
        return {
            "recovery": pd.DataFrame(self.recovery),
            "calibration": pd.DataFrame(self.calibration),
            "model_recovery": selections,
        }


def _recovery(run: RecoveryRun, stored: StoredRun) -> Iterator[Row]:
    count = stored.replicates
    flagged = sum(np.count_nonzero(status != Status.OK) for (status,) in stored.blocks("status"))
    for each in run.quantities:
        scores = pooled_scores(_terms(each, stored), count)
        yield {"quantity": each.name, **scores, "flagged": flagged / count, "replicates": count}


def _cohort_recovery(run: CohortRun, stored: StoredRun) -> Iterator[Row]:
    count = stored.replicates
    for how, names in run.quantities.items():
        flagged = sum(shares.sum() for (shares,) in stored.blocks(f"{how}/flagged")) / count
        for name in names:
            scores = pooled_scores(_stored_terms(f"{how}/{name}", stored), count)
            excludes = 1 - scores["coverage"] if name.startswith(CONTRAST) else np.nan
            rest = {"excludes_zero": excludes, "flagged": flagged, "replicates": count}
            yield {"method": how, "quantity": name, **scores, **rest}


def _stored_terms(group: str, stored: StoredRun) -> Iterator[NDArray[np.float64]]:
    for sums in stored.blocks(*(f"{group}/{term}" for term in TERMS)):
        yield np.column_stack(sums)[:, None]


def _terms(quantity: Quantity, stored: StoredRun) -> Iterator[NDArray[np.float64]]:
    if quantity.per_trial:
        yield from _stored_terms(f"sums/{quantity.name}", stored)
        return
    source = quantity.source
    for block in stored.blocks(f"truth/{source}", *(f"{source}/{name}" for name in ESTIMATES)):
        truth, mean, lower, upper = (quantity.of(values).ravel() for values in block)
        terms = summed_terms(truth, mean, lower, upper, np.arange(len(truth)), False)
        yield terms.reshape(len(block[0]), -1, len(TERMS))


def _calibration(run: RecoveryRun, name: str, stored: StoredRun) -> tuple[Row, RankCurve]:
    bins = run.settings.draws + 1
    counts = np.zeros(bins, np.int64)
    for (ranks,) in stored.blocks(f"ranks/{name}"):
        counts += np.bincount(ranks[ranks != NO_RANK], minlength=bins)
    total = max(1, int(counts.sum()))
    cumulative = counts.cumsum()
    lower, upper = simultaneous_band(total, bins, FALSE_ALARM / len(run.ranked))
    uniform = np.arange(1, bins + 1) / bins
    curve = RankCurve(run, name, *(each / total - uniform for each in (cumulative, lower, upper)))
    row = {
        "quantity": name,
        "verdict": "pass" if ((lower <= cumulative) & (cumulative <= upper)).all() else "fail",
        "largest_gap": np.abs(curve.excess).max(),
        "band": curve.upper.max(),
        "failed": stored.replicates - int(counts.sum()),
        "replicates": stored.replicates,
    }
    return row, curve


def _selections(run: CandidateRun, stored: StoredRun) -> Iterator[Row]:
    """How often each candidate has the highest evidence. With a failed fit, none has."""
    names = list(run.cell.candidates)
    groups = [f"candidate_{number}" for number in range(len(names))]
    wins = np.zeros(len(names))
    flagged: Any = 0
    for block in stored.blocks(*(f"{group}/log_evidence" for group in groups)):
        wins += shared_wins(np.column_stack(block))
    for block in stored.blocks(*(f"{group}/status" for group in groups)):
        flagged += np.count_nonzero((np.column_stack(block) != Status.OK).any(axis=1))
    for name, count in zip(names, wins, strict=True):
        yield {
            "generating": run.generating,
            "selected": name,
            "count": count,
            "failed": stored.replicates - round(wins.sum()),
            "flagged": flagged / stored.replicates,
            "replicates": stored.replicates,
        }
