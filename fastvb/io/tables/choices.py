"""Which choices there are, which is correct, and which labels are probably mistakes."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import NUMBER, identity, spelling
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.sequences import Sequences
from fastvb.io.tables.table import Trials, some
from fastvb.model.specification import MAX_CHOICES

STRAY_SHARE = 0.005
MISS_CODE = re.compile(
    r"-[0-9.]+|99+|-?inf|none|null|na|miss(ed|ing)?|omi(t|tted|ssion)|time.?out|no.?resp(onse)?"
    r"|[-–—.?]+|\[\]|#.+[!?]",
    re.IGNORECASE,
)
# The ways of writing (error, correct).
SCORES = (
    ("0", "1"),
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
AS_SCORES = "give a column of 0/1 scores to --choice with --chance, and leave out --correct"


class Choices(NamedTuple):
    """The fields of a Dataset that hold choices."""

    choices: NDArray[np.int8]
    labels: tuple[str, ...]
    correct: NDArray[np.int8] | None


class ChoiceColumn:
    """A column of choices. `spelt` and `counts` go by identity, and leave out missed trials."""

    def __init__(self, trials: Trials, name: str, options: TableOptions) -> None:
        self.name = name
        self.codes, values = trials.coded(name)
        counts = np.bincount(self.codes + 1, minlength=len(values) + 1)[1:]
        missing = {identity(value, options.match_case) for value in options.missed_choices}
        self.identities: list[str | None] = [None] * (len(values) + 1)  # the last serves code -1
        self.spelt: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        for i in np.flatnonzero(counts):
            if (key := identity(values[i], options.match_case)) not in missing:
                self.identities[i] = key
                self.spelt.setdefault(key, spelling(values[i]))
                self.counts[key] = self.counts.get(key, 0) + int(counts[i])
            if len(self.spelt) > MAX_CHOICES:
                raise DataError(
                    f"{trials.name}: {name!r} holds {some(values[counts > 0].tolist())}, and "
                    f"the limit is {MAX_CHOICES} different choices. Is it the right column?"
                )

    def indices(self, keys: Iterable[str]) -> NDArray[np.int8]:
        """Each row's position among `keys`, or -1."""
        position: dict[str | None, int] = {key: i for i, key in enumerate(keys)}
        indices = np.array([position.get(key, MISSED) for key in self.identities], np.int8)
        return indices.take(self.codes)

    def refusal(self, trials: Trials, keys: list[str], problem: str) -> DataError:
        found = some([repr(self.spelt[key]) for key in keys])
        return trials.refusal(self.indices(keys) >= 0, f"{self.name!r} holds {found}, {problem}")


def choice_columns(
    trials: Trials, options: TableOptions
) -> tuple[ChoiceColumn, ChoiceColumn | None]:
    """The choices made, and the correct ones if a column holds them."""
    made = ChoiceColumn(trials, options.choice_column, options)
    if options.correct is None or options.correct not in trials.frame:
        return made, None
    return made, ChoiceColumn(trials, options.correct, options)


def read_choices(
    trials: Trials,
    sequences: Sequences,
    made: ChoiceColumn,
    key: ChoiceColumn | None,
    options: TableOptions,
) -> Choices:
    """Number the choices by their sorted labels, refusing what is probably a mistake."""
    declared = {identity(label, options.match_case): spelling(label) for label in options.choices}
    if both := {identity(value, options.match_case) for value in options.missed_choices} & set(
        declared
    ):
        raise DataError(f"{some(sorted(both))} is in both --choices and --missing; keep one.")
    answers = key.spelt if key else _one_answer(trials, made, declared, options)
    spelt = declared or {**answers, **made.spelt}
    scored = options.chance is not None and options.correct is None
    if scored:
        spelt, answers = _scores(trials, made, spelt, options)

    for column in (made, key):
        if column and (unlisted := [each for each in column.spelt if each not in spelt]):
            remedy = "Add it there, or to --missing if it marks a missed trial."
            raise column.refusal(trials, unlisted, f"which --choices does not list. {remedy}")
    if not declared and not scored:
        _refuse_suspects(trials, made, answers, options)
        if key:
            _refuse_other_coding(trials, made, key)
    if not 2 <= len(spelt) <= MAX_CHOICES:
        raise DataError(
            f"{trials.name}: the choices in {made.name!r} are [{some(list(spelt.values()))}], and "
            f"there must be 2 to {MAX_CHOICES}. List every possible one with --choices."
        )

    keys = _sorted(spelt)
    labels = tuple(spelt[each] for each in keys)
    correct = None
    if key:
        correct = _correct(trials, sequences, key.name, key.indices(keys), labels)
    elif answers:
        correct = np.full(len(sequences.first), keys.index(next(iter(answers))), np.int8)
    return Choices(made.indices(keys).take(sequences.order), labels, correct)


