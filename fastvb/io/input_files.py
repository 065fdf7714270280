"""What the paths of inputs must be."""

import glob
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from fastvb.errors import DataError
from fastvb.io.outputs import PathLike

MANY_FILES = 100
PROGRESS_SECONDS = 2.0

Item = TypeVar("Item")


def shown(path: PathLike) -> str:
    """A name that can be printed and stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def expanded(path: PathLike) -> list[Path]:
    """The files that a pattern matches, since the shells of Windows leave that to the program."""
    name = os.fspath(path)
    if os.path.lexists(name) or glob.escape(name) == name:
        return [Path(name)]
    if not (found := sorted(glob.glob(name))):
        folder = Path(name).parent
        if os.path.isdir(folder) and not os.access(folder, os.R_OK):
            raise DataError(f"The folder {shown(folder)} cannot be read: Permission denied.")
        raise DataError(f"{shown(name)} does not exist, and no file matches it as a pattern.")
    return list(map(Path, found))


def check_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            path.open("rb").close()
            return
    except FileNotFoundError:
        raise DataError(f"{shown(path)} does not exist.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise DataError(f"{shown(path)} cannot be read: {reason}.") from None
    if stat.S_ISDIR(mode):
        raise DataError(
            f"{shown(path)} is a folder. Name its files, as in {shown(path / '*.csv')}."
        )
    raise DataError(f"{shown(path)} is not a file.")


def check_distinct(paths: Iterable[PathLike]) -> None:
    seen = set()
    for path in paths:
        real = os.path.realpath(path)
        if real in seen:
            raise DataError(f"{shown(path)} is given twice; name each file once.")
        seen.add(real)


def counted(inputs: Sequence[Item], say: Callable[[str], None]) -> Iterator[Item]:
    """The inputs in turn, with a line of progress now and then."""
    if len(inputs) >= MANY_FILES:
        say(f"Reading {len(inputs):,} files.")
    said = time.monotonic()
    for done, each in enumerate(inputs):
        if time.monotonic() - said > PROGRESS_SECONDS:
            say(f"Read {done:,} of {len(inputs):,} files.")
            said = time.monotonic()
        yield each
