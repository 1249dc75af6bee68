"""The decorators of Numba kernels. Numba is slow to import, so that waits until a kernel is called."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""For arguments inside kernels: the callee is compiled again for each width of integer that it is given."""

HELPERS: list[Callable[..., Any]] = []
"""Those that Numba has yet to be told of."""


class Kernel:
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.function, self._options = function, options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        from wfst_asr.kernels.compiling import dispatcher_of

        return dispatcher_of(self.function, self._options)

    @property
    def _numba_type_(self) -> Any:
        """How Numba sees it inside another kernel."""
        return self.dispatcher._numba_type_


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL."""
    return cast(Function, Kernel(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so can do without reference counts on its arrays."""
    return cast(Function, Kernel(function, _nrt=False))


def vector_kernel(function: Function) -> Function:
    """A kernel over finite numbers, whose sums may be reordered so that they vectorise."""
    return cast(Function, Kernel(function, fastmath=True))


def inner(function: Function) -> Function:
    """A helper that only kernels call and that allocates nothing. It needs no wrapper, so it compiles faster."""
    HELPERS.append(function)
    return function


def for_steps(compiled: Function, steps: int) -> Function:
    """The kernel or, for a job of so few steps that importing Numba would be most of it, its Python source."""
    own = cast(Kernel, compiled)
    return cast(Function, own.function) if steps < 20_000 and "dispatcher" not in vars(own) else compiled
