"""Numba's cache of compiled code, made to survive damage and to read a read-only install."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

_UNREADABLE = (OSError, EOFError, pickle.UnpicklingError)


class _InstalledLocator(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Numba passes over a folder that it cannot write, although it could read it."""


class _InstalledFiles(CompileResultCacheImpl):
    _locator_classes = (_InstalledLocator,)  # type: ignore[assignment]


class _InstalledCache(FunctionCache):
    """What was compiled into the package's own folder, as when an image is built."""

    _impl_class = _InstalledFiles  # type: ignore[assignment]


class KernelCache:
    """Stands in for a function's cache. A file that cannot be read counts as a miss.

    on_miss: called before the function is compiled.
    why_not_kept: empty, unless the function was compiled and could not be saved.
    """

    def __init__(self, function: Callable[..., Any], on_miss: Callable[[], None]) -> None:
        self.why_not_kept = ""
        self._on_miss = on_miss
        self._writable: FunctionCache | None = None
        with suppress(RuntimeError):  # no folder can be written
            self._writable = FunctionCache(function)
        self._readable = [self._writable] if self._writable else []
        if not vars(numba.config)["CACHE_DIR"]:
            self._readable.append(_InstalledCache(function))

    def load_overload(self, signature: Any, context: Any) -> Any:
        for cache in self._readable:
            with suppress(*_UNREADABLE):
                if found := cache.load_overload(signature, context):
                    return found
        self._on_miss()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._writable is None:
            self.why_not_kept = "neither the package's folder nor your home can be written"
            return
        try:
            try:
                self._writable.save_overload(signature, compiled)
            except _UNREADABLE:
                self._writable.flush()  # replaces a damaged index
                self._writable.save_overload(signature, compiled)
        except OSError as error:
            folder = self._writable.cache_path
            self.why_not_kept = f"its cache, {folder}, cannot be written ({error.strerror})"
