"""What to call sequences in a figure, from their labels."""

from fastvb.answers.selection import Fitted, Indices, columns_in, read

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
        values = read(fits, path, index).tolist()
        words = [f"{shortened(name)} {shortened(value)}" for value in values]
        if name != "session_index" and len(set(words)) == 1:
            shared.append(words[0])
        elif not names and name != "session_index" and len(set(words)) == len(index):
            names = words
    return ", ".join(shared[:_MOST_LABELS]), names or [f"sequence {each}" for each in index]
