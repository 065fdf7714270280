"""A table's columns under the names that the user gave, and only the rows that are wanted."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import NUMBER, Mask, holds, identity, text, texts
from fastvb.io.tables.names import check_case
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.table import Table, matches, some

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
    matched: set[tuple[str, str]] = set()
    chosen = [_chosen_rows(table, options, matched) for table in tables]
    empty = [table for table in tables if not len(table)]
    if empty or not (chosen := [table for table in chosen if len(table)]):
        raise _no_rows_refusal((empty or tables)[0], options)
    if options.conditions:
        note = f"--where kept {sum(map(len, chosen)):,} of {sum(map(len, tables)):,} rows"
        emptied = len(tables) - len(chosen)
        chosen[0].notes.insert(0, note + f", and none in {emptied:,} inputs" * bool(emptied) + ".")
    for name, _, value in options.conditions:
        absent = [part for part in value.split(",") if part and (name, part) not in matched]
        if absent and (name, value) not in matched:
            chosen[0].notes.insert(1, f"--where found no {absent[0]!r} in {name!r}.")
    return chosen


def _chosen_rows(table: Table, options: TableOptions, matched: set[tuple[str, str]]) -> Table:
    """The rows that meet every --where. Each column and value that is found joins `matched`."""
    if not options.conditions:
        return table
    met = np.ones(len(table), bool)
    for name, operator, value in options.conditions:
        if operator:
            met &= _cells_equal(table, name, value, options, matched) == (operator == "=")
        else:
            met &= ~holds(table.columns[name], options.blanks_in(name))
    return table.take(np.flatnonzero(met))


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


def _cells_equal(
    table: Table, name: str, value: str, options: TableOptions, matched: set[tuple[str, str]]
) -> Mask:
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
        if same.any():
            matched.add((name, part))
    if len(set(spelt[found])) > len(set(folded[found])):
        check_case(table, name, set(folded[found]), options)
    stems = {each.rstrip(".,;:") for each in folded[found]} - {""}
    near = np.array([each.rstrip(".,;:") in stems for each in folded]) & ~found
    if near.any():
        table.notes.append(f"--where does not take {spelt[near][0]!r} in {name!r} for {value!r}.")
    return found[codes]
