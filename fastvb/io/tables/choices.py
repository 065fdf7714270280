"""Which choices there are, and which of them were correct."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MISSED
from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import Mask, spelling
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import varying
from fastvb.io.tables.responses import SIDES, Responses, in_order, refuse_suspects, score_pair
from fastvb.io.tables.sequences import SplitRows
from fastvb.io.tables.table import Table, offers, option, some
from fastvb.model.specification import MAX_CHOICES

SCORE_HEADING = re.compile(
    r"(.*[._ ])?(is|was)?(corr|correct|acc|accuracy|score|reward(ed)?|outcome|feedback(.?type)?"
    r"|hit|success|win|won|error)",
    re.IGNORECASE,
)

Labels = dict[str, str]  # by key


class Choices(NamedTuple):
    """The fields of a Dataset that hold choices, and the chance level if scoring changed it."""

    choices: NDArray[np.int8]
    labels: tuple[str, ...]
    correct: NDArray[np.int8] | None
    chance: float | None = None


def read_choices(
    table: Table, sequences: SplitRows, missed: Mask | None, options: TableOptions
) -> Choices:
    """Number the choices by their sorted labels, refusing what is probably a mistake."""
    made = Responses(table, options.choice_column, options, missed)
    key = Responses(table, options.correct, options) if options.correct in table.columns else None
    pairs = (pair.partition("=") for pair in options.map)
    renamed = {made.key(old): spelling(new) for old, _, new in pairs}
    if renamed:  # a map that names no response is one from answers to keys
        (key if key and renamed.keys().isdisjoint(made.spelt) else made).rename(renamed)
    spelt, answers = _score_labels(made) if options.scored else _choice_labels(made, key)
    keys = in_order(spelt)
    order, offsets = sequences.rows
    result = Choices(made.indices(keys).take(order), tuple(spelt[each] for each in keys), None)
    if not answers and not key:
        return result

    answer = key.indices(key.spelt).take(order) if key else np.zeros(len(order), np.int8)
    usual, changing = varying(answer, offsets[:-1])
    if usual.min() < 0:
        raise table.refusal(
            sequences.rows.rows(blank := int(usual.argmin())),
            f"{options.correct!r} is blank throughout {sequences.name(blank)}. Fill it in, or "
            "leave out --correct.",
        )
    accepted = np.array([[each in labels for each in keys] for labels in answers])
    if not len(changing) and accepted.sum(axis=1).max() == 1:
        return result._replace(correct=accepted.argmax(axis=1).astype(np.int8)[usual])
    if key and len(changing):
        _check_changing(key, sequences, changing, (answer < 0) & (result.choices >= 0))
    else:
        answer = np.repeat(usual, np.diff(offsets))
    return _scored(table, result.choices, answer, accepted, len(usual))


def _score_labels(made: Responses) -> tuple[Labels, list[Labels]]:
    """The two labels of scores, and the one that means correct."""
    wrong, right = score_pair(made)
    if wrong == "-1":
        made.table.notes.append("A score of -1 is read as an error.")
    elif "-1" in made.options.missing and wrong not in made.counts:
        made.table.notes.append("There are no errors. If -1 is one, leave it out of --missing.")
    unseen = ("False", "True") if {"False", "True"} & set(made.spelt.values()) else (wrong, right)
    spelt = {wrong: unseen[0], right: unseen[1]} | made.spelt
    return spelt, [{right: spelt[right]}]


def _choice_labels(made: Responses, key: Responses | None) -> tuple[Labels, list[Labels]]:
    """Every choice, and the correct ones for each label in `key`, or else for --correct."""
    declared = {made.key(label): spelling(label) for label in made.options.choices}
    answers = _answers(made, key, declared or made.spelt)
    rewarded = {each: label for labels in answers for each, label in labels.items()}
    for column in (made, key) if declared else ():
        absent = (made.spelt | rewarded).keys() - declared
        if column and (unlisted := [each for each in column.spelt if each in absent]):
            remedy = "Add it there, or to --missing if it marks a missed trial."
            raise column.refusal(unlisted, f"which --choices does not list. {remedy}")
    if not declared:
        refuse_suspects(made, rewarded)
        if key and rewarded.keys() - made.spelt and made.spelt.keys() - rewarded:
            _refuse_scores(key)
            raise _other_coding(made, key)
    if not 2 <= len(spelt := declared or rewarded | made.spelt) <= MAX_CHOICES:
        raise DataError(
            f"{made.table.name}: the choices in {made.name!r} are [{some(list(spelt.values()))}], "
            f"and there must be 2 to {MAX_CHOICES}. List every possible one with --choices."
        )
    return spelt, answers


def _answers(made: Responses, key: Responses | None, known: Labels) -> list[Labels]:
    def listed(label: str) -> Labels:
        parts = [each.strip("[]'\" ") for each in re.split("[,;|]", label)]
        several = made.key(label) not in known and any(made.key(each) in known for each in parts)
        return {made.key(each): spelling(each) for each in (parts if several else [label])}

    if key or not made.options.correct:
        return [listed(label) for label in key.spelt.values()] if key else []
    correct = listed(made.options.correct)
    if unknown := [label for each, label in correct.items() if each not in known]:
        remedy = suggest(unknown[0], [*made.table.columns, *known.values()])
        raise DataError(
            f"{made.table.name}: --correct {unknown[0]!r} is neither a column nor a choice. "
            f"{remedy} If nobody made that choice, list them all with --choices."
        )
    return [{each: known[each] for each in correct}]


def _scored(table: Table, choices: Any, answer: Any, accepted: Mask, count: int) -> Choices:
    """Correct against error, where no one choice is correct throughout a sequence."""
    responded = choices != MISSED
    chance = float(accepted.mean(axis=1)[answer[responded]].mean()) if responded.any() else 0.5
    if chance == 1:
        raise DataError(f"{table.name}: every choice is correct. List the others with --choices.")
    table.notes.append(
        f"No one choice is always correct, so each trial is scored, and chance is {chance:.3g} "
        "unless --chance is given. To fit the choices themselves, leave out --correct."
    )
    scores = np.where(responded, accepted[answer, choices], MISSED).astype(np.int8)
    return Choices(scores, ("error", "correct"), np.ones(count, np.int8), round(chance, 12))


def _refuse_scores(key: Responses) -> None:
    """Scores that are taken for the correct choices give a count that means nothing."""
    two_scores = set(key.spelt) in ({"0", "1"}, SIDES)
    if two_scores and SCORE_HEADING.fullmatch(key.name) and not key.options.choices:
        raise DataError(
            f"{key.table.name}: {key.name!r} looks like scores, but --correct names the correct "
            f"choice, coded as the choices are. For scores, use {option('choice', key.name)} with "
            "--chance, and leave out --correct. If it does hold choices, list them with --choices."
        )


def _check_changing(key: Responses, sequences: SplitRows, changing: Any, unscored: Mask) -> None:
    table = key.table
    _refuse_scores(key)
    if unscored.any():
        raise table.refusal(
            sequences.rows.order[unscored],
            f"{key.name!r} is blank, so the response cannot be scored. Fill it in, or leave these "
            f"rows out with {option('where', key.name)}",
        )
    table.notes.append(
        f"{key.name!r} changes within {len(changing):,} of {len(sequences.rows.offsets) - 1:,} "
        f"sequences, such as {sequences.name(changing[0])}. If it depends on the stimulus or the "
        "block, name that column in --stimulus or --session."
    )


def _other_coding(made: Responses, key: Responses) -> DataError:
    """Answers such as left and right beside keys such as f and j. The best match comes first."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    presses = in_order(made.spelt)
    answers = in_order(key.spelt)
    remedies = []
    if len(presses) == len(answers) and not made.options.map:
        together = np.zeros((len(presses) + 1, len(answers) + 1))  # the last serves blanks
        np.add.at(together, (made.indices(presses), key.indices(answers)), 1)
        together = together[:-1, :-1]
        best = linear_sum_assignment(together, maximize=True)[1]
        for match in (best, best[::-1])[: 1 + (len(best) == 2)]:
            pairs = [
                f"{made.spelt[p]}={key.spelt[answers[i]]}"
                for p, i in zip(presses, match, strict=True)
            ]
            share = together[range(len(match)), match].sum() / max(together.sum(), 1)
            remedies.append((option("map", *pairs), f"{share:.0%} correct"))
    return key.refusal(
        [each for each in answers if each not in made.spelt],
        f"but {made.name!r} only holds {some([made.spelt[each] for each in presses])}. --correct "
        "names the correct choice, coded as the choices are; if it is, list them all with "
        "--choices. For a column of scores, give it to --choice with --chance instead. Otherwise "
        f"give {offers(remedies) if remedies else '--map, with the answer that each key gives.'}",
    )
