"""Finding DTMF in audio, within the limits of ITU-T Q.24."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wfst_asr.arrays import Array

KEYS = "123A456B789C*0#D"
HERTZ = (697, 770, 852, 941), (1209, 1336, 1477, 1633)
"""Of each row, and of each column."""

_WINDOW_SECONDS, _STEP_SECONDS = 0.02, 0.005
_OFFSETS, _MOST_OFFSET = np.arange(-8, 9) / 200, 0.026
"""A tone 1.5% off its frequency must count, and one 3.5% off must not."""
_FAINTEST, _TWISTS = -46.0, (-10.5, 8.0)
"""In decibels: each tone's peak, of full scale; and the column's tone over the row's."""
_PURITY, _FULL_PURITY = 0.86, 0.955
"""The two tones' share of all the energy. Speech seldom comes near the first, and does not stay. A step that has the
second counts twice, since a break may leave little of a key."""
_SHORTEST_STEPS, _PRESSED_COUNT, _RELEASED_STEPS = 4, 6, 7
"""So a key of 40 ms counts and one of 23 does not; a pause of 40 ms parts two keys; and a break of 10 ms neither
doubles a key nor loses it."""
_ECHO, _PAUSE = 6.0, 14.0
"""In decibels below a key's own peak. Past the first, its tones may be only an echo. A gap is a pause between two keys
only if it falls past the second, and otherwise a dip in one."""


class Press(NamedTuple):
    key: str
    seconds: float


@dataclass
class _Burst:
    """One key's tones, with any short breaks. It was heard from step `first`, and at full level up to `last`."""

    key: int
    first: int
    last: int
    last_echo: int
    peak: float
    trough: float = np.inf
    """The lowest level since `last`."""
    count: int = 0
    is_pressed: bool = False

    def is_over(self, step: int) -> bool:
        return step - self.last > _RELEASED_STEPS and self.trough < self.peak - _PAUSE


class Tones:
    """What it finds does not depend on how the audio is cut."""

    def __init__(self, rate: int, start: float = 0.0) -> None:
        """`start` is the second at which its audio begins."""
        self._start = start
        self._rate, self._step, self._waiting = rate, round(_STEP_SECONDS * rate), np.zeros(0, np.float32)
        self._steps = 0
        self._burst: _Burst | None = None

    @property
    def is_held(self) -> bool:
        return bool(self._burst and self._burst.is_pressed)

    def __call__(self, samples: Array) -> list[Press]:
        samples, presses = np.concatenate([self._waiting, samples]), list[Press]()
        size = round(_WINDOW_SECONDS * self._rate)
        heard = _keys(sliding_window_view(samples, size)[:: self._step], self._rate) if len(samples) >= size else []
        for step, (key, level, is_pure) in enumerate(heard, self._steps):
            if burst := self._follow(step, key, level, is_pure):
                presses.append(Press(KEYS[key], self._start + (burst.first * self._step + size / 2) / self._rate))
        self._steps, self._waiting = self._steps + len(heard), samples[len(heard) * self._step :].copy()
        return presses

    def _follow(self, step: int, key: int, level: float, is_pure: bool) -> _Burst | None:
        """Take one step. Returns the burst if it has just become a press."""
        if burst := self._burst:
            burst.trough = min(burst.trough, level)
        if key < 0:
            self._burst = burst if burst and step - burst.last_echo < _RELEASED_STEPS else None
            return None
        if burst and key == burst.key and level < burst.peak - _ECHO:
            burst.last_echo = step
            return None
        if not burst or key != burst.key or burst.is_over(step):
            burst = self._burst = _Burst(key, step, step, step, level)
        burst.last = burst.last_echo = step
        burst.count += 2 if is_pure else 1
        burst.peak, burst.trough = max(burst.peak, level), np.inf
        if burst.is_pressed or burst.count < _PRESSED_COUNT or step - burst.first + 1 < _SHORTEST_STEPS:
            return None
        burst.is_pressed = True
        return burst


def _keys(frames: Array, rate: int) -> list[tuple[int, float, bool]]:
    """For each frame: the key that sounds, or -1; the level of its tones, in decibels; and if they are fully pure."""
    window, waves = _filters(rate)
    frames = frames - frames.mean(axis=1, keepdims=True)
    powers = np.square(frames @ waves).reshape(len(frames), 2, 2, -1).sum(axis=1)
    (row, column), offsets = np.divmod(powers.argmax(axis=2).T, len(_OFFSETS))
    low, high = 10 * np.log10(2 * powers.max(axis=2).T + 1e-12)
    both, energy = powers.max(axis=2).sum(axis=1), np.square(frames) @ window
    is_key = (both > _PURITY * energy) & (np.minimum(low, high) > _FAINTEST)
    is_key &= (abs(_OFFSETS[offsets]) < _MOST_OFFSET).all(axis=0)
    is_key &= (_TWISTS[0] < high - low) & (high - low < _TWISTS[1])
    keys, levels = np.where(is_key, 4 * row + column, -1), 10 * np.log10(both + 1e-12)
    return list(zip(keys.tolist(), levels.tolist(), (both > _FULL_PURITY * energy).tolist(), strict=True))


@cache
def _filters(rate: int) -> tuple[Array, Array]:
    """A window, and under it a cosine and a sine near each frequency, scaled so that their squares give its power."""
    window = np.hanning(round(_WINDOW_SECONDS * rate) + 2)[1:-1]
    window /= window.sum()
    angles = 2 * np.pi / rate * np.outer(np.arange(len(window)), np.outer(HERTZ, 1 + _OFFSETS))
    waves = np.sqrt(2) * window[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    return window.astype(np.float32), waves.astype(np.float32)
