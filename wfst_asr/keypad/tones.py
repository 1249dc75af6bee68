"""Finding DTMF in audio, within the limits of ITU-T Q.24."""

from __future__ import annotations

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
_FAINTEST, _TWISTS = -46.0, (-10.5, 6.5)
"""In decibels: each tone's peak, of full scale; and the column's tone over the row's."""
_PURITY = 0.86
"""The two tones' share of all the energy. Speech seldom comes near it, and does not stay."""
_PRESSED_STEPS, _RELEASED_STEPS = 6, 8
"""So a key of 40 ms counts and one of 23 does not; a pause of 40 ms parts two keys, and a break of 10 does not."""


class Press(NamedTuple):
    key: str
    seconds: float


class Tones:
    """What it finds does not depend on how the audio is cut."""

    def __init__(self, rate: int, start: float = 0.0) -> None:
        """`start` is the second at which its audio begins."""
        self._start = start
        self._rate, self._step, self._waiting = rate, round(_STEP_SECONDS * rate), np.zeros(0, np.float32)
        self._steps, self._heard, self._heard_since, self._last_held = 0, -1, 0, 0
        self._held: int | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None

    def __call__(self, samples: Array) -> list[Press]:
        samples, presses = np.concatenate([self._waiting, samples]), list[Press]()
        size = round(_WINDOW_SECONDS * self._rate)
        keys = _keys(sliding_window_view(samples, size)[:: self._step], self._rate) if len(samples) >= size else []
        for step, key in enumerate(keys, self._steps):
            if key != self._heard:
                self._heard, self._heard_since = key, step
            if key == self._held:
                self._last_held = step
            elif key >= 0 and step - self._heard_since + 1 >= _PRESSED_STEPS:
                self._held, self._last_held = key, step
                presses.append(Press(KEYS[key], self._start + (self._heard_since * self._step + size / 2) / self._rate))
            elif step - self._last_held >= _RELEASED_STEPS:
                self._held = None
        self._steps, self._waiting = self._steps + len(keys), samples[len(keys) * self._step :].copy()
        return presses


def _keys(frames: Array, rate: int) -> list[int]:
    """The key that sounds in each frame, or -1."""
    window, waves = _filters(rate)
    frames = frames - frames.mean(axis=1, keepdims=True)
    powers = np.square(frames @ waves).reshape(len(frames), 2, 2, -1).sum(axis=1)
    (row, column), offsets = np.divmod(powers.argmax(axis=2).T, len(_OFFSETS))
    low, high = 10 * np.log10(2 * powers.max(axis=2).T + 1e-12)
    is_key = (powers.max(axis=2).sum(axis=1) > _PURITY * (np.square(frames) @ window)) & (
        np.minimum(low, high) > _FAINTEST
    )
    is_key &= (
        (abs(_OFFSETS[offsets]) < _MOST_OFFSET).all(axis=0) & (_TWISTS[0] < high - low) & (high - low < _TWISTS[1])
    )
    keys: list[int] = np.where(is_key, 4 * row + column, -1).tolist()
    return keys


@cache
def _filters(rate: int) -> tuple[Array, Array]:
    """A window, and under it a cosine and a sine near each frequency, scaled so that their squares give its power."""
    window = np.hanning(round(_WINDOW_SECONDS * rate) + 2)[1:-1]
    window /= window.sum()
    angles = 2 * np.pi / rate * np.outer(np.arange(len(window)), np.outer(HERTZ, 1 + _OFFSETS))
    waves = np.sqrt(2) * window[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    return window.astype(np.float32), waves.astype(np.float32)
