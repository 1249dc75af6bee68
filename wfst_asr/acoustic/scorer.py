"""The seam between acoustic models and the search."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from wfst_asr.kernels import Array


class Scorer(Protocol):
    """Anything with these three members can drive the decoder."""

    @property
    def rate(self) -> int:
        """The sample rate that it hears at."""

    @property
    def frame_rate(self) -> int:
        """Frames a second."""

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        """Blocks of float32 log scores, [frames, len(units)], for one utterance from `first_frame` on."""
