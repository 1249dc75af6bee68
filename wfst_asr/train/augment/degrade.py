"""What happens to speech between the mouth and the file: rooms, noise, microphones and telephones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.fft
import soxr

from wfst_asr.arrays import Array
from wfst_asr.features.logmel import RATE
from wfst_asr.train.augment.noise import Random, coloured, impacts, random_response, tones
from wfst_asr.train.augment.surroundings import RESPONSE_LENGTH, Surroundings

ROOM_CHANCE = 0.58


def degrade(
    random: Random,
    speech: Array,
    surroundings: Surroundings,
    talk: Callable[[int], Array],
    room_chance: float = ROOM_CHANCE,
) -> Array:
    """One random recording of `speech`, which may be all zeros. `talk` gives someone else's speech."""
    spoken, length = speech.any(), len(speech)
    if random.random() < 0.75:
        speech = _room_and_microphone(random, speech, surroundings, room_chance)
    loudness = _loudness(speech) or 0.1
    heard = speech.copy()
    if random.random() < 0.8:
        heard += _at_level(coloured(random, length), loudness, random.uniform(30, 65))
    if random.random() < 0.62 or not spoken:
        heard += _at_level(_noise(random, length, surroundings, talk), loudness, random.triangular(-1, 8, 30))
    if random.random() < 0.05 and spoken:  # a television, or someone further off
        heard += _at_level(
            _room_and_microphone(random, talk(length), surroundings, 1), loudness, random.uniform(13, 28)
        )
    heard /= np.abs(heard).max() + 1e-9
    if random.random() < 0.04:
        heard = (heard * random.uniform(1, 4)).clip(-1, 1)
    if random.random() < 0.18:
        heard = _telephone(random, heard)
    if random.random() < 0.08:  # low gain leaves few bits
        levels = 2 ** random.uniform(5.5, 9)
        heard = np.round(heard * levels) / levels
    return np.asarray(heard, np.float32)


def mask_bands(random: Random, features: Array) -> None:
    """SpecAugment, lightly, in place."""
    if random.random() < 0.4:
        for low in random.integers(0, features.shape[1], 2):
            features[:, low : low + random.integers(2, 13)] = features.mean()
        for start in random.integers(0, len(features), len(features) // 120):
            features[start : start + random.integers(2, 9)] = features.mean()


def _loudness(samples: Array) -> float:
    """The RMS of the loudest eighth of a second."""
    frames = np.pad(samples, (0, -len(samples) % 2048)).reshape(-1, 2048)
    return float(np.sqrt((frames**2).mean(axis=1).max()))


def _at_level(noise: Array, loudness: float, decibels_below: float) -> Array:
    return np.asarray(noise * (loudness * 10 ** (-decibels_below / 20) / (_loudness(noise) + 1e-12)), np.float32)


def _noise(random: Random, length: int, surroundings: Surroundings, talk: Callable[[int], Array]) -> Array:
    recorded = bool(surroundings.noises) and random.random() < 0.55
    parts = [surroundings.noise(random, length)] if recorded else []
    if random.random() < (0.25 if recorded else 0.75):
        parts.append(coloured(random, length))
    if random.random() < (0.25 if recorded else 0.6):
        parts.append(impacts(random, length))
    if random.random() < 0.12:
        parts.append(tones(random, length))
    if random.random() < 0.2 or not parts:
        parts.append(np.sum([_at_level(talk(length), 1, 0) for _ in range(random.integers(4, 8))], axis=0))
    noise = np.sum([_at_level(part, 1, random.uniform(0, 12)) for part in parts], axis=0)
    return _room_and_microphone(random, noise, surroundings, 0.5) if random.random() < 0.4 else noise


def _room_and_microphone(random: Random, samples: Array, surroundings: Surroundings, room_chance: float) -> Array:
    size = scipy.fft.next_fast_len(len(samples) + RESPONSE_LENGTH, real=True)
    spectrum = scipy.fft.rfft(samples, size) * random_response(random, size // 2 + 1, 3.5, random.normal(0, 6))
    if random.random() < room_chance:
        measured = surroundings.rooms and random.random() < 0.7
        spectrum *= scipy.fft.rfft(surroundings.room(random) if measured else synthetic_room(random), size)
    return np.asarray(scipy.fft.irfft(spectrum, size)[: len(samples)], np.float32)


def synthetic_room(random: Random) -> Array:
    time = np.arange(RESPONSE_LENGTH, dtype=np.float32) / RATE
    echoes = random.standard_normal(len(time), np.float32) * 10 ** (-3 * time / random.uniform(0.12, 1.0))
    echoes[: random.integers(16, 200)] = 0
    echoes *= 10 ** (-random.uniform(-9, 12) / 20) / np.linalg.norm(echoes)
    echoes[0] = 1
    return np.asarray(echoes)


def _telephone(random: Random, samples: Array) -> Array:
    narrow = soxr.resample(samples, RATE, 8000)
    if random.random() < 0.35:
        size = scipy.fft.next_fast_len(len(narrow), real=True)
        band = np.interp(np.linspace(0, 4000, size // 2 + 1), [100, 320, 3300, 3700], [0.01, 1, 1, 0.01])
        narrow = scipy.fft.irfft(scipy.fft.rfft(narrow, size) * band, size)[: len(narrow)]
    if random.random() < 0.6:  # µ-law
        codes = np.round(np.log1p(255 * np.abs(narrow * 10 ** random.uniform(-1.3, 0))) / np.log(256) * 127)
        narrow = np.sign(narrow) * np.expm1(codes / 127 * np.log(256)) / 255
    wide = soxr.resample(narrow.astype(np.float32), 8000, RATE)
    return np.pad(wide, (0, 2))[: len(samples)]
