"""The one pass from inputs to a Dataset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastvb.data import MISSED, Dataset
from fastvb.errors import DataError
from fastvb.io.input_files import check_distinct, counted, shown
from fastvb.io.tables.carried import carried, marked_as_missed
from fastvb.io.tables.cells import Mask, text
from fastvb.io.tables.choices import read_choices
from fastvb.io.tables.file_names import with_name_columns
from fastvb.io.tables.filtering import trial_rows, with_named_columns
from fastvb.io.tables.formats import check_format_options, load
from fastvb.io.tables.gaps import with_gaps
from fastvb.io.tables.labels import check_subjects, sequence_labels
from fastvb.io.tables.named_arrays import GROUP
from fastvb.io.tables.non_trials import check_rows
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.sequences import check_sequences, split
from fastvb.io.tables.spacers import without_spacers
from fastvb.io.tables.table import Table, matches, some, stacked
from fastvb.io.tables.wide import lengthened
from fastvb.model.specification import Model

MANY_MISSED = 0.25  # of the trials; more than most tasks lose to timeouts
FILE_LABELS = ("file", "input_file")  # the second, if the user's own column has the first name


class Reading(NamedTuple):
    """A dataset, what the user should know about it, and its chance level if scoring set one."""

    dataset: Dataset
    notes: list[str]
    chance: float | None


def read(
    inputs: Any,
    options: TableOptions,
    model: Model | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Reading:
    """Read a path or a DataFrame, or a list of them. `say` is told the progress through many."""
    model = model or Model()
    inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
    table, options = _one_table(inputs, options, say)
    check_rows(table, options)
    sequences = split(table, _session_keys(table, options), options)
    check_subjects(table, sequences, options)
    check_sequences(table, sequences, options)
    choices = read_choices(table, sequences, marked_as_missed(table, options, model), options)
    order = sequences.rows.order
    offsets = sequences.rows.offsets.astype(np.int64, copy=False)
    kept = {name: carried(table, name, options, model)[order] for name in options.columns}
    intact = table.rows[-1] == len(table) - 1 and not table.keys  # every row is where it was
    ours = {"row": order if intact else table.rows.take(order)} | sequences.trial_labels
    if taken := [name for name in kept if name in ours and name != options.trial]:
        raise DataError(f"{table.name}: results use the name {taken[0]!r}; rename that column.")
    labels = sequences.labels | sequence_labels(table, sequences, options)
    dataset = Dataset(
        choices.choices, offsets, choices.labels, choices.correct, labels, kept | ours
    )
    if np.mean(choices.choices == MISSED) >= MANY_MISSED and not options.where:
        table.notes.append("Many responses are missing. If those rows are not trials, see --where.")
    dataset = with_gaps(dataset, table, sequences, options)
    return Reading(dataset, list(dict.fromkeys(table.notes)), choices.chance)


def _one_table(
    inputs: Sequence[Any], options: TableOptions, say: Callable[[str], None]
) -> tuple[Table, TableOptions]:
    """The trials of every input, end to end, and the options with their defaults filled in."""
    sources = [each if isinstance(each, pd.DataFrame) else Path(each) for each in inputs]
    check_distinct(each for each in sources if isinstance(each, Path))
    check_format_options(sources, options)
    tables = []
    for number, source in enumerate(counted(sources, say), 1):
        is_file = isinstance(source, Path)
        name = shown(source) if is_file else "DataFrame" + f" {number}" * (len(sources) > 1)
        table = without_spacers(load(source, name, options), options)
        tables.append(with_name_columns(table, source, options.from_name) if is_file else table)
    options = _with_defaults(options, tables)
    tables = [with_named_columns(table, options) for table in tables]
    if 0 < len(lacking := [t for t in tables if options.correct not in t.columns]) < len(tables):
        raise DataError(f"{lacking[0].name} has no column {options.correct!r}, as the others do.")
    tables = trial_rows(tables, options)
    tables = [lengthened(t, options) if options.wide and not t.keys else t for t in tables]
    files = [table.name for table in tables]
    table = stacked(tables, some(files))
    if len(sources) > 1:  # folders are kept only if the names repeat
        short = [Path(name).name for name in files]
        codes = np.repeat(np.arange(len(files)), [len(each) for each in tables])
        column = pd.Categorical.from_codes(codes, short if len(set(short)) == len(short) else files)
        name = FILE_LABELS["file" in options.named]
        table = replace(table, columns=table.columns | {name: column}, keys=(name, *table.keys))
    return table, options


def _with_defaults(options: TableOptions, tables: Sequence[Table]) -> TableOptions:
    """Take columns called "session" and "trial" at their word, unless the user said otherwise."""

    def present(name: str) -> bool:
        taken = matches(name, (*options.keys, options.choice_column, options.day or ""))
        return not taken and all(matches(name, table.columns) for table in tables)

    if options.session is None and present("session"):
        options = replace(options, session=("session",))
    if options.trial is None and not options.wide and present("trial"):
        options = replace(options, trial="trial")
    if options.correct is None and any(table.has_correct for table in tables):
        options = replace(options, correct="correct")
    return options


def _session_keys(table: Table, options: TableOptions) -> tuple[str, ...]:
    """Each file, group or row of a matrix is a session, unless it is a day of a longer one."""
    session = tuple(options.session or ())
    if not options.day or not table.keys:
        return (*table.keys, *session)
    starts = table.changes_in(table.keys)
    first_cells = (map(text, table.columns[name][starts]) for name in (*session, options.day))
    days_differ = len(set(zip(*first_cells, strict=True))) == starts.sum()
    if options.session is not None:
        if not days_differ:
            table.notes.append(
                "Some files or groups hold the same day of one session, and are joined. If they "
                "are different subjects, add a column that names them to --session."
            )
        return session
    if days_differ and np.array_equal(starts, table.changes_in([options.day])):
        if table.keys[0] not in FILE_LABELS and not _nested(table, starts):
            return ()
        table.notes.append(
            "Each file or group is a session of one day. To join them, give --session."
        )
    return table.keys


def _nested(table: Table, starts: Mask) -> bool:
    """Whether the groups' paths differ at several levels, as rat1/day1 and rat2/day2 do."""
    paths = table.columns[GROUP][starts] if GROUP in table.keys else ()
    levels = zip_longest(*(path.split("/") for path in paths))
    return sum(len(set(level)) > 1 for level in levels) > 1
