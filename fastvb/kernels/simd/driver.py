"""The one parallel loop. Threads take sequences from a shared queue, so uneven work balances.

The job is called by its address. Linked into the loop instead, it would be optimised three more
times, which doubles the first run's wait.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import prange, types

from fastvb.kernels.simd.arrays import Integers
from fastvb.kernels.simd.compiling import entry
from fastvb.kernels.simd.lanes import instruction


@instruction
def _take_ticket(_: Any, counter: Any) -> Any:
    """counter[0]++, atomically."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


@instruction
def _call(_: Any, address: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Call a compiled job. One that raises leaves its status as it was: not run."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, convention = signature.args[1:], context.call_conv
        job = builder.inttoptr(
            values[0], convention.get_function_type(types.none, kinds).as_pointer()
        )
        convention.call_function(builder, job, types.none, kinds, values[1:])
        return context.get_dummy_value()

    return types.none(address, index, a, b, c, d), emit


@cache
def driver_for(job: Any, kinds: tuple[Any, ...]) -> Callable[..., None]:
    """drive(threads, queue, counter, *arguments), which calls job(index, *arguments) for each."""

    def drive(
        address: int,
        threads: int,
        queue: Integers,
        counter: Integers,
        a: Any,
        b: Any,
        c: Any,
        d: Any,
    ) -> None:
        if threads == 1:  # outside the threading layer, so any number of callers may be here
            for index in queue:
                _call(address, index, a, b, c, d)
            return
        for _ in prange(threads):
            ticket = _take_ticket(counter)
            while ticket < len(queue):
                _call(address, queue[ticket], a, b, c, d)
                ticket = _take_ticket(counter)

    names = [getattr(kind, "instance_class", int).__name__ for kind in kinds]
    compiled, signature = entry(job.py_func, f"{job.__name__}_{names[0]}"), (types.int64, *kinds)
    compiled.compile(signature)
    result = compiled.overloads[signature]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    loop = entry(drive, "_".join(["drive", *names]), parallel=True)
    # The closure keeps `compiled`, and so the code at `address`, alive.
    return lambda *arguments, keep=compiled: loop(address, *arguments)
