"""All compile policy: the flags, and a cache that notices an edit to any kernel."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import unliteral
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from fastvb.kernels.simd.cache import KernelCache

# Not fastmath=True, which would make NaN undetectable, nor "reassoc", which would undo
# compensated sums. Callees inherit unset flags from their first caller, so all are set here.
_FLAGS: dict[str, Any] = {
    "fastmath": {"nsz", "contract"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}

_SOURCE_HASH = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()


class _Part(JITCodeLibrary):
    """Code that only other compiled code calls. It is optimised and emitted there, and so once."""

    codegen: Any = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    """An entry point, which keeps its copies of the parts to itself.

    Otherwise it would call whichever copy was loaded first, and each rounds in its own way.
    """

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


def _compiler_into(library: type[JITCodeLibrary]) -> type[Compiler]:
    class Into(Compiler):
        def compile_extra(self, function: Callable[..., Any]) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return Into


def _internal(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"no_cpython_wrapper": True, "pipeline_class": _compiler_into(_Part)}
    compiled: Any = numba.njit(**_FLAGS, **options)(function)
    # Numba would compile it again for every constant that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve(tuple(map(unliteral, kinds)), named)
    return compiled


def equation(function: Callable[..., Any]) -> Any:
    """A per-trial function, always inlined. It cannot allocate."""
    return _internal(function, _nrt=False, forceinline=True)


def kernel(function: Callable[..., Any]) -> Any:
    """A loop over preallocated arrays. It counts no references, so it must not return an array."""
    return _internal(function, _nrt=False, forceinline=False)


def routine(function: Callable[..., Any]) -> Any:
    """Allocates one sequence's scratch arrays and calls the kernels."""
    return _internal(function, _nrt=True, forceinline=False)


def generic(declaration: Callable[..., Any]) -> Any:
    """A function that compiles to the version registered for its first argument's class.

    Passing the version itself as an argument would miss Numba's cache in every process.
    """
    versions: dict[type, Any] = {}

    def version_for(kinds: Any) -> Any:
        return numba.typeof(versions[kinds[0].instance_class])

    class Template(AbstractTemplate):
        key = declaration

        def generic(self, kinds: Any, _: Any) -> Any:
            return self.context.resolve_function_type(version_for(kinds), kinds, {})

    @lower_builtin(declaration, numba.types.VarArg(numba.types.Any))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(version_for(signature.args), signature)(builder, values)

    infer_global(declaration, numba.types.Function(Template))
    vars(declaration)["register"] = lambda kind: partial(versions.setdefault, kind)
    return declaration


class EntryPoint(NamedTuple):
    """A function that is compiled for one signature."""

    call: Callable[..., Any]
    address: int
    why_not_kept: str  # empty if it is in the cache
    owner: Any  # the code lives as long as this does


def entry(
    function: Callable[..., Any],
    name: str,
    signature: tuple[Any, ...],
    on_compiling: Callable[[], None] = lambda: None,
    **options: Any,
) -> EntryPoint:
    """Load a function from a cache file of its own, called `name`, or else compile it.

    Numba's cache does not notice an edit to a callee in another file, so the name also carries a
    hash of every kernel's source.
    """
    function.__qualname__ = f"{name}_{_SOURCE_HASH[:12]}"
    options["pipeline_class"] = _compiler_into(_Whole)
    compiled: Any = numba.njit(**_FLAGS, **options)(function)
    cache = KernelCache(function, on_compiling)
    compiled._cache = cache  # noqa: SLF001
    call = compiled.compile(signature)
    result = compiled.overloads[signature]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return EntryPoint(call, address, cache.why_not_kept, compiled)
