"""What to call sequences in a figure, from their labels."""

from typing import Any

from numpy.typing import NDArray

from fastvb.results.selection import Fitted, Indices, columns_in, read

_LONGEST, _MOST_LABELS = 28, 3


def shortened(value: object) -> str:
    """One short line."""
    whole = isinstance(value, float) and value.is_integer()
    text = " ".join((f"{value:.0f}" if whole else str(value)).split())
    return text if len(text) <= _LONGEST else f"…{text[1 - _LONGEST :]}"


def session_names(fits: Fitted, index: Indices) -> tuple[str, list[str]]:
    """A title from the labels that these sequences share, and a name for each.

    A table's session and stimulus come first among its labels, so the first that tells the
    sequences apart is the stimulus.
    """
    shared: list[str] = []
    names: list[str] = []
    for name, path in columns_in(fits, "labels").items():
        if name == "session_index":
            continue
        words = [f"{shortened(name)} {shortened(x)}" for x in read(fits, path, index).tolist()]
        if len(set(words)) == 1:
            if len(shared) < _MOST_LABELS and _identifies(name, fits.arrays[path][:]):
                shared.append(words[0])
        elif not names and len(set(words)) == len(index):
            names = words
    return ", ".join(shared), names or [f"sequence {each}" for each in index]


def _identifies(name: str, values: NDArray[Any]) -> bool:
    """A label that never changes is more likely one of the task's settings."""
    return name.lower().startswith(("subject", "session")) or bool((values != values[0]).any())
