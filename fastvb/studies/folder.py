"""A study's output folder: one writer, and never the results of two studies together."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastvb.errors import OutputError
from fastvb.io.csv_output import has_columns
from fastvb.io.journal import Journal
from fastvb.io.layout import root_attribute
from fastvb.io.outputs import Recogniser, checked_output, writing
from fastvb.io.store import check_same_run, checked_hdf5_output
from fastvb.reports.page import is_page

KIND = "replicates"
REPORT = "report.html"
# Each table, and the columns by which an earlier one is known.
TABLES = {
    "recovery": ("cell", "method", "quantity", "rmse"),
    "calibration": ("cell", "method", "quantity", "verdict"),
    "model_recovery": ("cell", "method", "generating", "confusion"),
}


def run_path(folder: Path, name: str) -> Path:
    return folder / "replicates" / f"{name}.h5"


@contextmanager
def study_folder(
    folder: Path,
    runs: Collection[str],
    identity: Mapping[str, Any],
    inputs: Collection[Path],
    restart: bool,
) -> Iterator[None]:
    """Lock the folder, and clear it of our own files that do not belong to this study.

    `runs` names its HDF5 files, and `identity` holds all that decides their values.
    """
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file; name a folder for the study's output.")
    replicates = folder / "replicates"
    unfinished = folder / "study.partial"
    with writing(folder):
        replicates.mkdir(parents=True, exist_ok=True)
        journal = Journal(unfinished, folder)
    worth_keeping = True
    try:
        with writing(folder):
            record = journal.read()
            worth_keeping = bool(record)
            if record and not restart and any(replicates.glob("cell-*")):
                check_same_run(record, identity, unfinished)
            summaries = _checked_summaries(folder, inputs)
            wanted = {checked_hdf5_output(run_path(folder, name), KIND, inputs) for name in runs}
            if record:  # what a kill left of a table or the report, while it was being written
                summaries += folder.glob(".fastvb-*")
            for path in summaries:
                path.unlink(missing_ok=True)
            if restart or record != identity:
                _discard(replicates, () if restart else wanted)
                journal.write(dict(identity))
            worth_keeping = True
        yield
        worth_keeping = False
    finally:
        if not worth_keeping:
            journal.remove()
        journal.close()


def discard_partial(path: Path) -> None:
    """Remove what an interrupted run of this file left beside it."""
    shutil.rmtree(path.with_name(f"{path.name}.partial"), ignore_errors=True)


def _checked_summaries(folder: Path, inputs: Collection[Path]) -> list[Path]:
    """The tables' and the report's paths, or a refusal if one holds someone else's file."""
    tests: dict[str, Recogniser] = {REPORT: is_page}
    tests |= {f"{name}.csv": partial(has_columns, marks=marks) for name, marks in TABLES.items()}
    return [checked_output(folder / name, inputs, is_ours) for name, is_ours in tests.items()]


def _discard(replicates: Path, wanted: Collection[Path]) -> None:
    for path in replicates.glob("cell-*.h5.partial"):
        discard_partial(path.with_suffix(""))
    for path in replicates.glob("cell-*.h5"):
        if path.resolve() not in wanted and root_attribute(path, "kind") == KIND:
            path.unlink()
