"""Columns, such as the subject and the run, that are written in a file's name."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastvb.errors import DataError
from fastvb.io.input_files import shown
from fastvb.io.tables.table import Table, matches

BIDS_ENTITIES = {"sub": "subject", "ses": "session", "task": "task", "run": "run"}
FIELD = re.compile(r"\{([^{}]+)\}")


def with_name_columns(table: Table, path: Path, pattern: str | None) -> Table:
    """Add the fields of `pattern` or, with none, those of a BIDS name that the table lacks."""
    if pattern:
        fields = _fields(path, pattern)
        if taken := [name for name in fields if matches(name, table.columns)]:
            raise DataError(f"{table.name} has a column {taken[0]!r}; rename it in --from-name.")
    elif path.name.startswith("sub-"):
        pairs = re.findall(r"(?:^|_)(sub|ses|task|run)-([^_]+)", shown(path.stem))
        fields = {BIDS_ENTITIES[key]: value for key, value in pairs}
        fields = {name: value for name, value in fields.items() if not matches(name, table.columns)}
    else:
        return table
    added = {name: np.full(len(table), value.encode()) for name, value in fields.items()}
    return replace(table, columns=added | table.columns)


def _fields(path: Path, pattern: str) -> dict[str, str]:
    """`pattern` is matched against the end of the path, with or without its suffix."""
    parts = FIELD.split(pattern.replace("\\", "/"))
    literals = [re.escape(each).replace(r"\*", "[^/]*") for each in parts[::2]]
    whole = shown(path.absolute().as_posix())
    ending = f"(?:{re.escape(path.suffix)}|(?<={re.escape(path.suffix)}))$"
    shortest = re.search("/" + "([^/]+?)".join(literals) + ending, whole)
    if not shortest or len(parts) == 1:
        raise DataError(
            f"{shown(path)} does not match --from-name {pattern!r}. Write the name with each label "
            "in braces and * for any text, as in '{subject}_day{day}_*.csv'."
        )
    longest = re.search("/" + "([^/]+)".join(literals) + ending, whole)
    if longest and "*" not in pattern and longest.groups()[:-1] != shortest.groups()[:-1]:
        raise DataError(f"--from-name {pattern!r} fits {shown(path)} in two ways; spell out more.")
    return dict(zip(parts[1::2], shortest.groups(), strict=True))
