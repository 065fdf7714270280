"""Columns of names, such as subjects and stimuli. Two names never merge, and one never splits."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.io.tables.cells import (
    SCIENTIFIC,
    Coded,
    changes,
    factorized,
    holds,
    number,
    text,
    texts,
    truth_titled,
)
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Integers
from fastvb.io.tables.table import Table, offers, option, plain, some

MAX_DIGITS = 15  # that a float keeps; a longer identifier stays text
STRAY_SHARE = 0.25  # of the usual spelling's rows
SHORTEST_BLOCK = 5  # trials on average, for runs of one value to look like sessions
WHOLE = re.compile(rf"(0|-?[1-9][0-9]{{0,{MAX_DIGITS - 1}}})(\.0+)?")
SUBJECT = re.compile(
    r"(sub|subj|subject|participant|ppt|pp|person|patient|child|worker|user|prolific|animal|rat"
    r"|mouse|monkey|bird|fish|sbj|volunteer|vp|proband)[ .-]?(public |private )?"
    r"(p?id|n|no|nr|num|number|#|idx|index|name|code)?|[ps]?id"
)


def is_subject(heading: str) -> bool:
    return bool(SUBJECT.fullmatch(plain(heading)))


def names(table: Table, name: str, options: TableOptions, rows: Any = slice(None)) -> Coded:
    """Some rows of a column: as numbers if that loses nothing, and otherwise as text.

    Spellings that differ in spaces, or by a slip in case, become the commonest one.
    """
    codes, cells = factorized(table.columns[name][rows])
    as_text = name in options.as_text
    if not as_text and (values := _plain_numbers(cells)) is not None:
        return Coded(codes, _narrowed(values))
    blanks = options.blanks_in(name)
    exact = options.match_case or name in table.keys
    merged = np.full(len(cells) + 1, -1, codes.dtype)  # the last serves code -1
    found: dict[str, tuple[int, str]] = {}
    respelt = {}
    for i in np.argsort(-Coded(codes, cells).counts(), kind="stable").tolist():
        if (spelt := text(cells[i])) in blanks:
            continue
        key = spelt if exact else spelt.lower()
        if table.parts > 1 and not exact and WHOLE.fullmatch(key):
            key = key.removesuffix(".0")  # as one program, or a blank in one file, leaves it
        merged[i], usual = found.setdefault(key, (len(found), spelt))
        if usual != spelt:
            respelt[spelt] = usual
    if respelt and _identifies(name, options):
        check_case(table, name, {each.lower() for each in respelt}, options)
        joined = some([f"{spelt!r} as {usual!r}" for spelt, usual in respelt.items()])
        table.notes.append(f"In {name!r}, read {joined}. --match-case keeps them apart.")
    if (twins := [key for key in found if f"{key}.0" in found]) and _identifies(name, options):
        table.notes.append(f"In {name!r}, {twins[0]} and {twins[0]}.0 are different names.")
    spellings = [spelt for _, spelt in found.values()]
    if len(set(titled := list(map(truth_titled, spellings)))) == len(spellings):
        spellings = titled
    return Coded(merged.take(codes), np.array(spellings, str) if as_text else _typed(spellings))


def check_case(table: Table, name: str, folded: Collection[str], options: TableOptions) -> None:
    """Refuse two spellings of a name in `folded`, unless the rarer is on a few scattered rows."""
    if options.match_case is not None or not _identifies(name, options):
        return
    codes, spelt = texts(table.columns[name])
    rows = _tally(codes, spelt)
    runs = _tally(codes[changes(codes)], spelt)
    commonest: dict[str, str] = {}
    for each, count in rows.most_common():
        usual = commonest.setdefault(each.lower(), each)
        rare = count < rows[usual] and count <= max(1, STRAY_SHARE * rows[usual])
        stray = rare and count < SHORTEST_BLOCK * runs[each]
        if each != usual and each.lower() in folded and not stray:
            remedies = [("--match-case", "different names"), ("--ignore-case", "one name")]
            raise table.refusal(
                (spelt == each)[codes],
                f"{name!r} holds both {usual!r} and {each!r}. Give {offers(remedies)}",
            )


def _identifies(name: str, options: TableOptions) -> bool:
    """Whether two names that were joined in this column would mix two learners' trials."""
    return name in options.keys or name in options.as_text or is_subject(name)


def _tally(codes: Integers, spelt: NDArray[Any]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for each, count in zip(spelt, Coded(codes, spelt).counts().tolist(), strict=True):
        tally[each] += count
    return +tally


def key_names(table: Table, name: str, options: TableOptions, rows: Any = slice(None)) -> Coded:
    """A column that places each trial, so it can have no blank."""
    coded = names(table, name, options, rows)
    if coded.values.dtype.kind == "U":
        table.refuse_errors(name, coded.values.tolist())
    if coded.codes.min() >= 0:
        return coded
    blank = holds(table.columns[name], options.blanks_in(name))
    remedies = [(option("where", name), "if these rows are not trials")]
    if spelt := [each for each in texts(table.columns[name][blank]).values if each]:
        remedies.insert(0, (option("as-text", *options.as_text, name), f"if {spelt[0]} is a name"))
    raise table.refusal(
        blank,
        f"{name!r} is blank, so the trial belongs to no sequence. Fill it in on every row (merged "
        f"cells leave blanks), or give {offers(remedies)}",
    )


def _plain_numbers(cells: NDArray[Any]) -> NDArray[Any] | None:
    """The usual cases of `_typed`, without a loop over what may be millions of sessions."""
    if cells.dtype.kind == "S" and cells.itemsize <= MAX_DIGITS + 1:
        padded = np.strings.startswith(cells, b"0") & (cells != b"0")
        if np.strings.isdigit(cells).all() and not padded.any():
            cells = cells.astype(np.int64)
    exact = cells.dtype.kind in "iu" or cells.dtype == np.float64
    return cells if exact and np.all(np.abs(cells) < 10.0**MAX_DIGITS) else None


def _typed(spellings: list[str]) -> NDArray[Any]:
    """Numbers if no two are equal, and each is as a program writes it: not 007, 1.10 or 1E2."""
    if all(
        WHOLE.fullmatch(s) or SCIENTIFIC.fullmatch(s) or s == repr(number(s)) for s in spellings
    ):
        values = np.array(spellings, float)
        if len(np.unique(values)) == len(values):
            return _narrowed(values)
    return np.array(spellings, str)


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as integers: MATLAB, and any column with a blank, stores them as floats."""
    whole = np.all((np.abs(values) < 10.0**MAX_DIGITS) & (values == np.round(values)))
    return values.astype(np.int64) if whole else values
