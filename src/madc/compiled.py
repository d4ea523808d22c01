"""How madc uses Numba: options, caching, stack memory and calls through an address."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import event
from numba.experimental import structref
from numba.extending import intrinsic

from madc import lanes

Function = TypeVar("Function", bound=Callable[..., Any])
Pointer = Any  # to lanes, unless said otherwise; indexed like an array, with no length
POINTER = types.CPointer(lanes.LANES)
_BYTES = 8 * lanes.WIDTH

# Fused multiply-adds only. Full fast-math would assume that nothing is infinite, and undo the care in `special`.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
# Reference counting on every call would cost more than the arithmetic of a small table.
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate, and it releases the GIL."""
    return _cached(lambda **cache: numba.njit(nogil=True, **cache, **_OPTIONS), function)


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code calls. It must not allocate arrays."""
    return _cached(lambda **cache: numba.njit(**cache, **_INNER, **_OPTIONS), function)


def inlined(function: Function) -> Function:
    """A kernel that is always merged into its caller."""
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
        _Announcer.outlook = "It has nowhere to keep the result: set NUMBA_CACHE_DIR to a folder that you can write."
        return decorator()(function)
    # Numba has no option for this, and would let a full disk stop a fit that needs no disk.
    compiled._cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
    _label_with_keys(compiled._cache._cache_file)
    return compiled


def _label_with_keys(files: Any) -> None:
    """Numba numbers a function's files without a lock, so first runs at once can file code under the wrong types."""
    save, load = files.save, files.load
    files.save = lambda key, code: save(key, (key, code))
    files.load = lambda key: found[1] if (found := load(key)) and found[0] == key else None


@cache
def _digest(module_name: str) -> str:
    """A fingerprint of a module's source and of the compiled modules that it imports from."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if numba.extending.is_jitted(value)}
    parts = "".join(_digest(name) for name in sorted(imported - {module_name}))
    source = b"".join(Path(str(file)).read_bytes() for file in (module.__file__, lanes.__file__, __file__))
    return hashlib.sha256(source + parts.encode()).hexdigest()[:8]


class _Announcer(event.Listener):
    announced, outlook = False, "Later runs start at once."

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].__module__.startswith("madc."):
            self.announced = True
            print(f"madc is compiling for this computer. {self.outlook}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; the result that follows is news enough."""


event.register("numba:compile", _Announcer())


@structref.register
class _ParcelType(types.StructRef):
    pass


class Parcel(structref.StructRefProxy):
    """Holds its `contents` in compiled form. Passing dozens of arrays afresh would hold the GIL for microseconds."""


structref.define_proxy(Parcel, _ParcelType, ["contents"])


@entry
def parcel(contents: Any) -> Parcel:
    return Parcel(contents)


def _on_the_stack(element: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.alloca(context.get_data_type(element), size=arguments[0])

    return types.CPointer(element)(types.intp), generate


@intrinsic
def stack(typing: Any, size: Any) -> Any:
    """Uninitialised room for `size` lanes until the caller returns. Never call it in a loop."""
    return _on_the_stack(lanes.LANES)


@intrinsic
def integers(typing: Any, size: Any) -> Any:
    """As `stack`, for plain integers."""
    return _on_the_stack(types.intp)


def new_room(size: int) -> np.ndarray:
    """Uninitialised memory for `size` lanes, where that may be too much for the stack."""
    return np.empty((size + 1) * lanes.WIDTH)


@intrinsic
def inside(typing: Any, room: Any) -> Any:
    """The first address in a `new_room` at which lanes can be stored."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.get_value_type(types.intp)
        address = builder.ptrtoint(context.make_array(room)(context, builder, arguments[0]).data, whole)
        aligned = builder.and_(builder.add(address, whole(_BYTES - 1)), whole(-_BYTES))
        return builder.inttoptr(aligned, context.get_value_type(POINTER))

    return POINTER(room), generate


@intrinsic
def matrix(typing: Any, pointer: Any, rows: Any, columns: Any) -> Any:
    """A two-dimensional view of memory. Numba's `carray` is not available without reference counts."""
    kind = types.Array(lanes.LANES, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, size = context.make_array(kind)(context, builder), context.get_constant(types.intp, _BYTES)
        strides = [builder.mul(arguments[2], size), size]
        data, *shape = arguments
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return view._getvalue()

    return kind(POINTER, types.intp, types.intp), generate


@intrinsic
def elements(typing: Any, array: Any) -> Any:
    """The address of a contiguous array's plain numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def shifted(typing: Any, pointer: Any, offset: Any) -> Any:
    """The address `offset` lanes further on."""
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
