"""The one parallel loop. Threads take sequences from a shared queue, so uneven work balances."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from numba import prange, types

from fastvb.kernels.compiling import SOURCE_HASH, entry
from fastvb.kernels.lanes import Array, instruction

job: Any = None  # each compiled copy of the driver has its own; see `driver_for`


@instruction
def _take_ticket(_: Any, counter: Any) -> Any:
    """counter[0]++, atomically."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


@cache
def driver_for(work: Any) -> Callable[..., None]:
    """The driver that calls work(index, sequences, priors, options, outputs) for each index."""
    source_hash = SOURCE_HASH

    def drive(threads: int, queue: Array, counter: Array, a: Any, b: Any, c: Any, d: Any) -> None:
        source_hash  # noqa: B018  (a closed-over value keys Numba's cache)
        if threads == 1:  # outside the threading layer, so any number of callers may be here
            for index in queue:
                job(index, a, b, c, d)
            return
        for _ in prange(threads):
            ticket = _take_ticket(counter)
            while ticket < len(queue):
                job(queue[ticket], a, b, c, d)
                ticket = _take_ticket(counter)

    # Numba caches a call to a global function, but not to one passed in or closed over.
    copy = FunctionType(drive.__code__, {**globals(), "job": work}, closure=drive.__closure__)
    copy.__qualname__ = f"drive_{work.__name__}"
    return entry(copy, parallel=True)
