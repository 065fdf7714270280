"""The one `prange` loop. Its threads take sequences from a shared queue, so uneven work balances.

One thread needs no threading layer, so it has a loop of its own, which any number of callers may
be in at once. An error inside `prange` can vanish, so only that loop passes one on.

The job is called by its address. Linked into the loop instead, it would be optimised again, which
lengthens the first run's wait.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import prange, types
from numpy.typing import NDArray

from fastvb.kernels.simd.aliases import Integers
from fastvb.kernels.simd.compiling import EntryPoint, entry
from fastvb.kernels.simd.lanes import instruction

_QUEUE_KINDS = types.int64, types.int64[::1], types.int64[::1], types.boolean[::1]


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
    """Call job(index, a, b, c, d) for each index in `queue`, until `counter` passes its end."""
    ticket = _take_ticket(counter)
    while ticket < len(queue):
        index = queue[ticket]
        if _call(address, strict, index, a, b, c, d):
            failed[index] = True
        ticket = _take_ticket(counter)


def _drive_in_parallel(
    address: int,
    queue: Integers,
    counter: Integers,
    failed: NDArray[np.bool_],
    threads: int,
    a: Any,
    b: Any,
    c: Any,
    d: Any,
) -> None:
    for _ in prange(threads):
        ticket = _take_ticket(counter)
        while ticket < len(queue):
            failed[queue[ticket]] = _call(address, False, queue[ticket], a, b, c, d)
            ticket = _take_ticket(counter)


@dataclass(frozen=True)
class Driver:
    """A job and one of the loops, compiled for one set of argument types."""

    job: EntryPoint
    loop: EntryPoint

    @classmethod
    def of(
        cls, job: Any, kinds: tuple[Any, ...], parallel: bool, on_compiling: Callable[[], None]
    ) -> "Driver":
        names = [getattr(kind, "instance_class", int).__name__ for kind in kinds]
        compiled = entry(
            job.py_func, f"{job.__name__}_{names[0]}", (types.int64, *kinds), on_compiling
        )
        if parallel:
            signature = (*_QUEUE_KINDS, types.int64, *kinds)
            name = "_".join(["drive_in_parallel", *names])
            return cls(compiled, entry(_drive_in_parallel, name, signature, parallel=True))
        signature = (*_QUEUE_KINDS, types.boolean, *kinds)
        # Counted references would leak when a job raises.
        return cls(compiled, entry(_drive, "_".join(["drive", *names]), signature, _nrt=False))

    def run(self, *arguments: Any) -> None:
        """Takes the loop's arguments that follow the address. Their types are not checked."""
        self.loop.call(self.job.address, *arguments)
