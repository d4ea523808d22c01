"""How madc uses Numba: options, caching, stack memory and calls through an address."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Pointer = Any  # to float64 values; indexed like an array, with no length
POINTER = types.CPointer(types.float64)

# Full fast-math would assume that nothing is infinite.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}
# Reference counting on every call would cost more than the arithmetic of a small table.
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate, and it releases the GIL."""
    return _cached(lambda **cache: numba.njit(nogil=True, **cache, **_OPTIONS), function)


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code calls. It must not allocate arrays."""
    return _cached(lambda **cache: numba.njit(**cache, **_INNER, **_OPTIONS), function)


def inlined(function: Function) -> Function:
    """A kernel that is always merged into its caller, so that the caller's loops can vectorise."""
    return _cached(lambda **cache: numba.njit(forceinline=True, **cache, **_INNER, **_OPTIONS), function)


@cache
def callback(function: Callable[..., None], signature: Any) -> Any:
    """Compile a function to be called by `call`, at the `.address` of the result."""
    return _cached(lambda **cache: numba.cfunc(signature, _nrt=False, **cache, **_OPTIONS), function)


def _cached(decorator: Callable[..., Any], function: Any) -> Any:
    # Numba's cache misses edits to a callee in another file, but is keyed by the function's name.
    function.__qualname__ = f"{function.__name__}_{_digest(function.__module__)}"
    try:
        compiled = decorator(cache=True)(function)
    except (RuntimeError, OSError):  # no cache folder can be written
        return decorator()(function)
    # Numba has no option for this, and would let a full disk stop a fit that needs no disk.
    compiled._cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
    return compiled


@cache
def _digest(module_name: str) -> str:
    """A fingerprint of a module's source and of the compiled modules that it imports from."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if numba.extending.is_jitted(value)}
    parts = "".join(_digest(name) for name in sorted(imported - {module_name}))
    source = Path(str(module.__file__)).read_bytes() + Path(__file__).read_bytes()
    return hashlib.sha256(source + parts.encode()).hexdigest()[:8]


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].__module__.startswith("madc."):
            self.announced = True
            print("madc is compiling for this computer. Later runs start at once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; the result that follows is news enough."""


event.register("numba:compile", _Announcer())


@intrinsic
def stack(typing: Any, size: Any) -> Any:
    """Uninitialised room for `size` floats until the caller returns. Never call it in a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = builder.alloca(ir.DoubleType(), size=arguments[0])
        room.align = 64
        return room

    return POINTER(types.intp), generate


@intrinsic
def matrix(typing: Any, pointer: Any, rows: Any, columns: Any) -> Any:
    """A two-dimensional view of memory. Numba's `carray` is not available without reference counts."""
    kind = types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, size = context.make_array(kind)(context, builder), context.get_constant(types.intp, 8)
        strides = [builder.mul(arguments[2], size), size]
        data, *shape = arguments
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return view._getvalue()

    return kind(POINTER, types.intp, types.intp), generate


@intrinsic
def pointer_to(typing: Any, array: Any, offset: Any) -> Any:
    """The address of element `offset` of a contiguous float array, counted as if it were flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])

    return POINTER(array, types.intp), generate


@intrinsic
def shifted(typing: Any, pointer: Any, offset: Any) -> Any:
    """The address `offset` floats further on."""
    return POINTER(POINTER, types.intp), lambda context, builder, signature, at: builder.gep(at[0], [at[1]])


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a `callback`. Going by address lets one compiled fitter serve every rule."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.intp, arguments), generate


@intrinsic
def shift_into_exponent(typing: Any, value: Any) -> Any:
    """The float whose exponent bits are the lowest bits of `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        return builder.bitcast(builder.shl(bits, ir.IntType(64)(52)), ir.DoubleType())

    return types.float64(types.float64), generate
