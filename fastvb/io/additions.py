"""What the options `correct`, `chance` and `columns` add to data that are not a table."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastvb.errors import DataError, suggest
from fastvb.io.arrays import read_columns
from fastvb.io.checks import checked_correct, numbered
from fastvb.io.source import Source
from fastvb.model.specification import MAX_CHOICES


def completed(source: Source, options: Mapping[str, Any]) -> Source:
    """As in a table, 0s and 1s that come with `chance` and no correct choice are scores."""
    added = read_columns(options.get("columns", {}), source.offsets)
    columns = {**source.columns, **{f"trial_labels/{name}": each for name, each in added.items()}}
    source = replace(source, columns=columns)
    if options.get("correct") is not None:
        return _with_correct(source, options["correct"])
    scored = "chance" in options and "correct" not in columns
    if scored and source.choice_labels in (numbered(1), numbered(2)):
        return _with_correct(replace(source, choice_labels=numbered(2)), 1)
    return source


def _with_correct(source: Source, correct: Any) -> Source:
    """Where the input does not name its choices, the correct one may be one that nobody made."""
    labels = source.choice_labels
    possible = numbered(MAX_CHOICES) if source.unnamed else labels
    if isinstance(correct, str):
        correct = _position(correct, possible, labels)
    values = checked_correct(correct, len(source), "correct", len(possible))
    return replace(
        source,
        columns={"choices": source.columns["choices"], "correct": values}
        | {name: each for name, each in source.columns.items() if name != "correct"},
        choice_labels=possible[: max(len(labels), int(values.max()) + 1)],
    )


def _position(text: str, possible: tuple[str, ...], labels: tuple[str, ...]) -> int:
    """Text is a label. Among words, digits count from 0; among numbers that would be ambiguous."""
    if text in possible:
        return possible.index(text)
    if text.isdecimal() and not any(re.fullmatch(r"-?[\d.]+", each) for each in labels):
        return int(text)
    raise DataError(f"correct is {text!r}, which is not a choice. {suggest(text, labels)}")
