"""The one loop over sequences. Threads run it together, and take them from a shared queue.

It releases the GIL, so plain Python threads serve. `prange` would start Numba's threading layer,
which belongs to the user's own code, and of which none survives both a fork and two callers.

The job is called by its address. Linked into the loop instead, it would be optimised again, which
lengthens the first run's wait.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from fastvb.kernels.simd.arrays import Integers
from fastvb.kernels.simd.compiling import Entry, entry
from fastvb.kernels.simd.lanes import instruction

_QUEUE_KINDS = types.int64[::1], types.int64[::1], types.boolean[::1], types.boolean


@instruction
def _take_ticket(_: Any, counter: Any) -> Any:
    """counter[0]++, atomically."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


@instruction
def _call(_: Any, address: Any, strict: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Call a compiled job, and return whether it raised. If `strict`, pass its error on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, strict, *arguments = values
        kinds = signature.args[2:]
        convention = context.call_conv
        job_type = convention.get_function_type(types.none, kinds)
        job = builder.inttoptr(address, job_type.as_pointer())
        status, _ = convention.call_function(builder, job, types.none, kinds, arguments)
        with builder.if_then(builder.and_(status.is_error, strict), likely=False):
            convention.return_status_propagate(builder, status)
        return status.is_error

    return types.boolean(address, strict, index, a, b, c, d), emit


def _drive(
    address: int,
    queue: Integers,
    counter: Integers,
    failed: NDArray[np.bool_],
    strict: bool,
    a: Any,
    b: Any,
    c: Any,
    d: Any,
) -> None:
    """Call job(index, a, b, c, d) for each index that this thread draws from `queue`."""
    ticket = _take_ticket(counter)
    while ticket < len(queue):
        index = queue[ticket]
        if _call(address, strict, index, a, b, c, d):
            failed[index] = True
        ticket = _take_ticket(counter)


@dataclass(frozen=True)
class Driver:
    """A job and its loop, compiled for one set of argument types."""

    job: Entry
    loop: Entry

    @classmethod
    def of(cls, job: Any, kinds: tuple[Any, ...], on_compiling: Callable[[], None]) -> "Driver":
        names = [getattr(kind, "instance_class", int).__name__ for kind in kinds]
        job_name = f"{job.__name__}_{names[0]}"
        loop_name = "_".join(["drive", *names])
        return cls(
            entry(job.py_func, job_name, (types.int64, *kinds), on_compiling),
            # Counted references would leak when a job raises, and threads would contend for them.
            entry(_drive, loop_name, (types.int64, *_QUEUE_KINDS, *kinds), _nrt=False),
        )

    def run(self, *arguments: Any) -> None:
        """Takes the arguments of `_drive` that follow the address. Their types are not checked."""
        self.loop.call(self.job.address, *arguments)
