"""Tables written as CSV that a spreadsheet opens without running any of it."""

import csv
import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastvb.errors import OutputError
from fastvb.io.outputs import PathLike, replacing
from fastvb.notes import working

if TYPE_CHECKING:
    import pandas as pd

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".mat", ".gz", ".tsv")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]\d*\.?\d+")


def write_csv(
    parts: Iterable["pd.DataFrame"],
    path: PathLike,
    inputs: Iterable[Path],
    marks: Collection[str],
    rows: int | None = None,
) -> None:
    """Write the parts as one table. It replaces only a table that has all the columns `marks`.

    `rows` is how many they have in all, for the bar.
    """
    if Path(path).suffix.lower() in _NOT_CSV:
        raise OutputError(f"{path} would hold CSV, despite its suffix; end its name with .csv.")
    with (
        replacing(path, inputs, partial(has_columns, marks=marks)) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
        working("Writing the table", rows, "rows") as bar,
    ):
        for number, part in enumerate(parts):
            text = part.select_dtypes(exclude=["number", "bool"])
            safe = part.assign(**{str(name): text[name].map(_as_text) for name in text})
            # With this line ending the writer quotes a cell that holds either character.
            safe.rename(columns=_as_text).to_csv(
                file, index=False, header=number == 0, lineterminator="\r\n"
            )
            bar.update(len(part))


def has_columns(path: Path, marks: Collection[str]) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return set(marks) <= set(next(csv.reader([file.readline(100_000)])))


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
