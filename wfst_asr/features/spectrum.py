"""Framing and mel filter banks."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from wfst_asr.arrays import Array

MelScale = Literal["htk", "slaney"]
STORED_FILTERS = Path(__file__).parents[1] / "models" / "mel-filters.npz"


def frames_of(samples: Array, length: int, hop: int) -> Array:
    """Every whole frame, as a view of shape [frames, length]."""
    if len(samples) < length:
        return np.zeros((0, length), samples.dtype)
    samples, size = np.ascontiguousarray(samples), samples.itemsize  # sliding_window_view takes ten times as long
    return np.ndarray(((len(samples) - length) // hop + 1, length), samples.dtype, samples, 0, (hop * size, size))


def power_spectra(frames: Array, fft_size: int) -> Array:
    """SciPy's transform is slow to import, and NumPy's keeps to single precision only when it scales."""
    spectrum = np.fft.rfft(frames, fft_size, norm="forward")
    return (spectrum.real**2 + spectrum.imag**2) * fft_size**2


def band_powers(frames: Array, window: Array, filters: Array, fft_size: int) -> Array:
    """The power in each band of `filters[bins, bands]`, frame by frame."""
    bands = np.empty((len(frames), filters.shape[1]), np.float32)
    for start in range(0, len(frames), 256):  # small enough to stay in the cache
        bands[start : start + 256] = power_spectra(frames[start : start + 256] * window, fft_size) @ filters
    return bands


class MelBank(NamedTuple):
    """Unit-area triangles, evenly spaced in mels."""

    rate: int
    fft_size: int
    bands: int
    low: float
    high: float
    scale: MelScale
    round_edges: bool = False
    """To the nearest bin, as Sphinx does."""

    @property
    def name(self) -> str:
        return "-".join(map(str, self))

    def designed(self) -> Array:
        """[bins, bands]."""
        import librosa

        span: dict[str, Any] = {"fmin": self.low, "fmax": self.high, "htk": self.scale == "htk"}
        if not self.round_edges:
            return np.ascontiguousarray(
                librosa.filters.mel(sr=self.rate, n_fft=self.fft_size, n_mels=self.bands, **span).T
            )
        hertz, step = librosa.fft_frequencies(sr=self.rate, n_fft=self.fft_size), self.rate / self.fft_size
        edges = np.floor(librosa.mel_frequencies(self.bands + 2, **span) / step + 0.5) * step
        corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
        return np.stack([np.interp(hertz, one, [0, 2 / (one[2] - one[0]), 0]) for one in corners], 1, dtype=np.float32)


@cache
def mel_filters(bank: MelBank) -> Array:
    """librosa takes seconds to import, so the banks that our models use come with the package."""
    with np.load(STORED_FILTERS) as stored:
        return stored[bank.name] if bank.name in stored else bank.designed()
