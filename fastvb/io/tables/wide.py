"""Tables with a row a session and a column a trial."""

import re
from dataclasses import replace

import numpy as np

from fastvb.errors import DataError
from fastvb.io.tables.cells import Column, Mask, holds, text, texts
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.ordering import Integers, spread
from fastvb.io.tables.table import Table, plain, some

ROW = "input_row"
NUMBERED = re.compile(r"(\D*)(\d+)(?:\.0)?(\D*)")
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
FEWEST_TRIALS = 6  # with fewer columns, a first one that differs on every row may be chance


def lengthened(table: Table, options: TableOptions) -> Table:
    """The same trials with a row each. Blanks after a row's last trial are padding."""
    trials, labels = _headings(table, options)
    columns = [np.asarray(table.columns[heading]) for heading in trials]
    alike = len({column.dtype for column in columns}) == 1
    cells = np.stack(columns, axis=1, dtype=None if alike else object)
    lengths = unpadded(cells, options)
    if not options.choices and not options.session:
        _refuse_names_as_trials(table, cells)
    if table.typed:
        _refuse_totals(table, labels)
        lengths[_notes(table, cells, options)] = 0
    long = by_trial(replace(table, columns={name: table.columns[name] for name in labels}), lengths)
    long.columns[options.choice_column] = cells[spread(lengths)]
    return long


def by_trial(sessions: Table, lengths: Integers) -> Table:
    """A table with a row a session, each row repeated for its trials."""
    rows, within = spread(lengths)
    table = sessions.take(rows)
    session_place = sessions.place

    def place(row: int) -> tuple[str, str, str]:
        name, unit, number = session_place(rows[row])
        return name, unit, f"{number} (trial {within[row] + 1})"

    return replace(table, columns=table.columns | {ROW: table.rows}, place=place, keys=(ROW,))


def unpadded(cells: Column, options: TableOptions) -> Integers:
    """Each row's length up to its last filled cell. An empty row keeps its place, as one miss."""
    filled = ~holds(cells.ravel(), options.blanks_in(options.choice_column)).reshape(cells.shape)
    return np.where(filled.any(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1), 1)


def _headings(table: Table, options: TableOptions) -> tuple[list[str], list[str]]:
    """The trials' columns in order of their numbers, and those that describe the session."""
    # With the headings 1, 2, 3, --correct 1 means the choice.
    named = [name for name in options.named if name != options.correct or not name.isdecimal()]
    start = plain(options.choice or "")
    candidates = [h for h in table.columns if h not in named and plain(h).startswith(start)]
    numbered = {h: found for h in candidates if (found := NUMBERED.fullmatch(plain(h)))}
    if len(kinds := {found.group(1, 3): h for h, found in reversed(numbered.items())}) > 1:
        raise DataError(
            f"{table.name}: the headings {some(sorted(kinds.values()))} are numbered separately. "
            "Give --choice the text that the trials' headings start with."
        )
    if len({int(found[2]) for found in numbered.values()}) < len(numbered):
        raise DataError(f"{table.name}: two columns have the same trial number. Renumber them.")
    if not (trials := sorted(numbered, key=lambda h: int(numbered[h][2])) or candidates):
        raise DataError(
            f"{table.name} has no columns of trials among {some(list(table.columns))}. With "
            "--wide, --choice is the text that their headings start with."
        )
    taken = set(trials)
    others = [heading for heading in table.columns if heading not in taken]
    return trials, [h for h in others if h in named or not NUMBERED.fullmatch(h)]


def _notes(table: Table, cells: Column, options: TableOptions) -> Mask:
    """The rows to leave out: with nothing under the trials' headings, one may be a footnote."""
    rows = (cells == "").all(axis=1) & (options.empty_rows != "missed")
    if rows.any() and options.empty_rows is None:
        raise table.refusal(
            rows,
            "a row with no trials could be a note or a session with no response. Leave it out "
            "with --empty-rows skip, or keep it with --empty-rows missed.",
        )
    return rows


def _refuse_totals(table: Table, labels: list[str]) -> None:
    """A spreadsheet's last row of sums would be read as a session, with choices of its own."""
    for heading in labels:
        *above, last = map(text, table.columns[heading])
        if plain(last).rstrip(":") in TOTALS and last not in above:
            raise table.refusal(
                np.array([len(above)]),
                f"{last!r} looks like a summary of the rows above. Leave it out with --where "
                f"'{heading}!={last}' or, if it is a session, rename it.",
            )


def _refuse_names_as_trials(table: Table, cells: Column) -> None:
    """A first column that differs on every row, with values found nowhere else, holds names."""
    first = set(map(text, cells[:, 0])) - BLANKS
    if cells.shape[1] < FEWEST_TRIALS or not 1 < len(cells) == len(first):
        return
    if odd := sorted(first - set(texts(cells[:, 1:].ravel()).values)):
        raise DataError(
            f"{table.name}: the first column looks like the sessions' names, since no other holds "
            f"{some(odd)}. Give the table a header row and name that column with "
            "--session, or list the choices with --choices."
        )
