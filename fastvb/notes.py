"""What a run tells its user while it works, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from fastvb.background import PROMPT_SECONDS, in_background, result_of

BAR_DELAY_SECONDS = 1  # quicker work shows no bar, unless one was asked for

_progress: ContextVar[bool | None] = ContextVar("progress", default=None)
_is_working = ContextVar("is_working", default=False)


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


def progress_bar(total: int | None, unit: str, **options: Any) -> "tqdm[None]":
    """`options` are tqdm's."""
    usual = {
        "disable": is_quiet(),
        "delay": 0 if _progress.get() else BAR_DELAY_SECONDS,
        "mininterval": 0.2 if sys.stderr.isatty() else 2,  # a log needs fewer lines
    }
    return tqdm(total=total, unit=f" {unit}", **usual | options)


@contextmanager
def working(label: str, total: int | None = None, unit: str = "") -> Iterator["tqdm[None]"]:
    """A passing line whose clock runs even while no step ends. Only the outermost one shows."""
    bar = progress_bar(
        total,
        unit,
        desc=label,
        bar_format=None if total else "{desc}: {elapsed}",
        disable=is_quiet() or _is_working.get(),
        delay=BAR_DELAY_SECONDS,
        miniters=0,
        smoothing=0,
        leave=False,
    )
    finished = threading.Event()

    def keep_time() -> None:
        while not finished.wait(PROMPT_SECONDS):
            bar.update(0)

    clock = in_background(keep_time)
    token = _is_working.set(True)
    try:
        yield bar
    finally:
        _is_working.reset(token)
        finished.set()
        result_of(clock)
        bar.close()
