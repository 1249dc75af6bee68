"""Cepstra from linear prediction."""

from __future__ import annotations

import numpy as np
import scipy.fft

from wfst_asr.kernels import Array


def lpc_cepstra(frames: Array, order: int, count: int) -> Array:
    """The first `count` cepstra of the all-pole fit to each windowed frame; c0 is the log residual energy."""
    size = 2 * frames.shape[1]
    correlation = scipy.fft.irfft(np.abs(scipy.fft.rfft(frames.astype(np.float64), size)) ** 2, size)[:, : order + 1]
    error = correlation[:, 0] * (1 + 1e-9) + 1e-4  # keeps the recursion stable on digital silence
    predictor = np.zeros((len(frames), max(order + 1, count)))
    for i in range(1, order + 1):  # Levinson and Durbin, on all frames at once
        reflection = (correlation[:, i] - (predictor[:, 1:i] * correlation[:, i - 1 : 0 : -1]).sum(axis=1)) / error
        predictor[:, 1:i] -= reflection[:, None] * predictor[:, i - 1 : 0 : -1]
        predictor[:, i] = reflection
        error *= 1 - reflection**2
    cepstra = np.zeros((len(frames), count))
    for n in range(1, count):
        cepstra[:, n] = predictor[:, n] + (np.arange(1, n) / n * cepstra[:, 1:n] * predictor[:, n - 1 : 0 : -1]).sum(
            axis=1
        )
    cepstra[:, 0] = np.log(error)
    return cepstra.astype(np.float32)
