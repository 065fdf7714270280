"""Tables with a row a session and a column a trial."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.io.tables.cells import Integers, encode
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, plain, some

ROW = "input_row"
NUMBERED = re.compile(r"(\D*)(\d+)(?:\.0)?(\D*)")
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def lengthened(table: Table, options: TableOptions) -> Table:
    """The same trials with a row each. Blanks after a row's last trial are padding."""
    trial_columns, label_columns = _columns(table, options)
    cells = table.frame.iloc[:, trial_columns].to_numpy()
    codes, values = encode(pd.Series(cells.ravel(), name="a trial"), options.match_case)
    codes = codes.reshape(cells.shape)
    if not options.choices:
        _refuse_names_as_trials(table, codes, values)
    lengths = unpadded(codes >= 0)
    if table.typed:
        _refuse_totals(table, label_columns)
        lengths[_notes(table, cells, options)] = 0
    rows, within = spread(lengths)
    frame = table.frame.iloc[rows, label_columns].copy()
    frame[options.choice_column] = pd.Categorical.from_codes(codes[rows, within], pd.Index(values))
    frame[ROW] = rows
    return replace(table, frame=frame, keys=(ROW,), rows=rows, within=within + 1)


def unpadded(filled: NDArray[np.bool_]) -> Integers:
    """Each row's length up to its last filled cell. An empty row keeps its place, as one miss."""
    return np.where(filled.any(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1), 1)


def spread(lengths: Integers) -> tuple[Integers, Integers]:
    """Each trial's row, and its position along that row."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]


def _columns(table: Table, options: TableOptions) -> tuple[list[int], list[int]]:
    """The trials' columns in order of their numbers, and those that describe the session."""
    headings = list(table.frame.columns)
    # With the headings 1, 2, 3, --correct 1 means the choice.
    named = [name for name in options.named if name != options.correct or not name.isdecimal()]
    free = [i for i, heading in enumerate(headings) if heading not in named]
    candidates = [i for i in free if plain(headings[i]).startswith(plain(options.choice or ""))]
    numbered = {i: found for i in candidates if (found := NUMBERED.fullmatch(plain(headings[i])))}
    if len({found.group(1, 3) for found in numbered.values()}) > 1:
        kinds = {found.group(1, 3): headings[i] for i, found in reversed(numbered.items())}
        raise DataError(
            f"{table.name}: the headings {some(sorted(kinds.values()))} are numbered separately. "
            "Give --choice the text that the trials' headings start with."
        )
    trial_columns = sorted(numbered, key=lambda i: int(numbered[i][2])) or candidates
    if len({int(found[2]) for found in numbered.values()}) < len(numbered):
        raise DataError(f"{table.name}: two columns have the same trial number. Renumber them.")
    if not trial_columns:
        raise DataError(
            f"{table.name} has no columns of trials among {some(headings)}. With --wide, --choice "
            "is the text that their headings start with."
        )
    others = sorted(set(range(len(headings))) - set(trial_columns))
    return trial_columns, [i for i in others if _describes(headings[i], headings, named)]


def _describes(heading: str, headings: list[str], named: list[str]) -> bool:
    unnumbered = not NUMBERED.fullmatch(heading) and headings.count(heading) == 1
    return unnumbered or heading in named


def _notes(table: Table, cells: NDArray[np.object_], options: TableOptions) -> Integers:
    """The rows to leave out: with nothing under the trials' headings, one may be a footnote."""
    rows = np.flatnonzero((cells == "").all(axis=1) & (options.empty_rows != "missed"))
    if len(rows) == len(cells):
        raise DataError(f"{table.name} holds no trials.")
    if len(rows) and options.empty_rows is None:
        raise DataError(
            f"{table.place(rows)}: a row with no trials could be a note or a session with no "
            "response. Leave it out with --empty-rows skip, or keep it with --empty-rows missed."
        )
    return rows


def _refuse_totals(table: Table, label_columns: list[int]) -> None:
    """A spreadsheet's last row of sums would be read as a session, with choices of its own."""
    for _, column in table.frame.iloc[:, label_columns].items():
        last = column.iloc[-1]
        if plain(last).rstrip(":") in TOTALS and not (column.iloc[:-1] == last).any():
            raise DataError(
                f"{table.place(np.array([len(column) - 1]))}: {last!r} looks like a summary of "
                "the rows above. Delete that row or, if it is a session, rename it."
            )


def _refuse_names_as_trials(table: Table, codes: Integers, values: NDArray[Any]) -> None:
    """A first column that differs on every row, with values found nowhere else, holds names."""
    first = codes[:, 0]
    distinct = len(first) > 1 and len(np.unique(first)) == len(first) and first.min() >= 0
    if distinct and codes.shape[1] > 5 and len(odd := first[~np.isin(first, codes[:, 1:])]):
        raise DataError(
            f"{table.name}: the first column looks like the sessions' names, since no other holds "
            f"{some(values[odd].tolist())}. Give the table a header row and name that column with "
            "--session, or list the choices with --choices."
        )
