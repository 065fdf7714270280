"""Finding the header among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastvb.errors import DataError
from fastvb.io.tables.cells import NUMBER, spelling
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.table import Table, check_size, plain

HEAD = 100  # rows searched

Rows = Sequence[Sequence[Any]]


def named_row(rows: Rows, options: TableOptions) -> tuple[int, int]:
    """How many of the user's columns the best row names, and which row that is."""
    wanted = {plain(name) for name in options.named if not NUMBER.fullmatch(name)}
    if options.wide:  # there, --correct is often a choice, which every row holds
        wanted.discard(plain(options.correct or ""))
    else:
        wanted.add(plain(options.choice_column))
    found = [len(wanted.intersection(map(plain, map(str, row)))) for row in rows[:HEAD]]
    if not (most := max(found, default=0)):
        return 0, 0
    # A row of notes above may name a column too, but is narrower than the table.
    widths = {at: len(_filled(rows[at])) for at, count in enumerate(found) if count == most}
    return most, next(at for at, width in widths.items() if 2 * width > max(widths.values()))


def find_header(name: str, rows: Rows, options: TableOptions) -> tuple[int, list[str]]:
    """The row where the trials start, and their headings, which a wide table may lack."""
    found, at = named_row(rows, options)
    if options.names or not found:
        head = [_filled(row) for row in rows[:HEAD]]
        if not any(head):
            raise DataError(f"{name} holds no trials.")
        first = next((i for i in range(len(head)) if not _is_title(head, i)), 0)
        if options.names:
            if (width := max(map(len, head[first:]))) > len(options.names):
                raise DataError(f"{name} has {width} columns; give --names one for each.")
            return first, list(options.names)
        if options.wide:
            at = first
            below = {cell for row in head[at + 1 :] for cell in row}
            if len(set(head[at])) < len(head[at]) or set(head[at]) <= below or not below:
                return at, []
        else:
            at = next(i for i, row in enumerate(head) if 2 * len(row) > max(map(len, head)))
    headings = [str(cell).strip() for cell in rows[at]]
    body = [row for row in rows[at + 1 : HEAD] if any(cell != "" for cell in row)]
    # R leaves out the heading of its row names. A separator at each line's end looks the same,
    # but leaves the last cell empty.
    if {len(row) for row in body} == {len(headings) + 1} and any(row[-1] != "" for row in body):
        headings.insert(0, "")
    return at + 1, headings


def from_rows(name: str, rows: Rows, unit: str, options: TableOptions) -> Table:
    """The table in a grid of cells, whose rows may differ in length."""
    start, headings = find_header(name, rows, options)
    width = max(map(len, [headings, *rows[start:]]))
    check_size(f"{name}, padded to its longest {unit},", width * len(rows))
    cells = np.full((len(rows) - start, width), "", object)
    for padded, row in zip(cells, rows[start:], strict=True):
        padded[: len(row)] = row
    headings = headings or [str(trial) for trial in range(1, width + 1)]
    table = Table.of(name, zip(headings, cells.T, strict=False), unit, start + 1)
    last = max((i for i, heading in enumerate(headings) if heading), default=0)
    if options.wide and (beyond := (cells[:, last + 1 :] != "").any(axis=1)).any():
        raise table.refusal(beyond, "there are more cells than headings. Give every trial one.")
    return table


def _filled(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if (text := spelling(cell)) not in BLANKS]


def _is_title(head: list[list[str]], at: int) -> bool:
    """Whether a row is empty, or a few words that no later row uses."""
    row = head[at]
    below = head[at + 1 :]
    if not row:
        return True
    short = len(row) == 1 or 2 * len(row) <= max(map(len, below), default=0)
    unused = not any(row[0] in later for later in below)
    return short and unused and any(below) and not NUMBER.fullmatch(row[0])
