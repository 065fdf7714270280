"""Choice data in memory: flat arrays with offsets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSED = -1
MAX_TRIALS = 1_000_000  # in one sequence


@dataclass(frozen=True, eq=False)
class Dataset:
    """S sequences with T trials in all, already checked.

    choices: int8 (T), counted from 0, with -1 for a missed trial.
    offsets: int64 (S + 1); sequence i is choices[offsets[i]:offsets[i + 1]].
    choice_labels: what each choice is called, for the whole dataset.
    correct: int8 (S), each sequence's correct choice, if known.
    labels: columns with a value a sequence, such as subject and stimulus.
    trial_labels: columns with a value a trial, such as its row in the input.
    truth: the values that generated simulated data.
    """

    choices: NDArray[np.int8]
    offsets: NDArray[np.int64]
    choice_labels: tuple[str, ...]
    correct: NDArray[np.int8] | None = None
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    trial_labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    truth: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        parts = [
            f"{len(self):,} sequences, {len(self.choices):,} trials and "
            f"{len(self.choice_labels)} choices"
        ]
        for name in ("labels", "trial_labels", "truth"):
            if columns := getattr(self, name):
                parts.append(f"{name}: {', '.join(columns)}")
        return f"<Dataset of {'; '.join(parts)}>"

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Each sequence's number of trials."""
        return np.diff(self.offsets)
