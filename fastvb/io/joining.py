"""Several files in fastvb's own layout, as one dataset in memory."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from fastvb.errors import DataError
from fastvb.io.checks import offsets_of
from fastvb.io.data_file import open_data
from fastvb.io.input_files import check_distinct, counted, shown
from fastvb.io.source import Column, Source


def joined(paths: Sequence[Path], say: Callable[[str], None]) -> Source:
    """The files end to end, each sequence labelled with its file."""
    check_distinct(paths)
    parts = []
    loaded = []
    for path in counted(paths, say):
        with open_data(path) as source:
            parts.append(source)
            loaded.append({name: column[:] for name, column in source.columns.items()})
    widest = max((part.choice_labels for part in parts), key=len)
    for path, part in zip(paths, parts, strict=True):
        if part.choice_labels != widest[: len(part.choice_labels)]:
            raise DataError(f"{path} names the choices {part.choice_labels}, and another {widest}.")
        if odd := set(part.columns) ^ set(parts[0].columns):
            raise DataError(f"Only one of {paths[0]} and {path} has /{min(odd)}; fit them apart.")
    files = np.repeat(np.array(list(map(shown, paths)), object), [len(part) for part in parts])
    whole = {name: np.concatenate([each[name] for each in loaded]) for name in loaded[0]}
    columns: dict[str, Column] = {name: each for name, each in whole.items() if "/" not in name}
    columns |= {"labels/file": files, **whole}
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    unnamed = all(part.unnamed for part in parts)
    offsets = offsets_of(lengths, "The files together")
    return Source(offsets, widest, columns, tuple(paths), unnamed=unnamed)
