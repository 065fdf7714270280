"""The columns that are kept by trial, with their missing values blank."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.io.tables.cells import NUMBER, identity, numbers
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Trials
from fastvb.model.extensions import Signal


def carried(
    trials: Trials, name: str, options: TableOptions, signals: Sequence[Signal]
) -> NDArray[Any]:
    """A column of numbers as float64, or one of words as text."""
    if name == options.day:  # a label, even one like 30.01.2024
        return trials.coded(name).at()
    column = trials.frame[name]
    values, words = numbers(column)
    codes = options.missing_in(name)
    if signal := next((each for each in signals if each.name == name), None):
        _refuse_ambiguous_codes(trials, signal, values, options)
        codes += options.missing_in(None)
    missing = np.isin(values, _numeric(codes))
    if not words.any():
        return np.where(missing, np.nan, values)
    coded, wanted = trials.coded(name), {identity(code, options.match_case) for code in codes}
    if wanted:
        is_code = [identity(value, options.match_case) in wanted for value in coded.values]
        missing = np.append(is_code, False)[coded.codes]
        coded, words = coded._replace(codes=np.where(missing, -1, coded.codes)), words & ~missing
        if not words.any():
            return np.where(missing, np.nan, values)
    numerals = pd.Series(coded.values).str.fullmatch(r"[-+]?\d[\d.,]*").to_numpy(bool)
    if np.mean(numerals[coded.codes[coded.codes >= 0]]) < 0.5:
        return coded.at()
    word = column.iloc[words.argmax()]
    raise trials.refusal(
        words,
        f"{name!r} holds {word!r} among numbers. Write it like 1234.5, or leave the cell empty; "
        f"if it marks a missing value, add {name}={word} to --missing.",
    )


def _numeric(codes: Sequence[str]) -> list[float]:
    return [float(code) for code in codes if re.fullmatch(NUMBER, code)]


def _refuse_ambiguous_codes(
    trials: Trials, signal: Signal, values: NDArray[Any], options: TableOptions
) -> None:
    """The code 0 or 4 for a missed choice is a real spike count, and 999 may be a real time."""
    name, own = signal.name, _numeric(options.missing_in(signal.name))
    for code in _numeric(options.missing_in(None)):
        possible = code > 0 or (code == 0 and signal.kind == "poisson")
        if possible and code not in own and (rows := values == code).any():
            raise trials.refusal(
                rows,
                f"{name!r} holds {code:g}, which is in --missing but could be a real value. If it "
                f"is missing here too, add {name}={code:g} to --missing; if it is real, write "
                f"{options.choice_column}={code:g} there in place of {code:g}.",
            )
