"""What was understood from the input, for the user to check before a fit."""

from collections.abc import Sequence

import numpy as np

from fastvb.data import Dataset


def describe(dataset: Dataset, notes: Sequence[str] = ()) -> str:
    """A few lines: the sessions, the sequences, the count of each choice, and the misses."""
    lengths = dataset.lengths
    total = len(dataset.choices)
    index = dataset.labels.get("session_index")
    sessions = len(dataset) if index is None else len(np.unique(index))
    shortest, longest = (lengths.min(), lengths.max()) if len(dataset) else (0, 0)
    span = f"{shortest:,} to " * bool(shortest < longest) + _count(longest, "trial")
    missed, *counts = np.bincount(dataset.choices + 1, minlength=len(dataset.choice_labels) + 1)
    made = zip(dataset.choice_labels, counts, strict=True)
    lines = [
        f"Read {_count(total, 'trial')}: {_count(sessions, 'session')}, "
        f"{_count(len(dataset), 'sequence')} of {span}.",
        "Choices: " + ", ".join(f"{label} ({count:,})" for label, count in made) + ".",
        f"Missed: {missed:,} ({missed / max(total, 1):.1%}).",
    ]
    if dataset.correct is None:
        lines.append("The correct choice is not known: see --correct, or --chance for 0/1 scores.")
    elif missed < total:
        right = np.count_nonzero(dataset.choices == np.repeat(dataset.correct, lengths))
        lines.append(f"Correct: {right / (total - missed):.1%} of the responses.")
    return "\n".join([*lines, *(f"Note: {note}" for note in notes)])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * bool(number != 1)}"
