"""Signs that some rows are instructions, practice or other screens, and the --where for each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastvb.io.tables.cells import Mask, changes, factorized, holds, identity, numbers, text, texts
from fastvb.io.tables.options import BLANKS, TableOptions
from fastvb.io.tables.responses import NOTHING, SCORES
from fastvb.io.tables.table import Table, offers, option, plain, some

MANY = 0.1  # of the rows
PROBE = 500  # rows looked at before a whole column is
MOST_KINDS = 20  # of row that one column tells apart
FEWEST_ERRORS = 8  # that a learner would hardly make by chance on every row of one kind
KIND_HEADING = re.compile(r"(event|zone|screen|display|procedure|running|sender|routine)\b")
PRACTICE = re.compile(r"prac|warm.?up|instructions?\b|^intro\b|welcome|goodbye|debrief", re.I)
SCREEN = re.compile(r"fixat|feedback|^iti$|^isi$|blank|break|pause|preload|fullscreen|cue", re.I)
NO_KEY = NOTHING | {"space"}  # which turns a page
NO_RESPONSE = re.compile(r"time.?(out|limit)|miss|omi[ts]|no.?resp|abort|none|slow|late", re.I)


class Sign(NamedTuple):
    """Rows that may not be trials. `named` if a heading or a word says so, and not only counts."""

    rows: Mask
    condition: str
    reason: str
    named: bool = True


def check_rows(table: Table, options: TableOptions) -> None:
    """Refuse many rows that are plainly not trials, unless rows were chosen; note the rest."""
    headings = [name for name in table.columns if _may_tell(table, name, options)]
    if not headings:
        return
    answered = _answered(table, options)
    signs = [*_loops(table, answered)]
    signs += (sign for name in headings for sign in _kinds(table, name, answered, options))
    signs.sort(key=lambda sign: (not sign.named, -np.count_nonzero(sign.rows)))
    rows = np.zeros(len(table), bool)
    used: list[Sign] = []
    for sign in signs:
        adds = (sign.rows & ~rows).any() and (answered & ~sign.rows & ~rows).any()
        if adds and (sign.named or (not used and sign.rows.mean() >= 2 * MANY)):
            rows |= sign.rows
            used.append(sign)
    if not used:
        return
    problem = f"{rows.sum():,} of {len(table):,} rows may not be trials: "
    problem += "; ".join(sign.reason for sign in used)
    remedies = [(" ".join(option("where", sign.condition) for sign in used), "to leave them out")]
    # Practice that forms sessions of its own spoils no other.
    apart = (changes(rows) <= table.changes_in((*table.keys, *(options.session or ())))).all()
    harmless = apart and answered[rows].any()
    if used[0].named and rows.mean() >= MANY and not options.where and not harmless:
        remedies.append((option("where", ""), "if every row is a trial"))
        raise table.refusal(rows, f"{problem}. Give {offers(remedies)}")
    table.notes.append(f"{problem}. If so, give {offers(remedies)}")


def _may_tell(table: Table, name: str, options: TableOptions) -> bool:
    if name in (*options.used, *options.missing_by_column, options.choice_column, *table.keys):
        return False
    if name.endswith(".thisN") or PRACTICE.search(name) or KIND_HEADING.match(plain(name)):
        return True
    start = table.columns[name][:PROBE]
    return len(factorized(start).values) <= MOST_KINDS and bool(numbers(start)[1].any())


def _answered(table: Table, options: TableOptions) -> Mask:
    """The rows with a response. Programs give every other screen a score of 0."""
    codes, spelt = texts(table.columns[options.choice_column])
    silent = {*options.blanks_in(options.choice_column), *options.missing}
    idle = NO_KEY | {wrong for wrong, _ in SCORES} if options.scored else NO_KEY
    return np.array([each not in silent and identity(each) not in idle for each in spelt])[codes]


def _loops(table: Table, answered: Mask) -> Iterator[Sign]:
    """PsychoPy counts each loop in a column of its own. The trials are in an innermost one."""
    counters = [name for name in table.columns if name.endswith(".thisN")]
    inside = {name: ~holds(table.columns[name], BLANKS) for name in counters}
    inside = {name: rows for name, rows in inside.items() if (rows & answered).any()}
    inner = [
        name
        for name, rows in inside.items()
        if not any((rows >= other).all() and (rows > other).any() for other in inside.values())
    ]
    if not inner:
        return
    loops = [name for name in inner if not PRACTICE.search(name)] or inner
    largest = max(loops, key=lambda name: inside[name].sum())
    # A task may run in several loops of about one size, and --where has no "or".
    loops = [name for name in loops if 2 * inside[name].sum() > inside[largest].sum()]
    trials = np.any([inside[name] for name in loops], axis=0)
    for name in (*loops, *table.columns):
        if np.array_equal(holds(table.columns[name], BLANKS), ~trials):
            break
    else:
        name = largest
        loops = [largest]
        trials = inside[largest]
    others = [each for each in inner if each not in loops]
    reason = f"they are outside the loop {' and '.join(map(repr, loops))}"
    yield Sign(~trials, name, reason + f" (see also {some(others)})" * bool(others))


def _kinds(table: Table, name: str, answered: Mask, options: TableOptions) -> Iterator[Sign]:
    """The values of a column that say practice, or whose rows never have a response."""
    codes, cells = factorized(table.columns[name])
    if len(cells) > MOST_KINDS or name.endswith(".thisN"):
        return
    kinds, kind_of = np.unique([*map(text, cells), ""], return_inverse=True)
    codes = kind_of[codes]
    unanswered = np.bincount(codes, answered, len(kinds)) == 0
    unanswered &= [not NO_RESPONSE.search(kind) for kind in kinds]
    if options.scored:  # a few rows may be errors by chance, and "error" or "hit" is an outcome
        rows = unanswered[codes]
        unanswered &= rows.sum() >= FEWEST_ERRORS and not answered[~rows].all()
    practice = np.array([bool(PRACTICE.search(kind)) for kind in kinds])
    if PRACTICE.search(name):
        practice |= [identity(kind) in ("1", "yes") for kind in kinds]
    present = np.bincount(codes, minlength=len(kinds)) > 0
    idle = (unanswered | practice) & present
    dropped = kinds[idle].tolist()
    kept = kinds[present & ~idle].tolist()
    named = KIND_HEADING.match(plain(name)) or practice.any() or any(map(SCREEN.search, dropped))
    # A blank beside a blank response is most often a missed trial.
    if dropped and (named or dropped != [""]) and "," not in "".join(kinds):
        by_kept = len(kept) <= len(dropped) and "" not in kept
        condition = f"{name}={','.join(kept)}" if by_kept else f"{name}!={','.join(dropped)}"
        reason = f"{name!r} is {some([kind or 'blank' for kind in dropped])}"
        yield Sign(idle[codes], condition, reason, bool(named))
