"""Splitting rows into sequences, and putting each in order."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS
from fastvb.io.tables.cells import Coded, Integers, code_type, encode, numbers
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Groups, grouped, paired, repeats, sorted_rows
from fastvb.io.tables.table import Trials

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
FILE_ORDER = "--trial '' takes the rows in the file's order"


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is the rows order[offsets[i]:offsets[i + 1]].

    labels: the columns that name each sequence.
    trial_labels: each trial's numbers, already in `order`.
    """

    order: Integers
    offsets: Integers
    labels: dict[str, NDArray[Any]]
    trial_labels: dict[str, NDArray[Any]]

    @cached_property
    def first(self) -> Integers:
        """Each sequence's first row."""
        return self.order[self.offsets[:-1]]

    def rows(self, sequence: int) -> Integers:
        return self.order[self.offsets[sequence] : self.offsets[sequence + 1]]

    def name(self, sequence: int) -> str:
        """Such as "subject 1, block 2"."""
        parts = [f"{k} {v[sequence]}" for k, v in self.labels.items() if k != "session_index"]
        return ", ".join(parts) or "the only sequence"

    def shared(self, codes: Integers) -> tuple[Integers, Integers]:
        """Each sequence's code, blanks (-1) aside, and the sequences that hold more than one."""
        codes, starts = codes.take(self.order), self.offsets[:-1]
        changes = codes[1:] != codes[:-1]
        changes[starts[1:] - 1] = False
        if not changes.any():
            return codes[starts], starts[:0]
        highest = np.maximum.reduceat(codes, starts)
        unsigned = codes.view(f"u{codes.itemsize}")  # puts -1 above every code
        lowest = np.minimum.reduceat(unsigned, starts).view(codes.dtype)
        return highest, np.flatnonzero(lowest != highest)


def split(trials: Trials, session_keys: tuple[str, ...], options: TableOptions) -> Sequences:
    """A sequence for each stimulus of each session, in order of first appearance."""
    count = len(trials.frame)
    # A session's rows usually come together, so only the first of each run is looked up.
    heads = _run_starts(trials.frame, session_keys)
    keys = {name: _key(trials, name, heads, options) for name in session_keys}
    run_session: Integers = np.zeros(len(heads), np.int8)
    for coded in keys.values():
        run_session = paired(run_session, coded)
    run_lengths = np.diff(heads, append=count)
    session: Integers = np.repeat(run_session.astype(code_type(len(heads))), run_lengths)
    starts = np.append(0, np.cumsum(np.bincount(run_session, run_lengths))).astype(np.int64)
    sequence = session
    if options.stimulus:
        stimulus = _key(trials, options.stimulus, slice(None), options)
        sequence = paired(session, stimulus)

    trial = _trial_numbers(trials, options.trial) if options.trial else None
    (order, offsets), session_trial, repeated = _ordered(session, starts, sequence, trial)
    place = trial
    if options.day and options.trial != "" and (trial is None or len(repeated)):
        place = _across_days(session, _key(trials, options.day, slice(None), options), trial)
        (order, offsets), session_trial, repeated = _ordered(session, starts, sequence, place)
    first = order[offsets[:-1]]
    session_index = session[first].astype(np.int64)
    run = np.empty(len(starts) - 1, np.intp)  # one run of each session
    run[run_session] = np.arange(len(heads))
    labels = {name: coded.at(run).take(session_index) for name, coded in keys.items()}
    if options.stimulus:
        labels |= {options.stimulus: stimulus.at(first), "session_index": session_index}
    numbered = {"session_trial": session_trial} | (
        {} if trial is None else {"trial": trial.take(order)}
    )
    sequences = Sequences(order, offsets, labels, numbered)

    if trial is not None and place is not None and len(repeated):
        row = repeated[0]
        raise trials.refusal(
            (session == session[row]) & (place == place[row]),
            f"{options.trial} {trial[row]} is repeated in one session ({len(repeated):,} repeats "
            "in all). If the count restarts with each subject, day or block, add that column to "
            f"--session; if rows were saved twice, delete the copies; {FILE_ORDER}.",
        )
    if (lengths := np.diff(offsets)).max() > MAX_TRIALS:
        longest = int(lengths.argmax())
        raise trials.refusal(
            sequences.rows(longest),
            f"{sequences.name(longest)} has {lengths[longest]:,} trials, and the limit is "
            f"{MAX_TRIALS:,}. Split it with --session or --stimulus.",
        )
    return sequences


def _run_starts(frame: pd.DataFrame, names: tuple[str, ...]) -> Integers:
    changed = np.zeros(len(frame), bool)
    changed[0] = True
    for name in names:
        column = frame[name]
        values: Any = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        if column.dtype == object:  # may hold pd.NA, which cannot be compared
            values = encode(column, match_case=True).codes
        differs = values[1:] != values[:-1]
        changed[1:] |= (
            differs if isinstance(differs, np.ndarray) else differs.fillna(True).to_numpy(bool)
        )
    return np.flatnonzero(changed)


def _key(trials: Trials, name: str, rows: Any, options: TableOptions) -> Coded:
    exact = options.match_case or name not in options.keys
    coded = encode(trials.frame[name].iloc[rows], exact)
    if coded.codes.min() < 0:
        raise trials.refusal(
            encode(trials.frame[name]).codes < 0,
            f"{name!r} is blank, so the trial belongs to no sequence. Fill it in on every row "
            "(merged cells leave blanks), or delete rows that are not trials.",
        )
    return coded


def _trial_numbers(trials: Trials, name: str) -> Integers:
    values, _ = numbers(trials.frame[name])
    if values.dtype.kind == "f":
        wrong = ~(np.abs(values) < 2.0**53) | (values != np.round(values))
        if wrong.any():
            raise trials.refusal(
                wrong,
                f"{name!r} holds {str(trials.frame[name].iloc[wrong.argmax()])!r} where a whole "
                f"trial number should be. Correct it, or name another column; {FILE_ORDER}.",
            )
    return values.astype(np.int64, copy=False)


def _across_days(session: Integers, day: Coded, trial: Integers | None) -> Integers:
    """A count that runs on over the days: numbers and ISO dates rising, others as they appear."""
    if day.values.dtype.kind in "iuf" or all(ISO_DATE.match(each) for each in day.values):
        rank = np.argsort(np.argsort(day.values)).take(day.codes)
    else:
        rank = paired(session, day).astype(np.int64)
    within = np.arange(len(session)) if trial is None else np.unique(trial, return_inverse=True)[1]
    return rank * (int(within.max()) + 1) + within


def _ordered(
    session: Integers, starts: Integers, sequence: Integers, trial: Integers | None
) -> tuple[Groups, Integers, Integers]:
    """The rows by sequence and trial, their counts within the session, and repeated rows.

    `starts` are the sessions' offsets, were the rows sorted by session.
    """
    by_session = sorted_rows(session, trial)
    repeated = starts[:0] if trial is None else repeats(by_session, trial, starts)
    rank, offsets = grouped(sequence if by_session is None else sequence.take(by_session))
    order = rank if by_session is None else by_session.take(rank)
    first = order[offsets[:-1]]
    # A count of each stimulus's showings repeats within a session, and says nothing of how the
    # stimuli were interleaved: the rows' own order does.
    if trial is not None and len(repeated):
        by_showing = not np.ptp(trial[first]) and not len(repeats(order, trial, offsets))
        if by_showing:
            rank, repeated = np.argsort(grouped(session).order).take(order), starts[:0]
    session_trial = np.repeat(1 - starts[session[first]], np.diff(offsets))
    session_trial += rank
    return Groups(order, offsets), session_trial, repeated
