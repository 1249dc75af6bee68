"""The classical front end: MFCC or LPC cepstra, mean normalisation, and deltas or spliced frames."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.denoise import suppress_noise
from wfst_asr.features.lpc import lpc_cepstra
from wfst_asr.features.spectrum import MelBank, MelScale, band_powers, frames_of, mel_filters

_QUIETEST_PEAK = 0.03
_DITHER = 1 / 32768


@dataclass(frozen=True)
class FrontEnd:
    """How a model hears. The defaults are those of the CMU Sphinx English model."""

    kind: Literal["mfcc", "lpc"] = "mfcc"
    rate: int = 16_000
    window: int = 410
    preemphasis: float = 0.97
    bands: int = 25
    low: float = 130.0
    high: float = 6_800.0
    mel_scale: MelScale = "htk"
    round_edges: bool = True
    denoise: bool = True
    coefficients: int = 13
    lifter: int = 22
    silence_share: float | None = None
    """The most that quiet frames count for in the mean, so that long pauses do not shift the features."""
    mean_prior_frames: int = 0
    """How many frames' weight `mean_prior` has in the mean; a short word is a poor guide to its channel."""
    mean_prior: tuple[float, ...] = ()
    transform: Literal["dct", "htk", "legacy"] = "dct"
    """Sphinx's three scalings of the cosine transform."""
    remove_dc: bool = False
    fft_size: int = 0
    """By default, the least power of two that holds a window."""

    @property
    def bank(self) -> MelBank:
        fft_size = self.fft_size or 1 << (self.window - 1).bit_length()
        return MelBank(self.rate, fft_size, self.bands, self.low, self.high, self.mel_scale, self.round_edges)

    def cepstra(self, samples: Array, kept: Array | None = None) -> Array:
        """Cepstra of shape [frames, coefficients], from samples within ±1. `kept` picks some of the frames."""
        signal = samples.astype(np.float32) * 32768
        signal[1:] -= np.float32(self.preemphasis) * signal[:-1]
        frames = frames_of(signal, self.window, self.rate // FRAME_RATE)
        frames = frames if kept is None else frames[kept]
        frames = frames - frames.mean(axis=1, keepdims=True) if self.remove_dc else frames
        taper = np.hamming(self.window).astype(np.float32)
        if self.kind == "lpc":
            cepstra = lpc_cepstra(frames * taper, self.rate // 1000 + 4, self.coefficients)
        else:
            bands = band_powers(frames, taper, mel_filters(self.bank), self.bank.fft_size)
            bands = suppress_noise(bands) if self.denoise else bands
            cepstra = np.log(bands + 1e-4) @ self._cosines()
        if self.lifter:
            cepstra *= 1 + self.lifter / 2 * np.sin(np.pi * np.arange(self.coefficients) / self.lifter)
        return np.asarray(cepstra, np.float32)

    def _cosines(self) -> Array:
        """[bands, coefficients]."""
        cosines = np.cos(np.pi / self.bands * np.outer(np.arange(self.bands) + 0.5, np.arange(self.coefficients)))
        if self.transform == "legacy":
            cosines[0] /= 2
        elif self.transform == "dct":
            cosines[:, 0] /= np.sqrt(2)
        return (cosines * (1 / self.bands if self.transform == "legacy" else np.sqrt(2 / self.bands))).astype(
            np.float32
        )

    def normalised(self, samples: Array) -> Array:
        """The cepstra after mean normalisation (CMN)."""
        cepstra = self.audible(samples)
        return cepstra - self.cmn_mean(*self.mean_of(cepstra))

    def audible(self, samples: Array) -> Array:
        """The cepstra, with a very quiet recording turned up first.

        No model has heard the digital silence that editors and noise gates leave, and it would match any sound.
        The recording's own quietest frames stand in for it.
        """
        samples, kept = _turned_up(samples), self.above_dither(samples)
        if kept.all() or not kept.any():
            return self.cepstra(samples)
        heard = self.cepstra(samples, kept)
        filled = np.tile(heard[heard[:, 0] <= np.percentile(heard[:, 0], 5)].mean(axis=0), (len(kept), 1))
        filled[kept] = heard
        return filled

    def mean_of(self, cepstra: Array) -> tuple[Array, int]:
        """The mean, which holds the microphone and the volume, and how many frames it rests on."""
        heard = cepstra[cepstra[:, 0] >= 0]  # digital silence says nothing about the channel
        if not len(heard):
            return np.zeros(self.coefficients, np.float32), 0
        if self.silence_share is not None and 0 < (loud := loud_frames(heard)).sum() < len(heard):
            share = min(self.silence_share, 1 - float(loud.mean()))
            return share * heard[~loud].mean(axis=0) + (1 - share) * heard[loud].mean(axis=0), len(heard)
        return heard.mean(axis=0), len(heard)

    def cmn_mean(self, means: Array, frames: Array | int) -> Array:
        """One or more results of `mean_of`, drawn towards the prior. The volume has no prior."""
        if not self.mean_prior:
            return means
        trust = self.mean_prior_frames / (self.mean_prior_frames + np.asarray(frames)[..., None])
        return np.asarray(means + trust * (np.arange(self.coefficients) > 0) * (self.mean_prior - means), np.float32)

    def above_dither(self, samples: Array) -> Array:
        """Which frames have more than the last bit of sound in each of the three hops that they reach into."""
        hop, count = self.rate // FRAME_RATE, len(frames_of(samples, self.window, self.rate // FRAME_RATE))
        live = np.append(frames_of(_turned_up(samples), hop, hop).std(axis=1) > _DITHER, True)
        return np.asarray(live[:count] & live[1 : count + 1] & live[2 : count + 2])


def _turned_up(samples: Array) -> Array:
    """The floors in the front end are absolute."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * np.float32(_QUIETEST_PEAK / max(peak, 1e-20)) if 0 < peak < _QUIETEST_PEAK else samples


def loud_frames(cepstra: Array) -> Array:
    """A first guess at which frames are speech."""
    low, high = np.percentile(cepstra[:, 0], [5, 98])
    return np.asarray(cepstra[:, 0] > low + 0.3 * (high - low))


def spliced(features: Array, reach: int) -> Array:
    """Each frame with `reach` neighbours on both sides, as [frames, 2 * reach + 1, dimensions]."""
    times = np.arange(len(features))[:, None] + np.arange(-reach, reach + 1)
    return np.asarray(features.take(times, axis=0, mode="clip"))


def with_deltas(cepstra: Array) -> Array:
    """Cepstra followed by their first and second differences."""
    held = cepstra.take(np.arange(-3, len(cepstra) + 3), axis=0, mode="clip") if len(cepstra) else cepstra
    deltas = held[4:] - held[:-4]
    return np.hstack([cepstra, deltas[1:-1], deltas[2:] - deltas[:-2]])
