"""Telling hiss, hum and digital silence from anything that might be speech, by the power in a few wide bands."""

from __future__ import annotations

from functools import cache

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features.spectrum import frames_of, power_spectra

CHUNK_SECONDS = 0.16
_BAND_EDGES_HERTZ = np.array([100, 500, 1_000, 1_700, 2_500, 3_500])
_MOST_RISE, _FADE = 3.0, 6.0
_MOST_FAINT_RISE, _FAINT = 30.0, 1e-3
_MARGIN_CHUNKS = 3


def is_steady(samples: Array, rate: int) -> bool:
    """Whether no band ever rises above its usual level. A tone may drown one band, but speech shows in the rest."""
    bands, smoothing = band_levels(short_spectra(samples, rate)), 10
    if len(bands) < smoothing:
        return True
    if (
        len(samples) < rate
        and (totals := np.convolve(bands.sum(axis=1), np.ones(4), "valid")).max() > _FADE * totals.min()
    ):
        return False  # a word that is cut out closely has no background, and shows only by fading at its edges
    levels = np.lib.stride_tricks.sliding_window_view(bands, min(smoothing, len(bands) // 4), axis=0).sum(axis=2)
    return bool((levels.max(axis=0) <= _MOST_RISE * np.percentile(levels, 20, axis=0) + 1e-10 * levels.max()).all())


def short_spectra(samples: Array, rate: int) -> Array:
    """The power in bins of 50 Hz, of frames of 20 ms that overlap by half."""
    return _spectra(frames_of(samples, rate // 50, rate // 100))


def band_levels(spectra: Array) -> Array:
    return np.add.reduceat(spectra, np.minimum(_BAND_EDGES_HERTZ // 50, spectra.shape[1] - 1), 1, np.float64)


def _chunk_levels(samples: Array, rate: int) -> Array:
    """[whole chunks, bands]."""
    window, count = rate // 50, round(CHUNK_SECONDS * 50)
    frames = samples[: len(samples) // (window * count) * window * count].reshape(-1, window)
    return np.asarray(band_levels(_spectra(frames)).reshape(-1, count, len(_BAND_EDGES_HERTZ)).sum(axis=1))


def rises(levels: Array, floor: Array, peak: float) -> Array:
    """Whether each chunk stands out from the `floor` of each band. A rustle far below the loudest sound does not."""
    limit = np.clip(_FAINT * peak, _MOST_RISE * floor, _MOST_FAINT_RISE * floor)
    return np.asarray((levels > limit + 1e-10 * peak).any(axis=-1))


def sounding_span(samples: Array, rate: int) -> tuple[int, int]:
    """The samples from shortly before the first sound to shortly after the last. The rest need not be scored."""
    levels, size = _chunk_levels(samples, rate), rate // 50 * round(CHUNK_SECONDS * 50)
    if not len(levels) or not len(
        loud := np.flatnonzero(rises(levels, np.percentile(levels, 10, axis=0), levels.max()))
    ):
        return 0, len(samples) * bool(samples.any())
    return max(int(loud[0]) - _MARGIN_CHUNKS, 0) * size, min((int(loud[-1]) + 1 + _MARGIN_CHUNKS) * size, len(samples))


def _spectra(frames: Array) -> Array:
    window = frames.shape[1]
    return power_spectra((frames - np.add.reduce(frames, axis=1, keepdims=True) / window) * _taper(window), window)


@cache
def _taper(window: int) -> Array:
    return np.hanning(window).astype(np.float32)
