"""The plain table that every format yields. Its rows remember where they came from."""

import re
import shlex
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.io.tables.cells import Column, Mask, changes, holds
from fastvb.io.tables.ordering import Integers

SHOWN = 5  # rows or values in a message
MAX_VALUES = 200_000_000  # a table is read whole, and a small file can stand for this many
SPREADSHEET_ERROR = re.compile(r"#[A-Z][A-Z/0_ ]+[!?]|Err:5\d\d")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, by heading.

    rows: each row's position in its input.
    place: a row as its owner would find it: the input, the unit and the number.
    typed: people edit this format by hand, so a row may be a spacer or a remark.
    doubled: headings that stand over two columns, of which neither can be trusted.
    keys: columns that the layout itself gives, each value starting a session.
    has_correct: the layout itself says that the column "correct" holds the correct choice.
    parts: how many tables were stacked to make it.
    notes: what the user should know about how it was read.
    """

    name: str
    columns: dict[str, Column]
    rows: Integers
    place: Callable[[int], tuple[str, str, str]]
    typed: bool = False
    doubled: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    has_correct: bool = False
    parts: int = 1
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, headed: Iterable[tuple[Any, Column]], unit: str, first: int) -> "Table":
        """Rows that are counted in `unit`s from `first`. Unheaded columns are left out."""
        headed = [(str(heading).strip(), column) for heading, column in headed]
        rows = np.arange(len(headed[0][1]) if headed else 0)
        counts = Counter(h for h, _ in headed if h and not h.startswith("Unnamed: "))
        columns = {heading: column for heading, column in headed if counts[heading] == 1}
        doubled = tuple(heading for heading, count in counts.items() if count > 1)
        typed = first > 0  # only arrays and DataFrames count from 0
        return cls(name, columns, rows, lambda row: (name, unit, str(row + first)), typed, doubled)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Integers) -> "Table":
        place = self.place
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows], place=lambda i: place(rows[i]))

    def changes_in(self, names: Iterable[str]) -> Mask:
        """The first row, and those where one of these columns differs from the row above."""
        changed = np.zeros(len(self), bool)
        changed[0] = True
        for name in names:
            changed |= changes(self.columns[name])
        return changed

    def locate(self, rows: Mask | Integers) -> str:
        """Such as "a.csv, lines 3, 7; b.csv, line 2 and 5 more"."""
        positions = np.flatnonzero(rows) if rows.dtype == bool else np.sort(rows)
        parts = []
        for (name, unit), places in groupby(map(self.place, positions[:SHOWN]), lambda at: at[:2]):
            numbers = [number for _, _, number in places]
            parts.append(f"{name}, {unit}{'s' * (len(numbers) > 1)} {', '.join(numbers)}")
        more = len(positions) - SHOWN
        return "; ".join(parts) + f" and {more:,} more" * (more > 0)

    def refusal(self, rows: Mask | Integers, problem: str) -> DataError:
        return DataError(f"{self.locate(rows)}: {problem}")

    def refuse_errors(self, name: str, spellings: Iterable[Any]) -> None:
        """A spreadsheet's #REF! among a column's values is neither a name nor a miss."""
        if errors := [each for each in map(str, spellings) if SPREADSHEET_ERROR.fullmatch(each)]:
            raise self.refusal(
                holds(self.columns[name], errors),
                f"{name!r} holds {some([repr(each) for each in errors])}, where a formula has no "
                "value. Open the workbook, repair those cells and save it again.",
            )


def stacked(tables: Sequence[Table], name: str) -> Table:
    """The tables end to end. A column that one lacks is blank there."""
    if len(tables) == 1:
        return tables[0]
    if len({table.keys for table in tables}) > 1:
        raise DataError(f"The parts of {name} are laid out differently. Fit them separately.")
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    places = [table.place for table in tables]
    parts: dict[str, dict[int, Column]] = {}
    for start, table in zip(starts, tables, strict=False):
        for heading, column in table.columns.items():
            parts.setdefault(heading, {})[start] = column
    check_size(f"{name}, with every column,", len(parts) * starts[-1] // 8)

    def place(row: int) -> tuple[str, str, str]:
        index = bisect(starts, row) - 1
        return places[index](row - starts[index])

    return replace(
        tables[0],
        name=name,
        columns={heading: _column_of(each, starts[-1]) for heading, each in parts.items()},
        rows=np.concatenate([table.rows for table in tables]),
        place=place,
        parts=len(tables),
        notes=[note for table in tables for note in table.notes][:SHOWN],
    )


def _column_of(parts: dict[int, Column], size: int) -> NDArray[Any]:
    """Parts of different types become objects: as floats, long identifiers would lose digits."""
    types = {part.dtype if isinstance(part, np.ndarray) else None for part in parts.values()}
    if all(each is not None and each.kind == "S" for each in types):
        column = np.zeros(size, np.result_type(*types))
    elif len(types) == 1 and None not in types and sum(map(len, parts.values())) == size:
        column = np.empty(size, *types)
    else:
        column = np.full(size, None)
    for start, part in parts.items():
        column[start : start + len(part)] = np.asarray(part, column.dtype)
    return column


def check_size(where: str, values: int) -> None:
    if values > MAX_VALUES:
        raise DataError(
            f"{where} holds {values:,} values, and the limit for a table is {MAX_VALUES:,}. Save "
            "the trials alone, or as /choices and /offsets, which are read a part at a time."
        )


@lru_cache(4096)
def plain(heading: str) -> str:
    """A heading without its case, underscores or stray spaces."""
    return " ".join(heading.replace("_", " ").split()).casefold()


def matches(name: str, headings: Iterable[str]) -> list[str]:
    """Which headings `name` means: those spelt the same or, failing that, nearly the same."""
    headings = list(headings)
    return [name] if name in headings else [h for h in headings if plain(h) == plain(name)]


def some(items: Sequence[Any]) -> str:
    """The first few items, and how many more there are."""
    more = len(items) - SHOWN
    return ", ".join(map(str, items[:SHOWN])) + f" and {more:,} more" * (more > 0)


def option(name: str, *values: str) -> str:
    """An option as it is typed. Only with "=" may its value start with a minus sign."""
    value = ",".join(values)
    attached = value.startswith("-") or (name in ("missing", "choices") and "=" not in value)
    return f"--{name}{'=' if attached else ' '}{shlex.quote(value)}"


def offers(remedies: Iterable[tuple[str, str]]) -> str:
    """Options to add and what each means, the likeliest first."""
    return "; or ".join(f"{options} ({meaning})" for options, meaning in remedies) + "."
