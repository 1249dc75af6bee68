"""Whether a stream has any voice above its background. It costs far less than asking the model."""

from __future__ import annotations

from collections import deque
from itertools import islice

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features.steadiness import band_levels, rises, short_spectra
from wfst_asr.features.voice import VoiceDetector

LEAD_IN_CHUNKS = 3
_MEMORY_CHUNKS, _LOOK_BACK_CHUNKS = 32, 12
_CLEAR, _NEAR_PEAK = 300.0, 0.05
_FAINT_VOICE, _VOICE, _SURE_VOICE = 0.15, 0.65, 0.8
"""Chances from the detector. The first is enough just after the second has been reached."""


class Gate:
    def __init__(self, rate: int) -> None:
        self.quiet_chunks = 0
        """Since the last sound that may be voice."""
        self._rate, self._levels, self._overlap = rate, np.zeros((0, 0)), np.zeros(rate // 50 - rate // 100, np.float32)
        self._detector, self._chances = VoiceDetector(), deque([0.0], _LOOK_BACK_CHUNKS)
        self.is_clear = False
        """Whether sound has lately stood so far above the background that its end will be plain."""
        self.is_mid_speech = False
        """Whether the speech cannot have paused."""

    def hear(self, chunk: Array) -> None:
        """The background is the quietest of the last five seconds. The first chunk has none, and counts as sound."""
        spectra = short_spectra(np.concatenate([self._overlap, chunk]), self._rate)
        self._overlap, chance, known = chunk[-len(self._overlap) :], self._detector(spectra), self._levels
        levels = band_levels(spectra).sum(axis=0, keepdims=True)
        self._levels = np.concatenate([known[1 - _MEMORY_CHUNKS :], levels]) if len(known) else levels
        *_, total = totals = self._levels.sum(axis=1).tolist()
        self.is_clear = max(totals) > _CLEAR * min(totals)
        self.is_mid_speech = total > _NEAR_PEAK * max(totals) if self.is_clear else chance > _SURE_VOICE
        follows_voice = max(islice(reversed(self._chances), LEAD_IN_CHUNKS)) > _VOICE
        # A sound that is clear of the background passes in any case: it may be a voice unlike those in training.
        may_be_voice = chance > (_FAINT_VOICE if follows_voice else _VOICE) or total > _CLEAR * min(totals)
        is_sound = not len(known) or (may_be_voice and rises(levels[0], known.min(axis=0), known.max()))
        self.quiet_chunks = 0 if is_sound else self.quiet_chunks + 1
        self._chances.append(chance)

    @property
    def is_surely_voice(self) -> bool:
        return self._chances[-1] > _SURE_VOICE

    @property
    def is_voiceless(self) -> bool:
        return self._chances[-1] <= _FAINT_VOICE

    @property
    def lead_in(self) -> int:
        """How many chunks to keep for speech that may follow. A faint voice may be its first word, or a negation."""
        ages = (len(self._chances) - at for at, chance in enumerate(self._chances) if chance > _FAINT_VOICE)
        return LEAD_IN_CHUNKS + next(ages, 0)
