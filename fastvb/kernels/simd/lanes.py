"""`Lanes`: WIDTH float32 values that behave as one number and compile to vector instructions.

Numba's loop vectoriser gives up on a recursion with inner loops. With this type the same equation
serves a float and a vector, and LLVM maps it to whatever the machine has (AVX2, AVX-512, NEON).
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 32  # several registers, so that a recursion's latency is hidden

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FAST = ("nsz", "contract")
_PLAIN = (types.Number, types.Boolean)


class VectorType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Vector{bits}x{WIDTH}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(
            manager, kind, FLOATS if kind.bits == 32 else ir.VectorType(ir.IntType(1), WIDTH)
        )


LANES, MASK = VectorType(32), VectorType(1)


def repeat(builder: Any, value: Any) -> Any:
    """The LLVM vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(INTEGERS, None))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        value
        if isinstance(kind, VectorType)
        else repeat(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Make `function` accept Lanes, mixed with plain numbers."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            fits = all(kind == LANES or isinstance(kind, _PLAIN) for kind in args)
            return result(*args) if fits and LANES in args and len(args) == arity else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature, values))

    infer_global(function)(Template)
    lower_builtin(function, *[VectorType] * arity)(lower)
    if arity == 2:
        for plain in _PLAIN:
            lower_builtin(function, VectorType, plain)(lower)
            lower_builtin(function, plain, VectorType)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS])
        declared = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(declared, [value])

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=_FAST)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    # One instruction on x86. If either is NaN, the second is returned.
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, LANES, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), 2, MASK, _comparison(_symbol))
_define(operator.neg, 1, LANES, _arithmetic("fneg"))
_define(abs, 1, LANES, _llvm("fabs"))
_define(math.sqrt, 1, LANES, _llvm("sqrt"))
_define(max, 2, LANES, _extreme(">"))
_define(min, 2, LANES, _extreme("<"))


def instruction(function: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`: the function gives a signature and the code that emits it."""
    return intrinsic(function)


@instruction
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return LANES(value), lambda *call: _vectors(*call)[0]


@instruction
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    return LANES(MASK, yes, no), lambda *call: call[1].select(*_vectors(*call))


@instruction
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(LANES, types.int64), emit


@instruction
def any_lane(_: Any, mask: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(MASK), emit


@instruction
def lane_numbers(_: Any) -> Any:
    """0, 1, 2 and so on, across the lanes."""
    return LANES(), lambda *_: FLOATS(list(range(WIDTH)))


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector = values[0]
        size = WIDTH
        while size > 1:
            size //= 2
            indices = ir.VectorType(ir.IntType(32), size)
            halves = (indices(list(range(start, start + size))) for start in (0, size))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, h) for h in halves))
        return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())

    return instruction(lambda _, value: (types.float64(LANES), emit))


total = _reduction(_arithmetic("fadd"))
largest = _reduction(_extreme(">"))


@instruction
def as_lanes(_: Any, array: Any) -> Any:
    """A view of a C-ordered float32 array whose last axis, a multiple of WIDTH, is in Lanes."""
    if array.dtype != types.float32 or array.layout != "C":
        return None
    view_type = types.Array(LANES, array.ndim, "C", aligned=False)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(view_type)(context, builder)
        *shape, last = cgutils.unpack_tuple(builder, source.shape)
        *strides, step = cgutils.unpack_tuple(builder, source.strides)
        width = last.type(WIDTH)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=[*shape, builder.udiv(last, width)],
            strides=[*strides, builder.mul(step, width)],
            itemsize=last.type(4 * WIDTH),
            meminfo=source.meminfo,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, view_type, view._getvalue())
        return view._getvalue()

    return view_type(array), emit
