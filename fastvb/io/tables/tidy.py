"""Bringing a table to a row a trial, with its columns under the names that the user gave."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError, suggest
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, matches
from fastvb.io.tables.wide import lengthened

UNNAMED = re.compile(r"|Unnamed: \d+")


def with_defaults(options: TableOptions, tables: Sequence[Table]) -> TableOptions:
    """Take columns called "session" and "trial" at their word, unless the user said otherwise."""

    def present(name: str) -> bool:
        taken = matches(name, (*options.keys, options.choice_column, options.day))
        return not taken and all(matches(name, table.frame.columns) for table in tables)

    if options.session is None and present("session"):
        options = replace(options, session=("session",))
    if options.trial is None and not options.wide and present("trial"):
        options = replace(options, trial="trial")
    if options.correct is None and any(table.has_correct for table in tables):
        options = replace(options, correct="correct")
    return options


def tidied(table: Table, options: TableOptions) -> Table:
    wide = options.wide and table.within is None
    table = _renamed(table, options, wide)
    table = _trials_only(table, options, wide)
    if table.frame.empty:
        raise DataError(f"{table.name} holds no trials.")
    return lengthened(table, options) if wide else table


def _renamed(table: Table, options: TableOptions, wide: bool) -> Table:
    headings = [str(heading).strip() for heading in table.frame.columns]
    known = [heading for heading in headings if not UNNAMED.fullmatch(heading)]
    names = list(headings)
    for name in options.named if wide else (options.choice_column, *options.named):
        found = matches(name, headings)
        if len(found) > 1:
            raise DataError(f"{table.name} has {len(found)} columns called {name!r}. Rename one.")
        if found and names[found[0]] not in (name, headings[found[0]]):
            raise DataError(f"{names[found[0]]!r} and {name!r} are one column; spell them alike.")
        if found:
            names[found[0]] = name
        elif name != options.correct or name in (*options.keys, options.choice_column):
            remedy = suggest(name, known[:100])
            if name == options.choice_column and not options.choice:
                remedy += " Name the responses with --choice, or give --wide for a row a session."
            raise DataError(f"{table.name} has no column {name!r}. {remedy}")
    # Row names have no heading, and of two columns under one heading neither can be trusted.
    keep = ~pd.Index(names).duplicated(keep=False) | wide
    keep &= np.array([not UNNAMED.fullmatch(name) for name in names], bool)
    frame = table.frame.set_axis(names, axis=1)
    return replace(table, frame=frame if keep.all() else frame.loc[:, keep])


def _trials_only(table: Table, options: TableOptions, wide: bool) -> Table:
    """Drop empty rows, and the headers left inside files that were joined end to end."""
    frame = table.frame
    keyed = bool(options.keys or options.trial)
    if frame.empty or table.within is not None or not (table.typed or (keyed and not wide)):
        return table
    drop = _empty(frame)
    if not keyed and not wide and options.empty_rows != "skip":
        inside = drop & (np.arange(len(frame)) < len(frame) - np.argmin(drop[::-1]))
        inside &= not drop.all()
        if inside.any() and options.empty_rows is None and frame.shape[1] > 1:
            raise DataError(
                f"{table.place(np.flatnonzero(inside))}: an empty row could be a missed trial or "
                "a spacer. Say which with --empty-rows missed or --empty-rows skip."
            )
        drop &= ~inside
    if table.typed and not wide:
        drop |= _headers(frame)
    if not drop.any():
        return table
    return replace(table, frame=frame[~drop], rows=None if table.typed else np.flatnonzero(~drop))


def _empty(frame: pd.DataFrame) -> NDArray[np.bool_]:
    empty = np.ones(len(frame), bool)
    for _, column in frame.items():
        rows = slice(None) if empty.all() else np.flatnonzero(empty)
        cells = column.iloc[rows]
        blank = cells.isna().to_numpy()
        if cells.dtype.kind == "O":
            blank = blank | cells.isin([" " * width for width in range(9)]).to_numpy()
        empty[rows] = blank
        if not empty.any():
            break
    return empty


def _headers(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Rows that repeat the headings. One column is not enough: "correct" can be both."""
    repeated = np.full(len(frame), frame.shape[1] > 1)
    for name, column in frame.items():
        if column.dtype.kind != "O" or not repeated.any():
            return np.zeros(len(frame), bool)
        repeated &= column.isin([name, str(name).title(), str(name).upper()]).to_numpy()
    return repeated
