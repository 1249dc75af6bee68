"""Noise suppression by the asymmetric filtering of Kim and Stern's PNCC, with Sphinx's constants."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import inner, kernel

_SMOOTHING = 0.7
_RISING, _FALLING = 0.995, 0.5
_MASK_DECAY, _MASKED = 0.85, 0.2
_MAX_GAIN = 20.0
_NEIGHBOURS = 4


def suppress_noise(bands: Array) -> Array:
    """Turn down the steady and the masked parts of `bands[frames, bands]`, powers on the 16-bit scale."""
    if not len(bands):
        return bands
    number = np.arange(bands.shape[1])
    near = np.abs(number[:, None] - number) <= _NEIGHBOURS
    return np.asarray(bands * (_gains(bands) @ (near / near.sum(axis=0))), np.float32)


@inner
def _lower_envelope(envelope: float, value: float) -> float:
    keep = _RISING if value >= envelope else _FALLING
    return keep * envelope + (1 - keep) * value


@kernel
def _gains(bands: Array) -> Array:
    gains = np.empty(bands.shape)
    for band in range(bands.shape[1]):
        power = float(bands[0, band])
        noise = floor = power / _MAX_GAIN
        peak = 0.0
        for frame in range(len(bands)):
            power = _SMOOTHING * power + (1 - _SMOOTHING) * bands[frame, band]
            noise = _lower_envelope(noise, power)
            signal = max(power - noise, 1.0)
            floor = _lower_envelope(floor, signal)
            peak *= _MASK_DECAY
            heard = max(peak * _MASKED if signal < _MASK_DECAY * peak else signal, floor)
            peak = max(peak, signal)
            gains[frame, band] = max(heard / power, 1 / _MAX_GAIN) if heard < _MAX_GAIN * power else _MAX_GAIN
    return gains
