"""Rows that remember where they came from, so that a refusal can name them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError
from fastvb.io.tables.cells import Coded, Integers, encode

SHOWN = 5  # rows or values in a message
MAX_VALUES = 200_000_000  # a table is read whole, and a small file can stand for this many


@dataclass(frozen=True, eq=False)
class Table:
    """One input. The frame's index is each row's number as its owner would count it, in `unit`s.

    typed: people edit this format by hand, so an empty row may be a spacer.
    keys: columns that the layout itself gives, each value starting a session.
    rows: each row's position in the input, where that is not its position here.
    within: each trial's number along its row, if the input had a row a session.
    has_correct: the layout itself says that the column "correct" holds the correct choice.
    """

    name: str
    frame: pd.DataFrame
    unit: str
    typed: bool = False
    keys: tuple[str, ...] = ()
    rows: Integers | None = None
    within: Integers | None = None
    has_correct: bool = False

    @property
    def positions(self) -> Integers:
        return np.arange(len(self.frame)) if self.rows is None else self.rows

    def place(self, positions: Integers) -> str:
        """Such as "a.csv, lines 3, 7"."""
        shown = positions[:SHOWN]
        numbers = [str(number) for number in self.frame.index[shown]]
        if self.within is not None:
            numbers = [f"{n} (trial {k})" for n, k in zip(numbers, self.within[shown], strict=True)]
        unit = self.unit + "s" * (len(positions) > 1)
        return f"{self.name}, {unit} {some(numbers, len(positions))}"


class Trials:
    """The long tables of every input, end to end."""

    def __init__(self, tables: Sequence[Table], match_case: bool = False) -> None:
        self.tables, self.match_case = tables, match_case
        self._coded: dict[str, Coded] = {}
        self.starts = np.cumsum([0, *(len(table.frame) for table in tables)])
        self.name = some([table.name for table in tables])
        frames = [table.frame for table in tables]
        self.frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]

    def coded(self, name: str) -> Coded:
        """A column as labels, worked out once."""
        if name not in self._coded:
            self._coded[name] = encode(self.frame[name], self.match_case)
        return self._coded[name]

    def refusal(self, rows: NDArray[Any], problem: str) -> DataError:
        """An error that names `rows`, a mask or positions, in the first files that hold them."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.sort(rows)
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        places = [
            table.place(part - start)
            for table, part, start in zip(self.tables, parts, self.starts, strict=False)
            if len(part)
        ]
        return DataError(f"{some(places, joint='; ')}: {problem}")


def some(items: Sequence[Any], total: int | None = None, joint: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = (total or len(items)) - SHOWN
    return joint.join(map(str, items[:SHOWN])) + (f" and {more:,} more" if more > 0 else "")


def check_size(where: str, values: int) -> None:
    if values > MAX_VALUES:
        raise DataError(
            f"{where} holds {values:,} values, and the limit for a table is {MAX_VALUES:,}. Save "
            "the trials alone, or as /choices and /offsets, which are read a part at a time."
        )


def plain(heading: Any) -> str:
    """A heading without its case, underscores or stray spaces."""
    return " ".join(str(heading).replace("_", " ").split()).casefold()


def matches(name: str, headings: Iterable[Any]) -> list[int]:
    """Which headings `name` means: those spelt the same or, failing that, nearly the same."""
    texts = [str(heading).strip() for heading in headings]
    exact = [i for i, text in enumerate(texts) if text == name]
    return exact or [i for i, text in enumerate(texts) if plain(text) == plain(name)]
