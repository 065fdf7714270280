"""Trial numbers that are absent, as when a program writes no row for a missed trial."""

from dataclasses import replace

import numpy as np

from fastvb.data import MAX_TRIALS, MISSED, Dataset
from fastvb.errors import DataError
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import spread
from fastvb.io.tables.sequences import SplitRows
from fastvb.io.tables.table import Table, check_size


def with_gaps(data: Dataset, table: Table, sequences: SplitRows, options: TableOptions) -> Dataset:
    """Note the absent numbers or, with --fill-gaps, put a missed trial at each."""
    steps = sequences.steps
    fillable = sequences.counted is sequences.rows
    if options.fill_gaps and not (options.trial and fillable):
        raise DataError(
            f"{table.name}: --fill-gaps needs a --trial column that counts within each sequence. "
            "In a count of several stimuli, nothing says which one an absent trial showed."
        )
    if steps.max(initial=1) == 1:
        return data
    if not options.fill_gaps:
        first = sequences.counted.order[[np.argmax(steps > 1)]]
        table.notes.append(
            f"{(steps - 1).sum():,} numbers are absent from {options.trial!r}, first after "
            f"{table.locate(first)}, and the trials on each side are joined."
            + " If they were missed trials, give --fill-gaps"
            * fillable
        )
        return data
    copies = np.append(steps, 1)
    lengths = np.add.reduceat(copies, data.offsets[:-1], dtype=float)
    if lengths.max() > MAX_TRIALS:
        raise DataError(
            f"{table.name}: --fill-gaps would give {sequences.name(int(lengths.argmax()))} "
            f"{lengths.max():,.0f} trials, and the limit is {MAX_TRIALS:,}."
        )
    check_size(f"{table.name}, with its gaps filled,", int(lengths.sum()))
    source, since = spread(copies)
    labels = {name: values[source] for name, values in data.trial_labels.items()}
    for name in set(options.columns) - {options.day, "trial"}:
        labels[name] = np.where(
            since, "" if labels[name].dtype.kind == "U" else np.nan, labels[name]
        )
    labels["row"][since > 0] = -1
    labels["trial"] += since
    if not options.stimulus:
        labels["session_trial"] = spread(lengths.astype(int))[1] + 1
    choices = np.where(since, MISSED, data.choices[source]).astype(np.int8)
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int64)
    return replace(data, choices=choices, offsets=offsets, trial_labels=labels)
