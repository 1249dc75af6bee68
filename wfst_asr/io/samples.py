"""Samples of any type, rate and number of channels, as mono float32 within ±1."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import soxr

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError, Place

MIN_RATE, MAX_RATE = 1_000, 768_000
ENCODINGS = "pcm16", "mulaw", "alaw"
_TELLING_SAMPLES = 2_048


def as_frames(samples: Array, name: str = "audio") -> Array:
    """Check `[samples]` or `[samples, channels]`, and give the second, with integers scaled to ±1."""
    samples = np.asarray(samples)
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise AudioError(
            f"expected numbers of shape [samples] or [samples, channels], got {samples.dtype}{list(samples.shape)}",
            Place(name),
        )
    if samples.dtype.kind != "f":
        if samples.itemsize > 4:
            raise AudioError("64-bit integers have no known full scale; use int16, or floats within ±1", Place(name))
        half = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / half - (samples.dtype.kind == "u")
    if not (np.abs(samples) < 1e12).all():
        raise AudioError("holds NaN or infinite samples", Place(name))
    if samples.ndim == 2 and samples.shape[1] > 64 >= len(samples):  # channels first, as librosa has them
        samples = samples.T
    return np.asarray(samples if samples.ndim == 2 else samples[:, None], np.float32)


def check_rate(rate: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {MIN_RATE:,} to {MAX_RATE:,}", Place(name))


class Converter:
    """Mixes a stream down and changes its rate. The output does not depend on how the input is cut."""

    def __init__(self, source_rate: int, rate: int, name: str = "audio") -> None:
        check_rate(source_rate, name)
        self._name, self._agreement = name, dict[int, float]()
        self._resampler = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, 1)

    def __call__(self, samples: Array) -> Array:
        mono = self._mixed(as_frames(samples, self._name))
        return mono if self._resampler is None else np.asarray(self._resampler.resample_chunk(mono))

    def finish(self) -> Array:
        """What the resampler has held back."""
        rest = np.zeros(0, np.float32)
        return rest if self._resampler is None else np.asarray(self._resampler.resample_chunk(rest, last=True))

    def _mixed(self, frames: Array) -> Array:
        """The mean of the channels. One that has so far cancelled the others is wired backwards, and is turned over."""
        if not frames.size:
            return np.zeros(0, np.float32)
        mix, *others = frames.T
        for number, channel in enumerate(others):
            # Below 0, the sum has had less than a third of the energy of the difference.
            agreement = (mix * mix + channel * (channel + 4 * mix)).astype(np.float64)
            agreement[0] += self._agreement.get(number, 0.0)
            self._agreement[number] = np.cumsum(agreement, out=agreement)[-1]
            mix = mix + np.where(agreement < 0, -channel, channel)
        return np.asarray(mix / np.float32(frames.shape[1]))


def sample_reader(encoding: str, name: str = "audio") -> Callable[[bytes], Array]:
    """From the bytes of a stream to its samples."""
    if encoding not in ENCODINGS:
        raise AudioError(f"the encoding must be one of {', '.join(ENCODINGS)}", Place(name))
    if encoding == "pcm16":
        return Pcm16(name)
    import av

    codec: Any = av.CodecContext.create(f"pcm_{encoding}", "r")
    codec.sample_rate, codec.layout = 8_000, "mono"
    levels = codec.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0].copy()
    return lambda data: levels[np.frombuffer(data, np.uint8)]


class Pcm16:
    """Reads 16-bit little-endian samples from bytes that are cut anywhere, and notices if they are really floats."""

    def __init__(self, name: str = "audio") -> None:
        self._place, self._odd_byte, self._count = Place(name), b"", 0
        self._first_sound = np.zeros(0, "<i2")

    def __call__(self, data: bytes) -> Array:
        data = self._odd_byte + data
        samples, self._odd_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        if len(self._first_sound) < _TELLING_SAMPLES:
            self._check(samples)
        self._count += len(samples)
        return samples

    def _check(self, samples: Array) -> None:
        """Floats within ±1 have their exponent in every other sample, which no real sound could imitate."""
        if not len(self._first_sound):
            if not samples.any():
                return
            first = int(np.flatnonzero(samples)[0])
            samples = np.r_[np.zeros((self._count + first) % 2, "<i2"), samples[first:]]
        self._first_sound = np.r_[self._first_sound, samples][:_TELLING_SAMPLES]
        if len(self._first_sound) == _TELLING_SAMPLES:
            exponents = (self._first_sound.reshape(-1, 2) >> 7) & 255
            like_floats = ((exponents >= 96) & (exponents <= 127)).mean(axis=0)
            if like_floats[1] > 0.5 > like_floats[0] and exponents[:, 1].max() <= 127:
                raise AudioError("these bytes look like 32-bit floats; send 16-bit little-endian PCM", self._place)
