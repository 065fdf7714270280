"""A table's columns under the names that the user gave, and only the rows that are wanted."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import NUMBER, Mask, holds, identity, text, texts
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.ordering import Integers
from fastvb.io.tables.table import Table, matches, some

REMARK = re.compile(r"# .*|END OF \w+", re.IGNORECASE)
PADDED = re.compile(r"0[0-9]")


def with_named_columns(table: Table, options: TableOptions) -> Table:
    """Rename the columns that the options mention, and refuse one that is absent."""
    if not table.columns and not table.doubled:
        raise DataError(f"{table.name} holds no trials.")
    wide = options.wide and not table.keys
    if wide and table.doubled:
        raise DataError(f"{table.name} has 2 columns called {table.doubled[0]!r}. Rename one.")
    renamed: dict[str, str] = {}
    for name in options.named if wide else (options.choice_column, *options.named):
        found = matches(name, [*table.columns, *table.doubled])
        if len(found) > 1 or (found and found[0] in table.doubled):
            raise DataError(f"{table.name} has 2 columns called {name!r}. Rename one.")
        if found and renamed.setdefault(found[0], name) != name:
            raise DataError(f"{renamed[found[0]]!r} and {name!r} are one column; spell them alike.")
        if not found and (name != options.correct or name in (*options.keys, options.choice)):
            remedy = suggest(name, list(table.columns)[:100])
            if name == options.choice_column and not options.choice:
                remedy += " Name the responses with --choice, or give --wide for a row a session."
            if any(map(NUMBER.fullmatch, table.columns)) and table.typed:
                remedy += " If there is no header, list the columns with --names."
            raise DataError(f"{table.name} has no column {name!r}. {remedy}")
    return replace(table, columns={renamed.get(h, h): each for h, each in table.columns.items()})


def trial_rows(tables: Sequence[Table], options: TableOptions) -> list[Table]:
    """The rows of each table that are wanted. One that --where empties is left out."""
    chosen = [_chosen_rows(table, options) for table in tables]
    empty = [table for table in tables if not len(table)]
    if empty or not (chosen := [table for table in chosen if len(table)]):
        raise _no_rows_refusal((empty or tables)[0], options)
    if options.conditions:
        before, after = sum(map(len, tables)), sum(map(len, chosen))
        chosen[0].notes.insert(0, f"--where kept {after:,} of {before:,} rows.")
    return chosen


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
    probe, *_ = *matches(options.choice_column, table.columns), *table.columns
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
    if table.typed and not options.wide and len(table.columns) > 1:  # "correct" can be both
        drop |= _rows_holding(table, rows, {name: _cases(name) for name in table.columns})
    if table.typed and not options.wide:
        drop |= _remarks(table, rows, options)
    if not drop.any():
        return table
    kept = table.take(np.flatnonzero(~drop))
    return replace(kept, rows=np.arange(len(kept))) if table.typed else kept


def _chosen_rows(table: Table, options: TableOptions) -> Table:
    """The rows that meet every --where."""
    for name, operator, value in options.conditions:
        if operator:
            met = _cells_equal(table, name, value, options) == (operator == "=")
        else:
            met = ~holds(table.columns[name], options.blanks_in(name))
        table = table.take(np.flatnonzero(met))
    return table


def _no_rows_refusal(table: Table, options: TableOptions) -> DataError:
    """Why nothing is left of `table`."""
    if not len(table) or not options.conditions:
        return DataError(f"{table.name} holds no trials.")
    held = {
        name: dict.fromkeys(texts(table.columns[name]).values) for name, *_ in options.conditions
    }
    found = (f"{name!r} holds {some([repr(v) for v in held[name] if v])}" for name in held)
    return DataError(
        f"{table.name}: no row meets every --where; {'; '.join(found)}. Give --where once for each "
        "column, and write COL=A,B for either value."
    )


def _cells_equal(table: Table, name: str, value: str, options: TableOptions) -> Mask:
    """Which cells hold `value`, or one of its comma-separated parts. "" means a blank."""
    codes, spelt = texts(table.columns[name])
    folded = spelt if options.match_case else np.array([each.lower() for each in spelt], object)
    found = np.zeros(len(spelt), bool)
    for part in [value] if text(value) in spelt else value.split(","):
        same = folded == (text(part) if options.match_case else text(part).lower())
        if not part.strip():
            same = np.isin(spelt, list(BLANKS))
        elif not same.any() and identity(part).lstrip("-").isdecimal():  # 1 is 1.0 and True
            same = np.array([identity(s) == identity(part) and not PADDED.match(s) for s in spelt])
        found |= same
    stems = {each.rstrip(".,;:") for each in folded[found]} - {""}
    if near := [
        s
        for s, each in zip(spelt[~found], folded[~found], strict=True)
        if each.rstrip(".,;:") in stems
    ]:
        table.notes.append(f"--where does not take {near[0]!r} in {name!r} for {value!r}.")
    return found[codes]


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
    """Rows with only a first cell: a comment, END OF FILE, or words below a column of numbers."""
    first, *others = table.columns
    found = _rows_holding(table, rows, dict.fromkeys(others, ("",)))
    column = table.columns[first]
    # One word there could be a subject or a choice.
    fewest_words = 1 + bool(matches(first, (*options.keys, options.choice_column)))
    end = len(table) if NUMBER.fullmatch(text(column[0])) else -1
    for row in np.flatnonzero(found)[::-1]:
        cell = text(column[row])
        wordy = others and len(cell.split()) >= fewest_words and not NUMBER.fullmatch(cell)
        footer = row + 1 == end and (wordy or not cell)
        end -= bool(footer)
        found[row] = cell and (footer or REMARK.fullmatch(cell))
    if found.any():
        table.notes.append(f"Left out {table.locate(found)}: a remark, not a trial.")
    return found
