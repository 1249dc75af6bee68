"""What every Numba kernel shares: compile options, the disk cache, and a prefetch hint."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, event, types
from numba.extending import intrinsic, register_jitable

from wfst_asr.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""For arguments inside kernels: the callee is compiled again for each width of integer that it is given."""


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The last resort, where no folder can be written: what the package came with is used, and nothing is kept."""

    def ensure_cache_path(self) -> None:
        """There is nothing to be done about it."""


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator]  # noqa: RUF012

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only makes the next start slow
            super().save_overload(signature, compiled)  # type: ignore[no-untyped-call]


def _jit(function: Function, **options: bool) -> Function:
    dispatcher = cast(Any, numba).njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL."""
    return _jit(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so can do without reference counts on its arrays."""
    return _jit(function, _nrt=False)


def vector_kernel(function: Function) -> Function:
    """A kernel over finite numbers, whose sums may be reordered so that they vectorise."""
    return _jit(function, fastmath=True)


def inner(function: Function) -> Function:
    """A helper that only kernels call and that allocates nothing. It needs no wrapper, so it compiles faster."""
    return register_jitable(error_model="numpy", _nrt=False)(function)


@intrinsic
def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, int32(0), int32(3), int32(1)])  # read, keep close, data

    return types.void(array, index), generate


prefetch = cast(Callable[[Array, Any], None], _prefetch)
"""Start loading `array[index]` into the cache. Inside kernels only."""


class _FirstRunNotice(event.Listener):
    """Compiling takes long enough to look like a hang, so someone at a terminal is told of it."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("wfst_asr") and os.isatty(2):
            self.told = True
            logging.getLogger("wfst_asr").info("compiling kernels; this happens once, and takes up to half a minute")

    def on_end(self, ended: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _FirstRunNotice())
