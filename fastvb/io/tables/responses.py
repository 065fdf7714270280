"""A column of choices, and the labels in it that are probably not choices at all."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.errors import DataError
from fastvb.io.tables.cells import NUMBER, Coded, Mask, changes, factorized, identity, spelling
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, offers, option, some
from fastvb.model.specification import MAX_CHOICES

STRAY_SHARE = 0.005
MANY_ANSWERS = 12  # among so many, a real choice of three is absent under 1% of the time
MISS_CODE = re.compile(
    r"-[0-9.]+|99+|-?inf|none|null|na|miss(ed|ing)?|omi(t|tted|ssion)|time.?out|no.?resp(onse)?"
    r"|[-–—.?]+|\[\]"
)
NOTHING = frozenset(("", "none", "null", "undefined", "[]"))  # as programs write "no response"
SIDES = {"-1", "1"}
# The ways of writing (error, correct).
SCORES = (
    ("0", "1"),
    ("-1", "1"),
    ("error", "correct"),
    ("incorrect", "correct"),
    ("wrong", "correct"),
    ("wrong", "right"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("miss", "hit"),
    ("failure", "success"),
)


class Responses:
    """A column's labels by their identity, or key. `spelt` and `counts` leave out missed trials."""

    def __init__(
        self, table: Table, name: str, options: TableOptions, missed: Mask | None = None
    ) -> None:
        self.table = table
        self.name = name
        self.options = options
        self.codes, cells = factorized(table.columns[name])
        if missed is not None:
            self.codes = np.where(missed, -1, self.codes)
        counts = Coded(self.codes, cells).counts()
        codes = options.missing_by_column
        missing = {self.key(code) for code in codes[""] + codes.get(options.choice_column, [])}
        if both := missing & set(map(self.key, options.choices)):
            raise DataError(f"{some(sorted(both))} is in both --choices and --missing; keep one.")
        self.keys: list[str | None] = [None] * (len(cells) + 1)  # the last serves code -1
        self.spelt: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        blanks = options.blanks_in(name)
        for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            if (spelt := spelling(cells[i])) not in blanks and self.key(spelt) not in missing:
                self.keys[i] = key = self.key(spelt)
                self.spelt.setdefault(key, spelt)
                self.counts[key] += int(counts[i])
            if len(self.spelt) > MAX_CHOICES:
                raise DataError(
                    f"{table.name}: {name!r} holds {some(list(self.spelt.values()))}, and the "
                    f"limit is {MAX_CHOICES} different choices. Is it the right column? If some "
                    "rows are not trials, leave them out with --where."
                )
        table.refuse_errors(name, self.spelt.values())

    def key(self, label: str) -> str:
        return identity(label, self.options.match_case)

    def rename(self, labels: Mapping[str, str]) -> None:
        """Give some keys new labels."""
        spelt = {**self.spelt, **labels}
        counts = self.counts
        self.keys = [key and self.key(spelt[key]) for key in self.keys]
        self.spelt = {self.key(spelt[key]): spelt[key] for key in counts}
        self.counts = Counter()
        for key, count in counts.items():
            self.counts[self.key(spelt[key])] += count

    def indices(self, keys: Iterable[str]) -> NDArray[np.int8]:
        """Each row's position among `keys`, or -1."""
        position: dict[str | None, int] = {key: i for i, key in enumerate(keys)}
        return np.array([position.get(key, MISSED) for key in self.keys], np.int8).take(self.codes)

    def refusal(self, keys: Collection[str], problem: str) -> DataError:
        found = some([repr(self.spelt[key]) for key in keys])
        return self.table.refusal(
            self.indices(keys) >= 0, f"{self.name!r} holds {found}, {problem}"
        )

    def as_missed(self, keys: Iterable[str]) -> str:
        """The option that counts these as missed, or "" if there are none."""
        codes = [self.spelt[key] for key in keys]
        return option("missing", *self.options.missing, *codes) if codes else ""


def in_order(keys: Collection[str]) -> list[str]:
    return sorted(keys, key=float) if all(map(NUMBER.fullmatch, keys)) else sorted(keys)


