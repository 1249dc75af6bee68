"""Kaldi's log mel bands, with the settings that sherpa-onnx uses for each family of models."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array


class Family(NamedTuple):
    window: str
    remove_dc: bool
    low: float
    high: float
    """From the Nyquist frequency."""
    slaney: bool


ICEFALL = Family("povey", True, 20, -400, False)
NEMO = Family("hann", False, 0, 0, True)


def fbank(samples: Array, rate: int, bands: int, family: Family, *, normalised: bool = False) -> Array:
    """[frames, bands], from samples within ±1. `normalised` is NeMo's "per_feature", with its own floor."""
    import kaldi_native_fbank

    options = kaldi_native_fbank.FbankOptions()
    frames, mel = options.frame_opts, options.mel_opts
    frames.samp_freq, frames.dither, frames.snip_edges, mel.num_bins = rate, 0, False, bands
    frames.window_type, frames.remove_dc_offset, mel.low_freq, mel.high_freq, mel.is_librosa = family
    options.use_log_fbank = not normalised
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(rate, samples.tolist())
    computer.input_finished()
    features = np.array([computer.get_frame(frame) for frame in range(computer.num_frames_ready)], np.float32)
    if not normalised:
        return features
    logs = np.log(features + 2**-24)
    return np.asarray((logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5))
