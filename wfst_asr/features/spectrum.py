"""Framing and mel filter banks."""

from __future__ import annotations

from functools import cache
from typing import Literal

import numpy as np
import scipy.fft

from wfst_asr.kernels import Array

MelScale = Literal["htk", "slaney"]


def frames_of(samples: Array, length: int, hop: int) -> Array:
    """Every whole frame, as a view of shape [frames, length]."""
    if len(samples) < length:
        return np.zeros((0, length), samples.dtype)
    return np.lib.stride_tricks.sliding_window_view(samples, length)[::hop]


def band_powers(frames: Array, window: Array, filters: Array, fft_size: int) -> Array:
    """The power in each band of `filters[bins, bands]`, frame by frame."""
    bands = np.empty((len(frames), filters.shape[1]), np.float32)
    for start in range(0, len(frames), 256):  # small enough to stay in the cache
        spectrum = scipy.fft.rfft(frames[start : start + 256] * window, fft_size)
        bands[start : start + 256] = (spectrum.real**2 + spectrum.imag**2) @ filters
    return bands


@cache
def mel_filters(
    rate: int, fft_size: int, bands: int, low: float, high: float, scale: MelScale, round_edges: bool
) -> Array:
    """Unit-area triangles, evenly spaced in mels, of shape [bins, bands]."""
    lowest, highest = _to_mel(np.array([low, high]), scale)
    edges = _to_hertz(np.linspace(lowest, highest, bands + 2), scale)
    if round_edges:
        edges = np.floor(edges * fft_size / rate + 0.5) * rate / fft_size
    hertz = np.arange(fft_size // 2 + 1)[:, None] * rate / fft_size
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - left) / (centre - left), (right - hertz) / (right - centre)).clip(0)
    return np.asarray(triangles * 2 / (right - left), np.float32)


# Slaney's scale is linear up to 1 kHz, which is 15 mels, and then gains 27 mels for a factor of 6.4.
_SLANEY_STEP = np.log(6.4) / 27


def _to_mel(hertz: Array, scale: MelScale) -> Array:
    if scale == "htk":
        return np.asarray(2595 * np.log10(1 + hertz / 700))
    return np.where(hertz < 1000, hertz * 0.015, 15 + np.log(np.maximum(hertz, 1) / 1000) / _SLANEY_STEP)


def _to_hertz(mels: Array, scale: MelScale) -> Array:
    if scale == "htk":
        return np.asarray(700 * (10 ** (mels / 2595) - 1))
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * _SLANEY_STEP))
