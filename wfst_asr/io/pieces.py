"""Cutting a long recording at its pauses, so that memory does not grow with its length."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from wfst_asr.arrays import Array

LONGEST_SECONDS = 36
_PAUSE_FRAMES = 15


def pieces(blocks: Iterable[Array], rate: int, seconds: int = LONGEST_SECONDS) -> Iterator[tuple[Array, bool]]:
    """Yield stretches of at most `seconds`, each with whether it is the last. Cuts fall on 20 ms steps."""
    longest, hop = seconds * rate, rate // 50
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            loudness = np.convolve(_energies(held[longest // 2 : longest], hop), np.ones(_PAUSE_FRAMES), "valid")
            cut = longest // 2 + (int(loudness.argmin()) + _PAUSE_FRAMES // 2) * hop
            yield held[:cut], False
            held = held[cut:]
    yield held, True


def _energies(samples: Array, hop: int) -> Array:
    return np.asarray(samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1))
