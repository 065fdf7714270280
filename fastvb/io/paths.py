"""What the paths of inputs must be."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastvb.errors import DataError
from fastvb.io.outputs import PathLike


def check_file(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name its files, as in {path / '*.csv'}.")
    if not path.is_file():
        raise DataError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def check_distinct(paths: Iterable[PathLike]) -> None:
    seen = set()
    for path in paths:
        real = os.path.realpath(path)
        if real in seen:
            raise DataError(f"{path} is given twice; name each file once.")
        seen.add(real)
