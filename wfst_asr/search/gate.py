"""Whether a stream has any sound above its background. It costs far less than asking the model."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features.steadiness import chunk_levels, rises

_MEMORY_CHUNKS = 32
_CLEAR, _NEAR_PEAK = 300.0, 0.05


class Gate:
    def __init__(self, rate: int) -> None:
        self.quiet_chunks = 0
        """Since the last sound."""
        self._rate, self._levels = rate, np.zeros((0, 0))

    def hear(self, chunk: Array) -> None:
        """The background is the quietest of the last five seconds. The first chunk has none, and counts as sound."""
        levels, known = chunk_levels(chunk, self._rate), self._levels
        has_risen = not len(known) or rises(levels[0], known.min(axis=0), known.max())
        self._levels = np.concatenate([known[1 - _MEMORY_CHUNKS :], levels]) if len(known) else levels
        self.quiet_chunks = 0 if has_risen else self.quiet_chunks + 1

    @property
    def is_clear(self) -> bool:
        """Whether sound has lately stood so far above the background that its end will be plain."""
        totals = self._levels.sum(axis=1)
        return bool(len(totals) and totals.max() > _CLEAR * totals.min())

    @property
    def is_loud(self) -> bool:
        """Whether the last chunk is so near the peak, and that so clear, that the speech cannot have paused."""
        totals = self._levels.sum(axis=1)
        return self.is_clear and bool(totals[-1] > _NEAR_PEAK * totals.max())
