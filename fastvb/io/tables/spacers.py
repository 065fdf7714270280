"""Rows that only lay a file out: empty ones, remarks, and repeated headers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fastvb.io.tables.cells import NUMBER, Mask, holds, text
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Integers
from fastvb.io.tables.table import Table, matches

SENTENCE = 3  # times the words in a column's first cell
REMARK = re.compile(r"# .*|END OF \w+", re.IGNORECASE)


def without_spacers(table: Table, options: TableOptions) -> Table:
    """Drop empty rows, remarks, and the headers left inside files that were joined end to end."""
    implied = [name for name in ("session", "trial") if getattr(options, name) is None]
    keys = (*options.keys, options.trial or "", *implied)
    keyed = any(matches(name, table.columns) for name in keys) and not options.wide
    if not len(table) or not table.columns or table.keys or not (table.typed or keyed):
        return table
    if any(isinstance(c, np.ndarray) and c.dtype.kind == "i" for c in table.columns.values()):
        return table  # every row has a number there
    # Only a row without a response, or the last one, need be looked at in full.
    probe = next(iter(matches(options.choice_column, table.columns) or table.columns))
    suspect = holds(table.columns[probe], {*options.blanks_in(probe), *_cases(probe)})
    suspect[-1] = True
    rows = np.flatnonzero(suspect)
    # Without labels, a row of NA is a missed trial, and so is a gap in a single column.
    blanks = {name: options.blanks_in(name) if keyed else {""} for name in table.columns}
    drop = _rows_holding(table, rows, blanks)
    if drop.any() and not (keyed or options.wide or options.empty_rows == "skip"):
        inside = drop & (np.arange(len(table)) < np.flatnonzero(~drop).max(initial=0))
        if options.empty_rows == "missed" or len(table.columns) == 1:
            drop &= ~inside
        elif inside.any() and not options.conditions:
            raise table.refusal(
                inside,
                "an empty row could be a missed trial or a spacer. Say which with "
                "--empty-rows missed or --empty-rows skip.",
            )
    if table.typed and not options.wide:
        drop |= _remarks(table, rows, options)
        if len(table.columns) > 1:  # alone, "correct" can be both a heading and a score
            drop |= _rows_holding(table, rows, {name: _cases(name) for name in table.columns})
    if not drop.any():
        return table
    kept = table.take(np.flatnonzero(~drop))
    return replace(kept, rows=np.arange(len(kept))) if table.typed else kept


def _cases(heading: str) -> set[str]:
    return {heading, heading.lower(), heading.title(), heading.upper()}


def _rows_holding(table: Table, rows: Integers, cells: Mapping[str, Collection[str]]) -> Mask:
    """Those of `rows` in which each of these columns holds one of its `cells`."""
    for name, wanted in cells.items():
        if len(rows):
            rows = rows[holds(table.columns[name][rows], wanted)]
    found = np.zeros(len(table), bool)
    found[rows] = True
    return found


def _remarks(table: Table, rows: Integers, options: TableOptions) -> Mask:
    """Rows with only a first cell: a comment, END OF FILE, or last words unlike those above."""
    first, *others = table.columns
    found = _rows_holding(table, rows, dict.fromkeys(others, ("",)))
    column = table.columns[first]
    if NUMBER.fullmatch(top := text(column[0])):  # one word there could be a subject or a choice
        fewest_words = 1 + bool(matches(first, (*options.keys, options.choice_column)))
    else:
        fewest_words = SENTENCE * max(len(top.split()), 1)
    end = len(table)
    for row in np.flatnonzero(found)[::-1]:
        cell = text(column[row])
        wordy = others and len(cell.split()) >= fewest_words and not NUMBER.fullmatch(cell)
        footer = row + 1 == end and (wordy or not cell)
        end -= bool(footer)
        found[row] = cell and (footer or REMARK.fullmatch(cell))
    if found.any():
        table.notes.append(f"Left out {table.locate(found)}: a remark, not a trial.")
    return found
