"""From inputs to a Dataset."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.io.paths import check_distinct
from fastvb.io.tables.carried import carried
from fastvb.io.tables.cells import encode
from fastvb.io.tables.choices import choice_columns, read_choices
from fastvb.io.tables.formats import check_format_options, load
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.sequences import Sequences, split
from fastvb.io.tables.table import Trials
from fastvb.io.tables.tidy import tidied, with_defaults
from fastvb.model.extensions import Signal

PROBE = 2000  # trials looked at before a whole column is checked for being a label


def read(inputs: Any, options: TableOptions, signals: Sequence[Signal]) -> Dataset:
    sources = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    names = _names(sources)
    check_format_options(sources, options)
    options.check_missing()
    tables = [load(source, name, options) for source, name in zip(sources, names, strict=True)]
    options = with_defaults(options, tables)
    tables = [tidied(table, options) for table in tables]
    if len({options.correct in table.frame for table in tables}) > 1:
        lacking = next(table for table in tables if options.correct not in table.frame)
        raise DataError(f"{lacking.name} has no column {options.correct!r}, as the others do.")
    if len({table.keys for table in tables}) > 1:
        raise DataError(f"{Trials(tables).name} are laid out differently. Fit them separately.")
    trials = Trials(tables, options.match_case)
    keys = (*tables[0].keys, *(options.session or ()))
    if len(tables) > 1 and not (options.day and options.session):  # days may have a file each
        keys = (_add_files(trials, options), *keys)

    with ThreadPoolExecutor(1) as pool:  # both jobs spend their time outside the GIL
        columns = pool.submit(choice_columns, trials, options)
        sequences = split(trials, keys, options)
    choices = read_choices(trials, sequences, *columns.result(), options)
    rows = sequences.order
    if len(tables) > 1 or tables[0].rows is not None:
        rows = np.concatenate([table.positions for table in tables])[rows]
    kept = {n: carried(trials, n, options, signals)[sequences.order] for n in options.columns}
    ours = {"row": rows} | sequences.trial_labels
    if taken := [name for name in kept if name in ours and name != options.trial]:
        raise DataError(f"{trials.name}: results use the name {taken[0]!r}; rename that column.")
    return Dataset(
        choices.choices,
        sequences.offsets.astype(np.int64, copy=False),
        choices.labels,
        choices.correct,
        labels=sequences.labels | _labels(trials, sequences, options),
        trial_labels=kept | ours,
    )


def _names(sources: list[Any]) -> list[str]:
    """What messages call each input."""
    if not sources:
        raise DataError("There is no input; give a path or a DataFrame.")
    names = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, pd.DataFrame):
            names.append(f"DataFrame {number}" if len(sources) > 1 else "DataFrame")
        elif not isinstance(source, str | os.PathLike):
            raise DataError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
        else:
            names.append(os.fspath(source))
    check_distinct(each for each in sources if not isinstance(each, pd.DataFrame))
    return names


def _add_files(trials: Trials, options: TableOptions) -> str:
    """Add a column of file names, with their folders only if the names repeat."""
    names = [Path(table.name).name for table in trials.tables]
    if len(set(names)) < len(names):
        names = [table.name for table in trials.tables]
    column = "input_file" if "file" in options.named else "file"
    codes = np.repeat(np.arange(len(names)), np.diff(trials.starts))
    trials.frame[column] = pd.Categorical.from_codes(codes, pd.Index(names))
    return column


def _labels(trials: Trials, sequences: Sequences, options: TableOptions) -> dict[str, NDArray[Any]]:
    """The columns asked for, and the others that have one value a sequence."""
    labels = {}
    probe = sequences.order[:PROBE]
    starts = sequences.offsets[sequences.offsets < len(probe)]
    first = np.repeat(starts, np.diff(starts, append=len(probe)))
    per_trial = (options.choice_column, options.trial, *options.columns)
    for name, column in trials.frame.items():
        asked = name in options.labels
        if name in sequences.labels or (name in per_trial and not asked):
            continue
        try:
            sample = encode(column.iloc[: probe.max() + 1].iloc[probe], options.match_case).codes
            if not asked and np.any(sample != sample[first]):
                continue
            coded = trials.coded(str(name))
        except DataError:
            if asked:
                raise
            continue
        # Unless it was asked for, a column with gaps is more likely a note than a label.
        codes, mixed = sequences.shared(coded.codes if asked else coded.codes + 1)
        if asked and len(mixed):
            raise trials.refusal(
                sequences.rows(mixed[0]),
                f"{name!r} changes within {sequences.name(mixed[0])}, so it cannot label it. Add "
                "it to --session, or keep it by trial with --columns.",
            )
        if asked or (not len(mixed) and codes.any()):
            labels[str(name)] = coded._replace(codes=codes if asked else codes - 1).at()
    return labels
