"""The array type, and helpers for rows of varying length."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def offsets(counts: Array) -> Array:
    """Where each row starts when rows of these lengths lie end to end, and where the last ends."""
    first = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=first[1:])
    return first


def ranges(starts: Array, counts: Array) -> Array:
    """`arange(start, start + count)` for each pair, end to end."""
    first = offsets(counts)
    spread: Array = np.repeat(starts - first[:-1], counts) + np.arange(first[-1])
    return spread
