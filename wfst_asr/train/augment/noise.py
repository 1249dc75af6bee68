"""Synthetic noise of the kinds that rooms have."""

from __future__ import annotations

import numpy as np
import scipy.fft

from wfst_asr.arrays import Array
from wfst_asr.features.logmel import RATE

Random = np.random.Generator


def random_response(random: Random, bins: int, decibels: float, tilt: float = 0.0) -> Array:
    """A smooth frequency response that strays by about `decibels`, and falls by `tilt` dB over its range."""
    knots = int(random.integers(4, 14))
    gains = random.normal(0, decibels, knots) - np.linspace(0, tilt, knots)
    return np.asarray(
        10 ** (np.interp(np.sqrt(np.linspace(0, 1, bins)), np.linspace(0, 1, knots), gains) / 20), np.float32
    )


def coloured(random: Random, length: int, level: float | None = None) -> Array:
    """Fans, traffic, running water: steady, or swelling and fading. `level` is its RMS."""
    size = scipy.fft.next_fast_len(length, real=True)
    spectrum = random.standard_normal(size // 2 * 2 + 2, np.float32).view(np.complex64)
    noise = scipy.fft.irfft(spectrum * random_response(random, len(spectrum), 5, random.uniform(-8, 40)), size)[:length]
    if random.random() < 0.5:
        knots = 2 + int(length / RATE * 10 ** random.uniform(-0.3, 1.5))
        swell = np.exp(random.normal(0, random.uniform(0.2, 0.9), knots))
        noise *= np.interp(np.arange(length), np.linspace(0, length, knots), swell)
    return np.asarray(noise if level is None else noise * (level / noise.std()))


def impacts(random: Random, length: int) -> Array:
    """Knocks, steps and crockery: a burst of noise, and often a few modes that ring on."""
    sounds = []
    for _ in range(4):
        decay = 10 ** random.uniform(-2.3, -0.8)
        time = np.arange(int(5 * decay * RATE), dtype=np.float32) / RATE
        burst = coloured(random, len(time))
        sound = burst / burst.std() * np.exp(-time / (decay * random.uniform(0.1, 1)))
        for hertz in 10 ** random.uniform(2.4, 3.89, random.integers(0, 7)):
            sound += random.uniform(0.2, 1.5) * np.sin(np.float32(2 * np.pi * hertz) * time) * np.exp(-time / decay)
        sounds.append(sound)
    noise = np.zeros(length, np.float32)
    for start in random.integers(0, length, 1 + random.poisson(length / RATE * 10 ** random.uniform(-0.2, 1.2))):
        sound = sounds[random.integers(len(sounds))][: length - start]
        noise[start : start + len(sound)] += sound * random.lognormal(0, 0.7)
    return noise


def tones(random: Random, length: int) -> Array:
    """Hum, beeps and notes."""
    noise, start = np.zeros(length, np.float32), 0
    note = length if random.random() < 0.4 else int(random.uniform(0.1, 0.7) * RATE)
    while start < length:
        time = np.arange(min(note, length - start), dtype=np.float32) / RATE
        pitch, fade = 10 ** random.uniform(1.7, 3.3), np.exp(-time * (note < length) * random.uniform(0, 8))
        for harmonic in range(1, min(int(random.integers(2, 8)), int(7900 / pitch) + 1)):
            wave = np.sin(np.float32(2 * np.pi * pitch * harmonic) * time)
            noise[start : start + note] += wave * fade * (random.random() / harmonic)
        start += note + int(random.random() < 0.3) * note
    return noise