def _sorted(spelt: dict[str, str]) -> list[str]:
    numeric = all(re.fullmatch(NUMBER, key) for key in spelt)
    return sorted(spelt, key=float) if numeric else sorted(spelt)


def _one_answer(
    trials: Trials, made: ChoiceColumn, declared: dict[str, str], options: TableOptions
) -> dict[str, str]:
    """--correct as a label, since no column has that name."""
    if not options.correct:
        return {}
    spelt = declared or made.spelt
    if (answer := identity(options.correct, options.match_case)) not in spelt:
        known = [*map(str, trials.frame.columns), *spelt.values()]
        raise DataError(
            f"{trials.name}: --correct {options.correct!r} is neither a column nor a choice. "
            + suggest(options.correct, known)
        )
    return {answer: spelt[answer]}


def _scores(
    trials: Trials, made: ChoiceColumn, spelt: dict[str, str], options: TableOptions
) -> tuple[dict[str, str], dict[str, str]]:
    """The two labels of correct/error data, and the one that means correct."""
    pair = max(SCORES, key=lambda pair: sum(made.counts.get(key, 0) for key in pair))
    if others := [key for key in made.spelt if key not in pair]:
        raise made.refusal(
            trials,
            others,
            f"but --chance without --correct expects scores such as {pair[0]} and {pair[1]}. For "
            f"a missed trial, give {_missing_option(made, others, options)}; for choices, name "
            "the correct one or its column with --correct.",
        )
    unseen = ("False", "True") if {"False", "True"} & set(spelt.values()) else pair
    both = {key: spelt.get(key, label) for key, label in zip(pair, unseen, strict=True)}
    return both, {pair[1]: both[pair[1]]}


def _missing_option(made: ChoiceColumn, keys: list[str], options: TableOptions) -> str:
    return _option("missing", [*options.missing, *(made.spelt[key] for key in keys)])


def _option(name: str, values: list[str]) -> str:
    return f"--{name}={shlex.quote(','.join(values))}"


def _refuse_suspects(
    trials: Trials, made: ChoiceColumn, answers: dict[str, str], options: TableOptions
) -> None:
    wrong = [key for key in made.spelt if key not in answers]
    suspects = [key for key in wrong if MISS_CODE.fullmatch(key)]
    cause = "which looks like a code for a missed trial"
    if not suspects and len(made.spelt) >= 3:
        total = sum(made.counts.values())
        suspects = [key for key in wrong if made.counts[key] < STRAY_SHARE * total]
        rare = sum(made.counts[key] for key in suspects)
        cause = f"which looks like a stray key: {rare:,} of {total:,} responses"
        cause += ", and never correct" * bool(answers)
    if suspects:
        spelt = {**answers, **made.spelt}
        raise made.refusal(
            trials,
            suspects,
            f"{cause}. Count it as missed with {_missing_option(made, suspects, options)}, or "
            f"accept it with {_option('choices', [spelt[key] for key in _sorted(spelt)])}.",
        )


def _refuse_other_coding(trials: Trials, made: ChoiceColumn, key: ChoiceColumn) -> None:
    """Catch a column of answers counted from 1 beside choices counted from 0, and the like."""
    unmade = [each for each in key.spelt if each not in made.spelt]
    if unmade and any(each not in key.spelt for each in made.spelt):
        raise key.refusal(
            trials,
            unmade,
            f"but {made.name!r} only holds {some([made.spelt[k] for k in _sorted(made.spelt)])}. "
            "--correct names the correct choice, coded as the choices are; if it is, list them "
            f"all with --choices. To fit correct against error, {AS_SCORES}.",
        )


def _correct(
    trials: Trials,
    sequences: Sequences,
    name: str,
    answer: NDArray[np.int8],
    labels: tuple[str, ...],
) -> NDArray[np.int8]:
    correct, mixed = sequences.shared(answer)
    if len(mixed):
        rows = sequences.rows(mixed[0])
        rows = rows[answer[rows] >= 0]
        usual = np.bincount(answer[rows]).argmax()
        rows = rows[answer[rows] != usual]
        raise trials.refusal(
            rows,
            f"{name!r} is {labels[answer[rows[0]]]}, but {labels[usual]} elsewhere in "
            f"{sequences.name(mixed[0])}. A sequence has one correct choice, and {len(mixed):,} of "
            f"{len(correct):,} have more. If it depends on the stimulus or the block, name that "
            f"column in --stimulus or --session. If it changes from trial to trial, {AS_SCORES}.",
        )
    if correct.min() < 0:
        blank = int(correct.argmin())
        raise trials.refusal(
            sequences.rows(blank),
            f"{name!r} is blank throughout {sequences.name(blank)}. Fill it in, or leave out "
            "--correct.",
        )
    return correct.astype(np.int8)
