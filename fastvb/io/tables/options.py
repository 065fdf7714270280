"""What a user says about a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fastvb.errors import DataError, suggest

EMPTY_ROWS = ("skip", "missed")
BLANKS = frozenset(("", "NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "NaT"))
CONDITION = re.compile(r"\s*(.*?)\s*(?:(!?=)=?\s*(.*?)\s*)?", re.DOTALL)


@dataclass(frozen=True)
class TableOptions:
    """The table options of `fastvb fit --help`. Lists may be comma-separated text."""

    where: Any = ()
    from_name: str | None = None
    session: Sequence[str] | None = None
    stimulus: str | None = None
    choice: str | None = None
    correct: Any = None
    map: Any = ()
    trial: str | None = None
    day: str | None = None
    missing: Sequence[Any] = ()
    fill_gaps: bool = False
    choices: Sequence[Any] = ()
    chance: float | None = None
    wide: bool = False
    labels: Sequence[str] = ()
    columns: Sequence[str] = ()
    as_text: Sequence[str] = ()
    match_case: bool | None = None
    empty_rows: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    variable: str | None = None
    names: Sequence[str] = ()
    transpose: bool = False

    def __post_init__(self) -> None:
        lists = ("map", "missing", "choices", "labels", "columns", "as_text", "names")
        tidy: dict[str, Any] = {name: _listed(getattr(self, name)) for name in lists}
        tidy["where"] = (self.where,) if isinstance(self.where, str) else _listed(self.where, True)
        if self.session is not None:
            tidy["session"] = _listed(self.session)
        for name in ("stimulus", "choice", "correct", "trial", "day", "sheet"):
            if (value := getattr(self, name)) is not None:
                tidy[name] = _joined(value)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.empty_rows not in (None, *EMPTY_ROWS):
            remedy = suggest(str(self.empty_rows), EMPTY_ROWS)
            raise DataError(f"Unknown empty_rows {self.empty_rows!r}. {remedy}")
        if odd := [pair for pair in self.map if "=" not in pair]:
            raise DataError(f"--map takes pairs such as f=left,j=right, not {odd[0]!r}.")

    @property
    def choice_column(self) -> str:
        return self.choice or "choice"

    @property
    def scored(self) -> bool:
        """Whether the choice column holds correct and error."""
        return self.chance is not None and self.correct is None

    @cached_property
    def conditions(self) -> list[tuple[str, ...]]:
        """Each --where as a column, an operator and a value. A column alone has "" for both."""
        found = (CONDITION.fullmatch(each) for each in self.where if each.strip())
        return [each.groups("") for each in found if each]

    @cached_property
    def missing_by_column(self) -> dict[str, list[str]]:
        """The codes of --missing. Those that name no column are under ""."""
        codes: dict[str, list[str]] = {"": []}
        for name, _, value in (code.rpartition("=") for code in self.missing):
            codes.setdefault(name.strip(), []).append(value.strip())
        return codes

    def blanks_in(self, column: str) -> frozenset[str]:
        """The spellings of an empty cell, less those that the user says are names."""
        if column in self.as_text:
            return frozenset([""])
        if column in (self.choice_column, self.correct):
            mapped = (side.strip() for pair in self.map for side in pair.split("="))
            return BLANKS - {*self.choices, *_listed(self.correct), *mapped} | {""}
        return BLANKS

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that together name a sequence."""
        return tuple(name for name in (*(self.session or ()), self.stimulus) if name)

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The columns, besides the choice, that have a part. `correct` may prove to be a label."""
        names = (*self.keys, self.correct, self.trial, self.day, *self.labels, *self.columns)
        return tuple(dict.fromkeys(name for name in names if name))

    @cached_property
    def named(self) -> tuple[str, ...]:
        """Every column that an option mentions, besides the choice."""
        tested = (column for column, _, _ in self.conditions)
        names = dict.fromkeys((*self.used, *tested, *self.missing_by_column, *self.as_text))
        return tuple(name for name in names if name not in ("", self.choice_column))


def _joined(value: Any) -> str:
    several = isinstance(value, list | tuple | set)
    return ",".join(map(str, value)) if several else str(value).strip()


def _listed(value: Any, whole: bool = False) -> tuple[str, ...]:
    """A list, a mapping or comma-separated text, as texts. `whole` keeps the empty ones."""
    if isinstance(value, Mapping):
        value = [f"{key}={_joined(each)}" for key, each in value.items()]
    elif isinstance(value, str):
        value = value.split(",")
    elif not isinstance(value, Iterable):
        value = [] if value is None else [value]
    return tuple(text for item in value if (text := str(item).strip()) or whole)
