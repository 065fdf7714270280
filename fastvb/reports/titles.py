"""What to call sequences in a figure, from their labels."""

from typing import Any

from numpy.typing import NDArray

from fastvb.results.contents import FitContents
from fastvb.results.selection import Indices

SESSION_INDEX = "session_index"  # the label by which a table's sessions are numbered
_LONGEST = 28  # characters, which fit over a panel
_MOST_IN_TITLE = 3  # labels


def shortened(value: object) -> str:
    """One short line."""
    whole = isinstance(value, float) and value.is_integer()
    text = " ".join((f"{value:.0f}" if whole else str(value)).split())
    return text if len(text) <= _LONGEST else f"…{text[1 - _LONGEST :]}"


def session_names(contents: FitContents, index: Indices) -> tuple[str, list[str]]:
    """A title from the labels that these sequences share, and a name for each.

    A table's session and stimulus come first among its labels, so the first that tells the
    sequences apart is the stimulus.
    """
    shared: list[str] = []
    names: list[str] = []
    for name, values in contents.labels(index).items():
        if name == SESSION_INDEX:
            continue
        words = [f"{shortened(name)} {shortened(value)}" for value in values.tolist()]
        if len(set(words)) == 1:
            if len(shared) < _MOST_IN_TITLE and _identifies(name, contents.label(name)):
                shared.append(words[0])
        elif not names and len(set(words)) == len(index):
            names = words
    return ", ".join(shared), names or [f"sequence {each}" for each in index]


def _identifies(name: str, values: NDArray[Any]) -> bool:
    """A label that never changes is more likely one of the task's settings."""
    return name.lower().startswith(("subject", "session")) or bool((values != values[0]).any())
