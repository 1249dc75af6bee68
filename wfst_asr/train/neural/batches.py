"""Training batches: stretches of speech, phrases, single words and noise alone, each freshly degraded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr

from wfst_asr.acoustic.neural import MEMORY_STEPS, POSITIONS, padded
from wfst_asr.corpus import Utterance
from wfst_asr.features.logmel import HOP, RATE, WINDOW, log_mel, relative_to
from wfst_asr.kernels import Array
from wfst_asr.train.neural.augment import degrade, mask_bands
from wfst_asr.train.neural.noise import Random

BATCH_FRAMES = 3_600
_CHUNK_STEPS = (8, 16, 16, 32)


@dataclass(frozen=True, eq=False)
class Example:
    utterance: Utterance
    units: Array
    """The target of each frame."""
    words: Array
    """[words, 2]: the first frame of each word, and the one after its last."""


class Batch(NamedTuple):
    bands: Array
    positions: Array
    mask: Array | None
    """[steps, steps]: which steps each may attend to. None is all of them."""
    units: Array


class Batches:
    """Batch number n is a function of the seed and n alone, so a resumed run sees what it would have."""

    def __init__(self, examples: Sequence[Example], silence: int, seed: int) -> None:
        self._examples, self._silence, self._seed = examples, silence, seed
        spoken = np.array([np.diff(example.words).sum() for example in examples])
        self._chances = spoken / spoken.sum()

    def __getitem__(self, number: int) -> Batch:
        random = np.random.default_rng([self._seed, number])
        steps = int(random.integers(15, 70) if random.random() < 0.12 else random.triangular(70, 170, 560))
        chunk = int(random.choice(_CHUNK_STEPS)) if random.random() < 0.3 else steps
        rows = [self._row(random, 2 * steps, 2 * chunk) for _ in range(round(BATCH_FRAMES / (2 * steps)))]
        step = np.arange(steps)
        begins = (step // chunk * chunk)[:, None]
        mask = None if chunk >= steps else (step < begins + chunk) & (step >= begins - MEMORY_STEPS)
        offset = random.integers(POSITIONS - steps) if random.random() < (0.1 if mask is None else 0.5) else 0
        return Batch(
            np.stack([bands for bands, _ in rows]), step + offset, mask, np.stack([units for _, units in rows])
        )

    def _row(self, random: Random, frames: int, chunk_frames: int) -> tuple[Array, Array]:
        speech, units = np.zeros(frames * HOP + WINDOW - HOP, np.float32), np.full(frames, self._silence)
        if random.random() > 0.03:
            at = int(random.uniform(0, min(0.3 * frames, 100))) if random.random() < 0.4 else 0
            while True:  # short recordings follow one another, so that little of a batch is padding
                samples, targets = self._phrase(random, frames - at)
                speech[at * HOP : at * HOP + len(samples)], units[at : at + len(targets)] = samples, targets
                at += len(targets) + int(random.integers(10, 60))
                if frames - at < 120:
                    break
        bands = log_mel(degrade(random, speech, lambda length: self._babble(random, length)))
        heard_until = np.minimum((np.arange(frames) // chunk_frames + 1) * chunk_frames, frames - 1)
        features = relative_to(bands, np.maximum.accumulate(bands.max(axis=1))[heard_until, None])
        mask_bands(random, features)
        return padded(features), units

    def _phrase(self, random: Random, most: int) -> tuple[Array, Array]:
        """Up to `most` frames at a random speed, as a rule cut between words."""
        example = self._examples[random.choice(len(self._examples), p=self._chances)]
        speed = random.uniform(0.86, 1.14) if random.random() < 0.75 else 1.0
        room, (starts, ends) = int(most * speed), example.words.T
        first = random.integers(max(1, np.searchsorted(starts, ends[-1] - room) + 1))
        first = min(first, len(starts) - 1)
        start = max(ends[first - 1] if first else 0, starts[first] - random.integers(50))
        last = max(first, np.searchsorted(ends, start + room, side="right") - 1)
        end = min(start + room, starts[last + 1] if last + 1 < len(starts) else len(example.units))
        samples = _stretch(example, start, end)
        if speed != 1:
            samples = soxr.resample(samples, RATE * speed, RATE, "LQ" if random.random() < 0.1 else "MQ")
        length = min(len(samples) // HOP, most)
        samples = samples[: length * HOP] / (samples.std() + 1e-6) * 0.05
        ramp = np.minimum(np.arange(len(samples), dtype=np.float32) / 80, 1)
        source = np.minimum(start + ((np.arange(length) + 0.5) * speed).astype(int), end - 1)
        return samples * ramp * ramp[::-1], example.units[source]

    def _babble(self, random: Random, length: int) -> Array:
        example = self._examples[random.choice(len(self._examples), p=self._chances)]
        start = int(random.integers(max(1, len(example.units) - length // HOP)))
        samples = _stretch(example, start, start + length // HOP + 1)
        return np.resize(np.roll(samples, random.integers(len(samples))), length)


def _stretch(example: Example, start: int, end: int) -> Array:
    return example.utterance.part(start * HOP / RATE, end * HOP / RATE).samples(RATE)
