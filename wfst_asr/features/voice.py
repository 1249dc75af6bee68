"""A voice detector: a recurrent network a hundredth the size of `en-us`. tools/build_voice_detector.py trains it."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import inner, vector_kernel

WEIGHTS = Path(__file__).parents[1] / "models" / "voice-detector.npz"
BANDS, FRAMES_A_STEP = 64, 4
HANGOVER_SECONDS = 0.24
_FIRST_BINS = np.r_[1:41, 41:162:5]
"""Of each band: 50 Hz wide up to 2 kHz, where harmonics show, and then 250 Hz up to 8 kHz."""
_USUAL_DECAY, _PEAK_DECAY, _DEEPEST, _MOST_RISE = map(np.float32, (0.99, 0.995, 1e-8, 12))


class Weights(NamedTuple):
    """Each is [inputs + 1, outputs], with its bias last. `gates` and `recurrent` are a GRU's, in torch's order."""

    of_two_frames: Array
    of_step: Array
    gates: Array
    recurrent: Array
    output: Array


class VoiceDetector:
    """For one stream."""

    def __init__(self) -> None:
        self._weights, self._usual = _weights(), np.zeros(BANDS + 1, np.float32)
        self._state = np.zeros(len(self._weights.output) - 1, np.float32)

    def __call__(self, spectra: Array) -> float:
        """The chance that someone has spoken within the hangover. `spectra` are whole steps, from `short_spectra`."""
        return _run(voice_features(spectra, self._usual), self._weights, self._state)


@cache
def _weights() -> Weights:
    with np.load(WEIGHTS) as stored:
        return Weights(*(np.ascontiguousarray(stored[name], np.float32) for name in Weights._fields))


def voice_features(spectra: Array, usual: Array) -> Array:
    """For each two frames, the bands' log powers less their frame's mean, and less their own recent mean.

    `usual` carries those recent means and, last, the recent peak. It starts as zeros.
    """
    return _centred(np.log(_band_powers(spectra, usual)), usual).reshape(-1, 4 * BANDS)


@vector_kernel
def _band_powers(spectra: Array, usual: Array) -> Array:
    """Over a floor far below the recent peak. At a low sample rate, the highest bands have only that."""
    powers = np.zeros((len(spectra), BANDS), np.float32)
    for frame in range(len(spectra)):
        peak = max(_PEAK_DECAY * usual[BANDS], np.float32(1e-20))
        for band in range(BANDS):
            for at in range(_FIRST_BINS[band], min(_FIRST_BINS[band + 1], spectra.shape[1])):
                powers[frame, band] += spectra[frame, at]
            peak = max(peak, powers[frame, band])
        for band in range(BANDS):
            powers[frame, band] += _DEEPEST * peak
        usual[BANDS] = peak
    return powers


@vector_kernel
def _centred(levels: Array, usual: Array) -> Array:
    features = np.empty((len(levels), 2, BANDS), np.float32)
    for frame in range(len(levels)):
        mean, is_first = levels[frame].mean(), usual[0] == 0
        for band in range(BANDS):
            rise = min(max(levels[frame, band] - usual[band], -_MOST_RISE), _MOST_RISE) * np.float32(not is_first)
            usual[band] = levels[frame, band] - _USUAL_DECAY * rise
            features[frame, 0, band], features[frame, 1, band] = (levels[frame, band] - mean) / 3, rise / 3
    return features


@vector_kernel
def _run(features: Array, weights: Weights, state: Array) -> float:
    width, zero = len(state), np.float32(0)
    steps = np.maximum(_affine(features, weights.of_two_frames), zero).reshape(-1, 2 * width)
    for new in _affine(np.maximum(_affine(steps, weights.of_step), zero), weights.gates):
        old = _affine(state.reshape(1, -1), weights.recurrent)[0]
        for at in range(width):
            reset, kept = _sigmoid(new[at] + old[at]), _sigmoid(new[width + at] + old[width + at])
            proposed = 2 * _sigmoid(2 * (new[2 * width + at] + reset * old[2 * width + at])) - 1
            state[at] = kept * state[at] + (1 - kept) * proposed
    return float(_sigmoid(_affine(state.reshape(1, -1), weights.output)[0, 0]))


@vector_kernel
def _affine(rows: Array, matrix: Array) -> Array:
    """Numba's own product needs SciPy's BLAS, which is slow to import."""
    products = np.empty((len(rows), matrix.shape[1]), np.float32)
    for row in range(len(rows)):
        for output in range(matrix.shape[1]):
            products[row, output] = matrix[rows.shape[1], output]
        for at in range(0, rows.shape[1], 4):  # four at once, so that a product is loaded and stored less often
            a, b, c, d = rows[row, at], rows[row, at + 1], rows[row, at + 2], rows[row, at + 3]
            for output in range(matrix.shape[1]):
                products[row, output] += (
                    a * matrix[at, output]
                    + b * matrix[at + 1, output]
                    + c * matrix[at + 2, output]
                    + d * matrix[at + 3, output]
                )
    return products


@inner
def _sigmoid(value: float) -> float:
    return 1 / (1 + np.exp(np.float32(min(-value, 80))))
