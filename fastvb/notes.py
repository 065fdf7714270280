"""What a run tells its user while it works, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

BAR_DELAY_SECONDS = 1  # quicker work shows no bar, unless one was asked for

_progress: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """Within this, bars show at once (True), never (False) or as they did outside it (None)."""
    token = _progress.set(_progress.get() if progress is None else progress)
    try:
        yield
    finally:
        _progress.reset(token)


def is_quiet() -> bool:
    return _progress.get() is False


def warn(text: str) -> None:
    """Write a line above any bar, even in a quiet run."""
    tqdm.write(text, file=sys.stderr)


def say(text: str) -> None:
    if not is_quiet():
        warn(text)


def progress_bar(total: int | None, unit: str, label: str = "", done: int = 0) -> "tqdm[None]":
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        disable=is_quiet(),
        delay=0 if _progress.get() else BAR_DELAY_SECONDS,
        mininterval=0.2 if sys.stderr.isatty() else 2,  # a log needs fewer lines
    )
