"""Hash-consing for kernels: states with the same future get the same 64-bit key."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import inner


@inner
def mix(key: np.uint64, value: int) -> np.uint64:
    """Fold one more value into a key, with the SplitMix64 finaliser."""
    key = (key + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(value)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inner
def slot_for(table: Array, keys: Array, key: np.uint64) -> int:
    """The slot that holds the index of `key` in `keys`, or else an empty one. Index 0 means empty."""
    slot = np.int64(key >> np.uint64(1)) & (len(table) - 1)
    while table[slot] and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot  # type: ignore[return-value]
