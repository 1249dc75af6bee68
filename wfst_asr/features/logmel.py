"""The front end of the neural models: Whisper's log-mel bands, independent of the volume."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features.spectrum import MelBank, band_powers, frames_of, mel_filters

RATE = 16_000
HOP = 160
WINDOW = 400
BANDS = 80
BANK = MelBank(RATE, WINDOW, BANDS, 0.0, RATE / 2, "slaney")
_TAPER = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
_DECADES = 8.0


def log_mel(samples: Array) -> Array:
    """log10 powers of shape [frames, 80]. Frame t covers the 25 ms from t × 10 ms, as for cepstra."""
    return np.asarray(np.log10(band_powers(frames_of(samples, WINDOW, HOP), _TAPER, mel_filters(BANK), WINDOW) + 1e-20))


def relative_to(bands: Array, peak: Array | float) -> Array:
    """Put the loudest band heard so far where it lies in Whisper's training data, and keep 80 dB below it."""
    return np.asarray((np.maximum(bands - np.maximum(peak, -11.0), -_DECADES) + 5) / 4, np.float32)
