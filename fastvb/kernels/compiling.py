"""All compile policy: the flags, and a cache that notices an edit to any kernel."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

# Not fastmath=True, which would make NaN undetectable, nor "reassoc", which would undo
# compensated sums. Callees inherit unset flags from their first caller, so all are set here.
_FLAGS: dict[str, Any] = {"fastmath": {"nsz", "contract"}, "error_model": "numpy", "nogil": True}
_INTERNAL = {**_FLAGS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

SOURCE_HASH = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()


def equation(function: Callable[..., Any]) -> Any:
    """A per-trial function, always inlined. It cannot allocate."""
    return numba.njit(**_INTERNAL, _nrt=False, forceinline=True)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A loop over preallocated arrays. It counts no references, so it must not return an array."""
    return numba.njit(**_INTERNAL, _nrt=False, forceinline=False)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Allocates one sequence's scratch arrays and calls the kernels."""
    return numba.njit(**_INTERNAL, _nrt=True, forceinline=False)(function)


def entry(function: Callable[..., Any], parallel: bool = False) -> Any:
    """A function that Python calls. It must close over SOURCE_HASH, which keys its cache."""
    compiled = numba.njit(**_FLAGS, no_cfunc_wrapper=True, parallel=parallel)(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process instead
        compiled.enable_caching()
    return compiled
