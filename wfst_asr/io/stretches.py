"""Cutting a long recording at its pauses, so that memory does not grow with its length."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.io.memory import release_free_memory

LONGEST_SECONDS = 36
_PAUSE_FRAMES = 15


def stretches(blocks: Iterable[Array], rate: int, seconds: int = LONGEST_SECONDS) -> Iterator[tuple[float, Array]]:
    """Yield one or more stretches of at most `seconds`, each after the time it starts at. Cuts fall on 20 ms steps."""
    longest, hop = seconds * rate, rate // 50
    held, start = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            loudness = np.convolve(_energies(held[longest // 2 : longest], hop), np.ones(_PAUSE_FRAMES), "valid")
            cut = longest // 2 + (int(loudness.argmin()) + _PAUSE_FRAMES // 2) * hop
            yield start / rate, held[:cut]
            held, start = held[cut:], start + cut
            release_free_memory()
    yield start / rate, held


def _energies(samples: Array, hop: int) -> Array:
    return np.asarray(samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1))
