"""The result files that this process holds open, since Windows will not replace an open file."""

import os
from pathlib import Path
from weakref import WeakKeyDictionary

import h5py

_held: WeakKeyDictionary[object, tuple[str, h5py.File]] = WeakKeyDictionary()


def note_open(reader: object, file: h5py.File) -> None:
    """`reader` reads from `file` for as long as it lives."""
    _held[reader] = os.path.realpath(file.filename), file


def replace_open_file(draft: Path, target: Path) -> None:
    """Earlier results go on reading the old file where the system allows it, or else are closed."""
    try:
        draft.replace(target)
    except PermissionError:
        for path, file in list(_held.values()):
            if Path(path) == target:
                file.close()
        draft.replace(target)
