"""Giving memory back to the system."""

from __future__ import annotations

import ctypes
import sys

_MALLOC_TRIM = getattr(sys.platform == "linux" and ctypes.CDLL(None), "malloc_trim", lambda _spare: 0)


def release_free_memory() -> None:
    """glibc would keep what the largest job needed, so memory would creep up with each larger one."""
    _MALLOC_TRIM(ctypes.c_size_t(0))
