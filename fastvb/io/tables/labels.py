"""Columns with one value a sequence, and the check that each session has one subject."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fastvb.errors import DataError
from fastvb.io.tables.cells import Coded, Column, changes, factorized, holds, numbers
from fastvb.io.tables.names import SHORTEST_BLOCK, is_subject, names
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Integers, RowGroups, paired, spread, varying
from fastvb.io.tables.sequences import SplitRows
from fastvb.io.tables.table import Table, offers, option, plain

PROBE = 2000  # trials looked at before a whole column is
PART_OF_SESSION = re.compile(r"block|phase|stage|day|date|time|trial|cond|run(?! ?id)")
COHORT = re.compile(r"cohort|group|site|lab|batch|study|exp(eriment)?")  # each may have a subject 1
TRIAL_NUMBER = re.compile(r"trial[ .-]?(n|no|nr|num|number|#|idx|index|count)|(n|num)[ .-]?trial")
# One learner may have a count of trials for each of these.
PART_OF_TASK = re.compile(r"stim|cue|item|pair|image|word|task|stair|game|round|set|list|problem")


def sequence_labels(table: Table, sequences: SplitRows, options: TableOptions) -> dict[str, Any]:
    """The columns asked for, and the others that have one value a sequence."""
    labels = {}
    per_trial = (options.choice_column, options.trial, *options.columns, *sequences.labels)
    for name, column in table.columns.items():
        if name in options.labels and name not in sequences.labels:
            heads, starts = _run_starts(column, sequences.rows)
            runs = names(table, name, options, heads)
            codes, mixed = varying(runs.codes, starts)
            if len(mixed):
                raise table.refusal(
                    sequences.rows.rows(mixed[0]),
                    f"{name!r} changes within {sequences.name(mixed[0])}, so it cannot label it. "
                    "Add it to --session, or keep it by trial with --columns.",
                )
            labels[name] = Coded(codes, runs.values).at()
        elif name not in per_trial:
            with suppress(DataError):  # nothing depends on it
                labels |= _if_constant(table, name, sequences.rows, options)
    return labels


def _if_constant(table: Table, name: str, rows: RowGroups, options: TableOptions) -> dict[str, Any]:
    """A column with gaps in a sequence is more likely a note than a label."""
    for groups in (_first_rows(rows), rows)[len(table) <= PROBE :]:
        heads, starts = _run_starts(table.columns[name], groups)
        runs = names(table, name, options, heads)
        if len(heads) > len(starts) and len(varying(runs.codes + 1, starts)[1]):
            return {}
    return {name: runs.at(starts)} if len(runs.values) else {}


def check_subjects(table: Table, sequences: SplitRows, options: TableOptions) -> None:
    """Refuse a session that holds several subjects, by a column that is headed like theirs."""
    sessions = sequences.sessions
    taken = (*options.used, *table.keys, options.choice_column)
    free = [name for name in table.columns if name not in taken]
    for name in filter(is_subject, free):
        heads, starts = _run_starts(table.columns[name], sessions)
        initials = holds(table.columns[name][heads], ["NA"]).any()  # which may be somebody's
        reading = replace(options, as_text=[name]) if initials else options
        mixed = varying(names(table, name, reading, heads).codes, starts)[1]
        # "id" may as well number the trials or the stimuli.
        if len(mixed) and (plain(name) != "id" or 2 * len(heads) <= len(table)):
            remedies = [
                (option("session", name, *(options.session or ())), "a session for each subject"),
                (option("columns", *options.columns, name), "if it describes the trial instead"),
            ]
            raise table.refusal(
                sessions.rows(mixed[0]),
                f"{name!r} changes within one session, so different subjects would run together "
                f"as one learner. Give {offers(remedies)}",
            )
    if any(is_subject(name) and plain(name) != "id" for name in table.columns):
        suspects = [name for name in free if COHORT.fullmatch(plain(name))]
    else:
        suspects = [name for name in free if not PART_OF_SESSION.search(plain(name))]
    _refuse_separate_counts(table, sequences, free, suspects, options)
    for name in suspects:
        if _comes_in_blocks(table.columns[name], sessions):
            table.notes.append(
                f"{name!r} changes in blocks within a session. If it tells subjects or sessions "
                f"apart, give {option('session', name, *(options.session or ()))}"
            )
            break


def _refuse_separate_counts(
    table: Table, sequences: SplitRows, free: list[str], suspects: list[str], options: TableOptions
) -> None:
    """Refuse trial numbers that repeat because each value of one column has its own count."""
    if options.trial is None:
        count = next((name for name in free if TRIAL_NUMBER.fullmatch(plain(name))), None)
    else:
        count = None if sequences.steps.all() else options.trial
    if not count or not suspects:
        return
    rows, offsets = _first_rows(sequences.rows)
    sequence = spread(np.diff(offsets))[0]
    trial = pd.Series(numbers(table.columns[count][rows])[0])
    if trial.hasnans or paired(sequence, trial.factorize()[0]).max() + 1 == len(rows):
        return

    def has_own_count(name: str) -> bool:
        part = paired(sequence, factorized(table.columns[name][rows]).codes + 1)
        if 2 * (part.max() + 1) > len(rows):
            return False
        parts = trial.groupby(part)
        return parts.min().nunique() == 1 and parts.nunique().sum() == len(rows)

    found = [name for name in (*free, *options.used) if name in table.columns]
    found = list(filter(has_own_count, found))
    if not found or any(each not in suspects or PART_OF_TASK.search(plain(each)) for each in found):
        return
    name = found[0]
    if not options.trial and _comes_in_blocks(table.columns[name], sequences.sessions):
        return  # as likely one learner's blocks, so it gets a note
    remedies = [
        (option("session", name, *(options.session or ())), "a session for each"),
        (option("trial", ""), "one learner, in the file's order"),
    ]
    raise table.refusal(
        rows[trial.groupby(sequence).transform(pd.Series.duplicated).to_numpy(bool)],
        f"{count!r} repeats within one session, and counts separately for each {name!r}, so "
        f"different subjects may run together as one learner. Give {offers(remedies)}",
    )


def _first_rows(groups: RowGroups) -> RowGroups:
    order = groups.order[:PROBE]
    return RowGroups(order, np.append(groups.offsets[groups.offsets < len(order)], len(order)))


def _run_starts(column: Column, groups: RowGroups) -> tuple[Integers, Integers]:
    """The first row of each run of equal cells within a group, and each group's first run."""
    changed = changes(column.take(groups.order))
    changed[groups.offsets[:-1]] = True
    heads = np.flatnonzero(changed)
    if len(heads) == len(groups.offsets) - 1:
        return groups.order[heads], np.arange(len(heads))
    return groups.order[heads], np.searchsorted(heads, groups.offsets[:-1])


def _comes_in_blocks(column: Column, sessions: RowGroups) -> bool:
    """Whether a column changes within sessions, in long runs whose values never come back."""
    for groups in (_first_rows(sessions), sessions):
        heads, starts = _run_starts(column, groups)
        if SHORTEST_BLOCK * len(heads) > len(groups.order):
            return False
    session = spread(np.diff(starts, append=len(heads)))[0]
    distinct = paired(session, factorized(column[heads]).codes + 1).max() + 1
    return distinct == len(heads) > len(starts)
