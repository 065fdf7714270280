"""What a user says about a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fastvb.errors import DataError, suggest

EMPTY_ROWS = ("skip", "missed")


@dataclass(frozen=True)
class TableOptions:
    """Where the trials are and how they are coded. Lists may be comma-separated text.

    session: the columns that together name a session; a column called "session" if left out.
    stimulus: the column that splits a session into sequences.
    choice: the column of responses, "choice" if left out. In a wide table, the text that the
        trials' headings start with.
    correct: the column that holds the correct choice, or that choice itself.
    trial: the column that orders the rows; one called "trial" if left out, and none if "".
    day: the column that orders the rows before `trial` does; a model's `days.column` sets it.
    missing: codes for a missed trial, besides blanks and NaN. "COL=VALUE" is for one column.
    choices: every valid choice, including rare ones and those never made.
    chance: if given without `correct`, the choices are read as correct or error.
    wide: the table has a row a session and a column a trial.
    labels: columns with one value a sequence, to keep.
    columns: columns with a value a trial, to keep.
    match_case: labels that differ in case are different.
    empty_rows: "skip" or "missed", where nothing else tells a spacer from a missed trial.
    sheet: a workbook's sheet, by name or counted from 1.
    encoding: a text file's.
    variable: the MATLAB variable or HDF5 path that holds the trials.
    names: a matrix's column names, or the variable that holds them.
    transpose: a matrix is stored the other way round.
    """

    session: Sequence[str] | None = None
    stimulus: str | None = None
    choice: str | None = None
    correct: Any = None
    trial: str | None = None
    day: str | None = None
    missing: Sequence[Any] = ()
    choices: Sequence[Any] = ()
    chance: float | None = None
    wide: bool = False
    labels: Sequence[str] = ()
    columns: Sequence[str] = ()
    match_case: bool = False
    empty_rows: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    variable: str | None = None
    names: Sequence[str] = ()
    transpose: bool = False

    def __post_init__(self) -> None:
        for name in ("missing", "choices", "labels", "columns", "names"):
            object.__setattr__(self, name, _listed(getattr(self, name)))
        if self.session is not None:
            object.__setattr__(self, "session", _listed(self.session))
        for name in ("stimulus", "choice", "correct", "trial", "day", "sheet"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value).strip())
        if self.empty_rows not in (None, *EMPTY_ROWS):
            remedy = suggest(str(self.empty_rows), EMPTY_ROWS)
            raise DataError(f"Unknown empty_rows {self.empty_rows!r}. {remedy}")

    @property
    def choice_column(self) -> str:
        return self.choice or "choice"

    def missing_in(self, column: str | None) -> tuple[str, ...]:
        """The codes that are given for this column alone; with None, those that name no column."""
        parts = (code.rpartition("=") for code in self.missing)
        return tuple(value.strip() for name, _, value in parts if name.strip() == (column or ""))

    @property
    def missed_choices(self) -> tuple[str, ...]:
        return self.missing_in(None) + self.missing_in(self.choice_column)

    def check_missing(self) -> None:
        known = (self.choice_column, *(name for name in self.columns if name != self.day))
        for code in self.missing:
            if (name := code.rpartition("=")[0].strip()) and name not in known:
                raise DataError(
                    f"--missing {code} is not about the choice or a column that is kept by trial. "
                    + suggest(name, known)
                )

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that together name a sequence."""
        return tuple(name for name in (*(self.session or ()), self.stimulus) if name)

    @property
    def named(self) -> tuple[str, ...]:
        """Every column asked for besides the choice. `correct` may turn out to be a label."""
        names = (*self.keys, self.correct, self.trial, self.day, *self.labels, *self.columns)
        return tuple(dict.fromkeys(name for name in names if name))


def _listed(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, str):
        value = value.split(",")
    items = value if isinstance(value, Iterable) else [value]
    return tuple(text for item in items if (text := str(item).strip()))
