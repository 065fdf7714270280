"""Splitting rows into sequences, and putting each in order."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS
from fastvb.io.tables.cells import Coded, numbers, text
from fastvb.io.tables.names import key_names
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Integers, RowGroups, grouped, paired, sorted_rows
from fastvb.io.tables.table import Table
from fastvb.io.tables.wide import NUMBERED

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
FILE_ORDER = "--trial '' takes the rows in the file's order"
MOSTLY = 0.75  # of a count's steps are 1; two stimuli that share a count manage half


@dataclass(frozen=True, eq=False)
class SplitRows:
    """A table's rows, by sequence and by session.

    labels: the columns that name each sequence.
    trial_labels: each trial's numbers, in the order of `rows`.
    steps: how far the trial count moves on after each row of `counted`.
    counted: `rows` or `sessions`, whichever the trials are numbered within.
    """

    rows: RowGroups
    sessions: RowGroups
    labels: dict[str, NDArray[Any]]
    trial_labels: dict[str, NDArray[Any]]
    steps: Integers
    counted: RowGroups

    def name(self, sequence: int) -> str:
        """Such as "subject 1, block 2"."""
        parts = [f"{k} {v[sequence]}" for k, v in self.labels.items() if k != "session_index"]
        return ", ".join(parts) or "the only sequence"


def split(table: Table, session_keys: tuple[str, ...], options: TableOptions) -> SplitRows:
    """A sequence for each stimulus of each session, in order of first appearance."""
    session, offsets, session_names = _sessions(table, session_keys, options)
    trial = _trial_numbers(table, options.trial) if options.trial else None
    day = None
    in_order = sorted_rows(session, trial)
    steps = _steps(in_order, offsets, trial, day)
    if options.day and options.trial != "" and (trial is None or not steps.all()):
        day = _day_ranks(session, key_names(table, options.day, options))
        within = np.arange(len(day)) if trial is None else np.unique(trial, return_inverse=True)[1]
        in_order = sorted_rows(session, day * (int(within.max()) + 1) + within)
        steps = _steps(in_order, offsets, trial, day)
    rank: Integers = np.arange(len(table))  # each trial's position in `sessions`
    rows = counted = sessions = RowGroups(rank if in_order is None else in_order, offsets)
    if options.stimulus:
        stimulus = key_names(table, options.stimulus, options)
        sequence = paired(session, stimulus.codes)
        rank, bounds = grouped(sequence if in_order is None else sequence.take(in_order))
        rows = RowGroups(rank if in_order is None else in_order.take(rank), bounds)
        if trial is not None and not steps.all() and _counts_showings(rows, trial, day):
            counted = rows
            steps = _steps(*rows, trial, day)
            # Such a count says nothing of how the stimuli were interleaved: the file's order does.
            rank = np.argsort(grouped(session).order).take(rows.order)

    first = rows.order[rows.offsets[:-1]]
    index = session[first].astype(np.int64)
    labels = {name: values[index] for name, values in session_names.items()}
    if options.stimulus:
        labels |= {options.stimulus: stimulus.at(first), "session_index": index}
    numbered = {"session_trial": np.repeat(1 - offsets[index], np.diff(rows.offsets))}
    numbered["session_trial"] += rank
    if trial is not None:
        numbered["trial"] = trial.take(rows.order)
    return SplitRows(rows, sessions, labels, numbered, steps, counted)


def check_sequences(table: Table, sequences: SplitRows, options: TableOptions) -> None:
    if len(repeats := np.flatnonzero(sequences.steps == 0)):
        rows = sequences.counted.order[repeats[0] : repeats[0] + 2]
        raise table.refusal(
            rows,
            f"{options.trial} {text(table.columns[options.trial or ''][rows[0]])} is repeated in "
            f"one session ({len(repeats):,} repeats in all). If the count restarts with each "
            "subject, day or block, add that column to --session; if a trial has several rows, "
            f"choose one with --where; if rows were saved twice, delete the copies; {FILE_ORDER}.",
        )
    if (lengths := np.diff(sequences.rows.offsets)).max() > MAX_TRIALS:
        longest = int(lengths.argmax())
        raise table.refusal(
            sequences.rows.rows(longest),
            f"{sequences.name(longest)} has {lengths[longest]:,} trials, and the limit is "
            f"{MAX_TRIALS:,}. Split it with --session or --stimulus.",
        )


def _sessions(
    table: Table, keys: tuple[str, ...], options: TableOptions
) -> tuple[Integers, Integers, dict[str, NDArray[Any]]]:
    """Each row's session, the sessions' offsets once sorted, and each session's names."""
    # A session's rows usually come together, so only the first of each run is looked up.
    heads = np.flatnonzero(table.changes_in(keys))
    coded = {name: key_names(table, name, options, heads) for name in keys}
    of_run: Integers = np.zeros(len(heads), np.int8)
    for key in coded.values():
        of_run = paired(of_run, key.codes)
    lengths = np.diff(heads, append=len(table))
    offsets = np.append(0, np.cumsum(np.bincount(of_run, lengths))).astype(np.int64)
    one_run = np.empty(len(offsets) - 1, np.intp)
    one_run[of_run] = np.arange(len(heads))
    session = np.repeat(of_run.astype(np.int32), lengths)
    return session, offsets, {name: key.at(one_run) for name, key in coded.items()}


def _counts_showings(rows: RowGroups, trial: Integers, day: Integers | None) -> bool:
    """Whether the trial numbers count each stimulus's showings, and not the session's trials."""
    steps = _steps(*rows, trial, day)
    start_alike = not np.ptp(trial[rows.order[rows.offsets[:-1]]])
    return bool(steps.all() and (start_alike or np.mean(steps == 1) > MOSTLY))


def _trial_numbers(table: Table, name: str) -> Integers:
    values, _ = numbers(table.columns[name])
    if values.dtype.kind == "f":
        wrong = ~(np.abs(values) < 2.0**53) | (values != np.round(values))
        if wrong.any():
            raise table.refusal(
                wrong,
                f"{name!r} holds {text(table.columns[name][wrong.argmax()])!r} where a whole trial "
                "number should be. Correct it, leave out such rows with --where, or name another "
                f"column; {FILE_ORDER}.",
            )
    return values.astype(np.int64, copy=False)


def _day_ranks(session: Integers, day: Coded) -> Integers:
    """Numbers, ISO dates and names such as day2 rise. Other days come as they first appear."""
    values, words = numbers(day.values)
    if words.any():
        numbered = [NUMBERED.fullmatch(each) for each in day.values]
        if all(map(ISO_DATE.match, day.values)):
            values = day.values
        elif all(numbered) and len({each.group(1, 3) for each in numbered if each}) == 1:
            values = np.array([float(each[2]) for each in numbered if each])
        else:
            return paired(session, day.codes).astype(np.int64)
    return np.argsort(np.argsort(values)).take(day.codes)


def _steps(order: Any, offsets: Integers, trial: Any, day: Any) -> Integers:
    """How far the count moves from each row to the next, or 1 where a new count starts."""
    if trial is None:
        return np.ones(0, int)
    steps = np.diff(trial if order is None else trial.take(order))
    steps[offsets[1:-1] - 1] = 1
    if day is not None:
        steps[np.diff(day if order is None else day.take(order)) != 0] = 1
    return steps
