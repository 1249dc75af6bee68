"""Telling hiss, hum and digital silence from anything that might be speech."""

from __future__ import annotations

import numpy as np
import scipy.fft

from wfst_asr.arrays import Array
from wfst_asr.features.spectrum import frames_of

_BAND_EDGES_HERTZ = np.array([100, 500, 1_000, 1_700, 2_500, 3_500])
_MOST_RISE = 3.0


def is_steady(samples: Array, rate: int) -> bool:
    """Whether no band ever rises above its usual level. A tone may drown one band, but speech shows in the rest."""
    window, smoothing = rate // 50, 10
    frames = frames_of(samples, window, window // 2)
    if len(frames) < smoothing:
        return True
    spectrum = scipy.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(window).astype(np.float32))
    bands = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, _BAND_EDGES_HERTZ // 50, axis=1, dtype=np.float64)
    smoothing = min(smoothing, len(frames) // 4)
    levels = np.lib.stride_tricks.sliding_window_view(bands, smoothing, axis=0).sum(axis=2)
    return bool((levels.max(axis=0) <= _MOST_RISE * np.percentile(levels, 20, axis=0) + 1e-10 * levels.max()).all())