def score_pair(made: Responses) -> tuple[str, str]:
    """The keys for error and correct, or a refusal that offers each way to read the codes."""
    present = set(made.counts)
    if pair := next((pair for pair in SCORES if present <= set(pair)), None):
        return pair
    real = [key for key, _ in made.counts.most_common() if not MISS_CODE.fullmatch(key.lower())]
    known = [pair for pair in SCORES if set(pair) <= present]
    known = known or [pair for pair in SCORES if set(real) <= set(pair)][:1]
    readings = [(wrong, right, "") for wrong, right in known]
    two = [key for key in real if key in ("1", "2")] if {"1", "2"} <= present else real[:2]
    if len(two) == 2 and set(two) not in map(set, known):
        for right, wrong in (two, two[::-1]):  # the commoner first: learners are mostly right
            readings.append((wrong, right, option("correct", made.spelt[right])))
    readings.sort(key=lambda each: -made.counts[each[0]] - made.counts[each[1]])  # misses are rare
    remedies = []
    for wrong, right, naming in readings:
        rest = in_order(present - {wrong, right})
        meaning = f"{right} is correct, {made.counts[right]:,} times, and {wrong} an error"
        meaning += f", with {some(rest)} for a missed trial" * bool(rest)
        remedies.append((f"{naming} {made.as_missed(rest)}".strip(), meaning))
    raise made.refusal(
        in_order(present - set(known[0] if known else ())),
        "but --chance alone expects scores such as 0 and 1. "
        + f"Give {offers(remedies)} " * bool(remedies)
        + "If these are choices, name the column of correct ones with --correct; if some rows are "
        "not trials, leave them out with --where.",
    )


def _extra_codes(made: Responses, wrong: list[str], answers: Collection[str]) -> list[list[str]]:
    """Labels that are one too many for the task, the rarest first."""
    options = made.options
    if len(answers) == 1 and len(wrong) == 2 and options.chance == 0.5:
        return [[key] for key in sorted(wrong, key=made.counts.__getitem__)]
    if wrong not in (["0"], ["9"]) or options.correct not in made.table.columns:
        return []
    return [wrong] if changes(made.table.columns[options.correct]).sum() >= MANY_ANSWERS else []


def refuse_suspects(made: Responses, answers: Mapping[str, str]) -> None:
    """A label that is never correct may be the code for a miss, or a slip of the finger."""
    spelt = {**answers, **made.spelt}
    wrong = [key for key in in_order(made.spelt) if key not in answers]
    codes = [key for key in wrong if MISS_CODE.fullmatch(key.lower())]
    codes = [] if made.name in made.options.as_text else codes
    readings = [codes]
    if set(spelt) >= SIDES and set(spelt) - set(codes) <= {*SIDES, "0"}:
        # -1 and 1 may be the two sides, and then 0 is no response.
        readings = [codes] if "0" in spelt and "-1" in codes else []
        readings += [] if "0" in answers else [[key for key in wrong if key not in SIDES]]
        readings.sort(key=lambda keys: sum(made.counts[key] for key in keys))
    elif not codes:
        readings = _extra_codes(made, wrong, answers)
    cause = "which looks like a code for a missed trial"
    if not any(readings) and len(made.spelt) >= 3:
        total = made.counts.total()
        readings = [[key for key in wrong if made.counts[key] < STRAY_SHARE * total]]
        rare = sum(made.counts[key] for key in readings[0])
        cause = f"which looks like a stray key: {rare:,} of {total:,} responses"
        cause += ", and never correct" * bool(answers)
    if not any(readings):
        return
    remedies = []
    for keys in readings:
        left = some([spelt[key] for key in in_order(set(spelt) - set(keys))])
        remedies.append((made.as_missed(keys), f"a missed trial, so the choices are {left}"))
    remedies.append((option("choices", *(spelt[key] for key in in_order(spelt))), "a choice"))
    raise made.refusal(readings[0], f"{cause}. Give {offers(remedies)}")
