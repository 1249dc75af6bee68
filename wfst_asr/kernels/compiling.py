"""Numba's side of a kernel: its options, and where its machine code is kept."""

from __future__ import annotations

import hashlib
import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, config, event
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from wfst_asr.kernels import HELPERS, Kernel

PRECOMPILED = Path(__file__).with_name("precompiled")
"""What the wheel was built with. Numba uses an entry only on the same processor, Python and Numba."""
_REGISTERING = threading.Lock()
_CHECKSUM_BYTES = 32
_CONSTANT = int | float | np.generic | np.dtype


def dispatcher_of(function: Callable[..., Any], options: Mapping[str, bool]) -> Any:
    with _REGISTERING:
        while HELPERS:
            register_jitable(error_model="numpy", _nrt=False, forceinline=True)(HELPERS.pop())
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher._cache = _Cache(function)
    dispatcher._compilation_chain_init_hook = lambda: None  # it searches every package for extensions; we use none
    return dispatcher


class _PrecompiledLocator(caching.InTreeCacheLocator):
    """The last resort, where no folder can be written."""

    def get_cache_path(self) -> str:
        return str(PRECOMPILED)

    def ensure_cache_path(self) -> None:
        """There is nothing to be done about it."""


class _CheckedFiles(caching.IndexDataCacheFile):
    """Damaged files, as a power cut leaves them, count as missing. Damaged machine code would crash the process."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # a damaged pickle can raise anything
            return {}

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        data, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        return pickle.loads(data) if hashlib.sha256(data).digest() == checksum else None

    def _save_data(self, name: str, compiled: Any) -> None:
        with self._open_for_write(self._data_path(name)) as file:
            file.write((data := self._dump(compiled)) + hashlib.sha256(data).digest())


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _PrecompiledLocator]  # noqa: RUF012

        def reduce(self, compiled: Any) -> Any:
            """Without the environments of Numba's own functions. No kernel reads them, and each costs an import."""
            return (*super().reduce(compiled)[:-1], ())

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name, stamp = self._impl.filename_base, _stamp(function)
        self._cache_file, self._precompiled = (
            _CheckedFiles(str(folder), name, stamp) for folder in (self._cache_path, PRECOMPILED)
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, which takes longer than a short decode."""
        key = self._index_key(signature, context.codegen())
        with suppress(OSError):
            if stored := self._cache_file.load(key) or (not config.BOUNDSCHECK and self._precompiled.load(key)):
                rtsys.initialize(context)
                return self._rebuilt(context, stored)
        return None

    def _rebuilt(self, context: Any, stored: Any) -> Any:
        """Its bitcode is parsed only if another kernel is to be linked with it. Numba would do so to list its names."""
        (name, kind, (code, bitcode)), function, *rest = stored
        context.codegen()._engine._defined_symbols |= {function.mangled_name, function.llvm_cpython_wrapper_name}
        empty = llvm.parse_assembly("").as_bitcode()
        compiled = self._impl.rebuild(context, ((name, kind, (code, empty)), function, *rest))
        compiled.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only makes the next start slow
            super().save_overload(signature, compiled)


def _stamp(function: Callable[..., Any]) -> bytes:
    """A kernel is stale once its module changes, or that of any function of ours that it reaches."""
    reached = [function]
    for one in reached:  # it grows
        for name in _names_in(getattr(one, "__code__", None)):
            value = one.__globals__.get(name)
            value = value.function if isinstance(value, Kernel) else value
            if callable(value) and getattr(value, "__module__", "").startswith("wfst_asr.") and value not in reached:
                reached.append(value)
    return hashlib.sha256(b"".join(map(_module_stamp, sorted({one.__module__ for one in reached})))).digest()


def _names_in(code: object) -> list[str]:
    if not isinstance(code, CodeType):
        return []
    return [*code.co_names, *(name for inner in code.co_consts for name in _names_in(inner))]


@cache
def _module_stamp(name: str) -> bytes:
    """Its text, and the values of its constants. Those are frozen into machine code, wherever they were defined."""
    module = sys.modules[name]
    constants = {key: value for key, value in vars(module).items() if key.isupper() and isinstance(value, _CONSTANT)}
    return hashlib.sha256(Path(str(module.__file__)).read_bytes() + repr(constants).encode()).digest()


class _FirstRunNotice(event.Listener):
    """Compiling takes long enough to look like a hang, so someone at a terminal is told of it."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("wfst_asr") and os.isatty(2):
            self.told = True
            logging.getLogger("wfst_asr").info("compiling kernels; this happens once, or ahead with 'wfst-asr warm-up'")

    def on_end(self, ended: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _FirstRunNotice())
