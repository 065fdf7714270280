"""Splitting rows into sequences, and putting each in order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS
from fastvb.io.tables.cells import Coded, encode, numbers
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Integers, Trials

FILE_ORDER = "--trial '' takes the rows in the file's order"


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is the rows order[offsets[i]:offsets[i + 1]].

    labels: the columns that name each sequence.
    trial_labels: each trial's numbers, already in `order`.
    """

    order: Integers
    offsets: NDArray[np.int64]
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
        codes, starts = codes[self.order], self.offsets[:-1]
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
    run_session = np.zeros(len(heads), np.int64)
    for coded in keys.values():
        run_session = _paired(run_session, coded)
    session = sequence = np.repeat(run_session, np.diff(heads, append=count))
    if options.stimulus:
        stimulus = _key(trials, options.stimulus, slice(None), options)
        sequence = _paired(session, stimulus)
    offsets = _offsets(sequence)

    trial = _trial_numbers(trials, options.trial) if options.trial else None
    order, session_trial, repeats = _ordered(session, sequence, trial, offsets)
    first = order[offsets[:-1]]
    run = np.searchsorted(heads, first, side="right") - 1
    labels = {name: coded.at(run) for name, coded in keys.items()}
    if options.stimulus:
        labels |= {options.stimulus: stimulus.at(first), "session_index": session[first]}
    numbered = {"session_trial": session_trial} | ({} if trial is None else {"trial": trial[order]})
    sequences = Sequences(order, offsets, labels, numbered)

    if trial is not None and len(repeats):
        row = repeats[0]
        raise trials.refusal(
            (session == session[row]) & (trial == trial[row]),
            f"{options.trial} {trial[row]} is repeated in one session ({len(repeats):,} repeats in "
            "all). If the count restarts with each subject, day or block, add that column to "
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
        numeric = column.dtype.kind in "iuf" and isinstance(column.dtype, np.dtype)
        values = column.to_numpy() if numeric else encode(column, match_case=True).codes
        changed[1:] |= values[1:] != values[:-1]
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


def _paired(groups: Integers, coded: Coded) -> Integers:
    """Number each distinct pair of a group and a value, in order of first appearance."""
    pairs = groups * len(coded.values)
    pairs += coded.codes
    return pd.factorize(pairs)[0]


def _offsets(groups: Integers) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(np.bincount(groups))])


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


def _ordered(
    session: Integers, sequence: Integers, trial: Integers | None, offsets: Integers
) -> tuple[Integers, Integers, Integers]:
    """The rows by sequence and trial, their counts within the session, and repeated rows."""
    starts = _offsets(session)
    by_session = _sorted_rows(session, trial)
    repeats = np.empty(0, np.int64) if trial is None else _repeats(by_session, trial, starts)
    if trial is not None and len(repeats):
        # A count of each stimulus's showings repeats within a session, and says nothing of how
        # the stimuli were interleaved.
        order = _or_all(_sorted_rows(sequence, trial), len(trial))
        if not np.ptp(trial[order[offsets[:-1]]]) and not len(_repeats(order, trial, offsets)):
            rank = np.empty_like(order)
            rank[_or_all(_sorted_rows(session, None), len(trial))] = np.arange(len(trial))
            return order, rank[order] - starts[session[order]] + 1, repeats[:0]
    regrouped = sequence if by_session is None else sequence[by_session]
    rank = _or_all(_sorted_rows(regrouped, None), len(sequence))
    order = rank if by_session is None else by_session[rank]
    before = starts[session[order[offsets[:-1]]]] - 1
    session_trial = np.repeat(-before, np.diff(offsets))
    session_trial += rank
    return order, session_trial, repeats


def _or_all(order: Integers | None, count: int) -> Integers:
    return np.arange(count) if order is None else order


def _repeats(order: Integers | None, trial: Integers, offsets: Integers) -> Integers:
    trial = trial if order is None else trial[order]
    same = trial[1:] == trial[:-1]
    same[offsets[1:-1] - 1] = False
    return np.flatnonzero(same) if order is None else order[:-1][same]


def _sorted_rows(groups: Integers, trial: Integers | None) -> Integers | None:
    """The stable order by group and then trial, or None if the rows are in it already."""
    falls = groups[1:] < groups[:-1]
    if trial is not None:
        falls |= (groups[1:] == groups[:-1]) & (trial[1:] < trial[:-1])
    if not falls.any():
        return None
    # Sorting plain integers is several times faster than argsort, so the row rides in the low bits.
    bits = len(groups).bit_length()
    span = 1 if trial is None else int(trial.max()) - int(trial.min()) + 1
    if (int(groups.max()) + 1) * span << bits >= 2**63:
        return np.lexsort((groups,) if trial is None else (trial, groups))
    packed = groups * (span << bits)
    if trial is not None:
        packed += (trial - trial.min()) << bits
    packed += np.arange(len(groups))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed
