"""Cepstra from linear prediction."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array


def lpc_cepstra(frames: Array, order: int, count: int) -> Array:
    """The first `count` cepstra of the all-pole fit to each windowed frame; c0 is the log residual energy."""
    import librosa

    # Between zeros, Burg's method is the autocorrelation method. One faint sample keeps it stable on digital silence.
    frames = np.pad(frames.astype(np.float64), ((0, 0), (order, order)))
    frames[:, order] += 1e-2
    predictor, error = np.zeros((len(frames), max(order + 1, count))), np.einsum("ft,ft->f", frames, frames)
    if len(frames):
        predictor[:, 1 : order + 1] = -librosa.lpc(frames, order=order)[:, 1:]
    for lag in range(1, order + 1):
        error -= predictor[:, lag] * np.einsum("ft,ft->f", frames[:, lag:], frames[:, :-lag])
    cepstra = np.zeros((len(frames), count))
    for n in range(1, count):
        earlier = np.arange(1, n) / n * cepstra[:, 1:n] * predictor[:, n - 1 : 0 : -1]
        cepstra[:, n] = predictor[:, n] + earlier.sum(axis=1)
    cepstra[:, 0] = np.log(np.maximum(error, 1e-4))
    return cepstra.astype(np.float32)
