"""Output safety: never over an input or an unrelated file, and never half written."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastvb.errors import FastvbError, OutputError

PathLike = str | os.PathLike[str]
# Whether an existing file is an earlier output of the kind that is about to be written.
Recogniser = Callable[[Path], bool]


@contextmanager
def writing(path: PathLike, remedy: str = "") -> Iterator[None]:
    """Turn the system's refusal to write into ours."""
    try:
        yield
    except FastvbError:
        raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{path} cannot be written: {reason}. {remedy}".strip()) from None


def checked_output(path: PathLike, inputs: Iterable[Path], is_ours: Recogniser) -> Path:
    """Where `path` leads, once it is known to be safe to write there."""
    target = Path(os.path.realpath(path))
    with writing(path):
        if not target.parent.is_dir():
            raise OutputError(f"{path} cannot be written: the folder {target.parent} is missing.")
        if not target.exists():
            return target
        if any(each.exists() and target.samefile(each) for each in inputs):
            raise OutputError(f"{path} is also an input; choose another name for the output.")
        if not target.is_file():
            raise OutputError(f"{path} is a folder or a device; name a file for the output.")
        if target.stat().st_size and not is_ours(target):
            raise OutputError(
                f"{path} exists and is not an earlier output of this kind, so it is left alone. "
                "Choose another name, or delete it first."
            )
    return target


def sync(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: PathLike, inputs: Iterable[Path], is_ours: Recogniser) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` only if the block succeeds."""
    target = checked_output(path, inputs, is_ours)
    draft = target.with_name(f".fastvb-{uuid.uuid4().hex}{target.suffix}")
    with writing(path):
        try:
            yield draft
            sync(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
