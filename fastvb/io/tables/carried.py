"""The columns that are kept by trial, and what --missing says of columns other than the choice."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.io.tables.cells import Mask, holds, identity, number, numbers, text, texts
from fastvb.io.tables.names import names
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.responses import NOTHING, SCORES
from fastvb.io.tables.table import SHOWN, Table, offers, option, some
from fastvb.model.columns import needed_columns
from fastvb.model.extensions import Signal
from fastvb.model.signal_table import SIGNAL_KINDS
from fastvb.model.specification import Model

NINES = (999, 9999, 99999)
FAR = 20  # times the median, for a row of nines to look like a code rather than a slow response


def marked_as_missed(table: Table, options: TableOptions, model: Model) -> Mask | None:
    """The trials that COL=VALUE in --missing marks as missed.

    In a column that is kept it only blanks that cell, unless it explains errors among scores.
    """
    missed = None
    for name, codes in options.missing_by_column.items():
        if name in ("", options.choice_column, *set(needed_columns(model)) - {options.day}):
            continue
        rows = _coded_as(table.columns[name], codes, options)
        if name in options.columns and name != options.day:
            scores = set(map(identity, texts(table.columns[options.choice_column][rows]).values))
            if not options.scored or any(right in scores for _, right in SCORES):
                table.notes.append(
                    f"--missing only blanks {name!r}. To count those trials as missed, leave it "
                    "out of --columns."
                )
                continue
        if not rows.any() and NOTHING.intersection(map(identity, codes)):
            _refuse_other_nothing(table, name, options)
        table.notes.append(f"{name!r} marks {np.count_nonzero(rows):,} trials as missed.")
        missed = rows if missed is None else missed | rows
    return missed


def _refuse_other_nothing(table: Table, name: str, options: TableOptions) -> None:
    """One program writes None, null or a blank, depending on its version and the format."""
    for code in sorted(NOTHING):
        if (rows := _coded_as(table.columns[name], [code], options)).any():
            remedy = option("missing", *options.missing, f"{name}={code}")
            raise table.refusal(
                rows,
                f"{name!r} never holds its code in --missing, but is {code or 'blank'} here. If no "
                f"trial was missed, leave that code out; or {remedy} (these were missed).",
            )


def carried(table: Table, name: str, options: TableOptions, model: Model) -> NDArray[Any]:
    """A column of numbers as float64, or one of words as text."""
    if name == options.day:  # a label, even one like 30.01.2024
        return names(table, name, options).at()
    column = table.columns[name]
    signal = next((each for each in model.signals if each.name == name), None)
    codes = options.missing_by_column.get(name, []) + options.missing_by_column[""] * bool(signal)
    missing = _coded_as(column, codes, options) if codes else np.zeros(len(table), bool)
    values, words = numbers(column)
    values = np.where(missing, np.nan, values) if codes else values.astype(float, copy=False)
    words &= ~missing
    if name in options.as_text or words.any():
        spelt = names(table, name, options)
        spelt = spelt._replace(codes=np.where(missing, -1, spelt.codes))
        table.refuse_errors(name, texts(column[words]).values)
        numerals = np.array([bool(re.fullmatch(r"[-+]?\d[\d.,]*", str(v))) for v in spelt.values])
        if name in options.as_text or np.mean(numerals[spelt.codes[spelt.codes >= 0]]) < 0.5:
            return spelt.at()
        word = text(column[words.argmax()])
        remedy = option("missing", *options.missing, f"{name}={word}")
        raise table.refusal(
            words,
            f"{name!r} holds {word!r} among numbers. Write it like 1234.5, leave the cell empty, "
            f"or give {offers([(remedy, 'a missing value')])}",
        )
    if signal:
        _check_signal(table, signal, values, options)
    return values


def _coded_as(column: Any, codes: list[str], options: TableOptions) -> Mask:
    """Which cells hold one of these codes, where "" is a blank."""
    rows = np.isin(numbers(column)[0], [number(identity(code)) for code in codes])
    if column.dtype.kind not in "iuf":
        wanted = {identity(code, options.match_case) for code in codes if code}
        cells, spelt = texts(column)
        rows |= np.array([identity(each, options.match_case) in wanted for each in spelt])[cells]
    return rows | holds(column, BLANKS) if "" in codes else rows


def _check_signal(table: Table, signal: Signal, values: Any, options: TableOptions) -> None:
    """Refuse a code that is not declared, and a declared one that could be a real value."""
    name = signal.name
    kind = SIGNAL_KINDS[signal.kind]
    own = [number(code) for code in options.missing_by_column.get(name, [])]
    for code in map(number, options.missing_by_column[""]):
        possible = not (np.isnan(code) or kind.is_impossible(np.array(code)))
        if possible and code not in own and (rows := numbers(table.columns[name])[0] == code).any():
            raise table.refusal(
                rows,
                f"{name!r} holds {code:g}, which is in --missing but could be a real value. If it "
                f"is missing here too, add {name}={code:g} to --missing; if it is real, write "
                f"{options.choice_column}={code:g} there in place of {code:g}.",
            )
    if (rows := (values <= 0) & kind.is_impossible(values)).any():  # codes are seldom positive
        noun = "count" if kind.is_discrete else "time"
        found = [text(each) for each in np.unique(values[rows])]
        codes = [*options.missing, *(f"{name}={each}" for each in found[:SHOWN])]
        remedies = [(option("missing", *codes), "a missing value")]
        usual = np.median(values[values > 0]) if np.any(values > 0) else np.inf
        for nines in (each for each in NINES if each > FAR * usual and each in values):
            codes.append(f"{name}={nines}")
            remedies.insert(0, (option("missing", *codes), f"if {nines} is a code too"))
        raise table.refusal(
            rows,
            f"{name!r} holds {some(found)}, which no {noun} can be. Leave "
            f"the cell empty, or give {offers(remedies)}",
        )
