"""A first look at a result, for the command line and for a notebook."""

from typing import TYPE_CHECKING

import numpy as np

from fastvb.fields import state_labels
from fastvb.results import tables
from fastvb.results.contents import FitContents
from fastvb.results.learning import outcome_counts
from fastvb.status import STATUS_MEANINGS, Status

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 10
_SHOWN = (
    *("sequence", "trials", "status_name", "outcome", "log_evidence", "precision_mean"),
    *("learning_trial", "sequence_trial", "row", "choice", "state_mean", "p_correct_mean"),
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def status_counts(contents: FitContents) -> dict[Status, int]:
    codes, counts = np.unique(contents.arrays["status"][:], return_counts=True)
    return {Status(code): int(count) for code, count in zip(codes, counts, strict=True)}


def overview(contents: FitContents) -> str:
    """What was fitted, how many fits are flagged for each reason, and how many learned."""
    flagged = {key: count for key, count in status_counts(contents).items() if key != Status.OK}
    lines = [
        f"{counted(len(contents), 'sequence')}, {contents.offsets[-1]:,} trials, "
        f"{len(contents.choice_labels)} choices, method {contents.settings.method}: "
        f"{sum(flagged.values()):,} flagged."
    ]
    for status, count in flagged.items():
        lines.append(f"  {count:,} {status.name.lower()}: {STATUS_MEANINGS[status]}")
    counts = outcome_counts(contents)
    if counts:
        lines.append(f"Learning: {', '.join(f'{n:,} {words}' for words, n in counts.items())}.")
    return "\n".join(lines)


def first_rows(contents: FitContents, by_trial: bool) -> "pd.DataFrame":
    """The labels and the main columns of the table by sequence, or by trial."""
    make = tables.by_trial if by_trial else tables.by_sequence
    table = make(contents, contents.chosen(slice(SHOWN_ROWS))).head(SHOWN_ROWS)
    states = state_labels(contents.model, contents.choice_labels)
    shown = {*_SHOWN, *contents.label_paths(), *(f"state_mean_{name}" for name in states)}
    return table[[name for name in table if name in shown]]
