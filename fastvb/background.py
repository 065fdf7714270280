"""Threads that Ctrl-C need not wait for.

Python notices Ctrl-C only between the main thread's calls, so long compiled calls run here instead.
`ThreadPoolExecutor` would not do: a program cannot end until its threads do.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

PROMPT_SECONDS = 0.25  # a wait that a user does not notice

_Result = TypeVar("_Result")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_idle: list[_Inbox] = []  # threads are reused, since starting one takes as long as a short job
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(function: Callable[..., _Result], *arguments: Any) -> Future[_Result]:
    """Start a call at once, on a thread of its own."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="fastvb", daemon=True).start()
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()
    inbox.put((partial(copy_context().run, function, *arguments), future))
    return future


def result_of(future: Future[_Result]) -> _Result:
    """Waits in short spells, since on Windows Ctrl-C does not end a wait."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(PROMPT_SECONDS)
    return future.result()


def _serve(inbox: _Inbox) -> None:
    while True:
        _answer(inbox, *inbox.get())


def _answer(inbox: _Inbox, call: Callable[[], Any], future: Future[Any]) -> None:
    try:
        finish = partial(future.set_result, call())
    except BaseException as error:
        finish = partial(future.set_exception, error)
    _idle.append(inbox)  # first, so that the caller's next call finds this thread
    finish()
