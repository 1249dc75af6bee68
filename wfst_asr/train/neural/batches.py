"""Training batches: stretches of speech, phrases, single words and noise alone, each freshly degraded."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from torch.utils.data import Dataset

from wfst_asr.acoustic.neural import MEMORY_STEPS, POSITIONS, padded, with_lead
from wfst_asr.arrays import Array
from wfst_asr.features.logmel import HOP, RATE, WINDOW, log_mel, relative_to
from wfst_asr.train.augment.degrade import ROOM_CHANCE, degrade, mask_bands
from wfst_asr.train.augment.noise import Random
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.neural.targets import Example, read_examples

_SHORT_STEPS, _LONG_STEPS = (20, 30, 45, 60), (100, 100, 150, 150, 200, 200, 225, 300, 300, 360, 450, 600)
"""Few lengths, since torch plans its products anew for each shape."""
_CHUNK_STEPS = (8, 8, 16, 32)


class Mix(NamedTuple):
    """What a network is shown. Shares are of all batches, unless they say otherwise."""

    long_steps: Sequence[int] = _LONG_STEPS
    short_share: float = 0.14
    chunked_share: float = 0.25
    lead_shares: tuple[float, float] = 0.4, 0.85
    """Of long batches and of short ones, unless chunked."""
    room_chance: float = ROOM_CHANCE


STREAMING = Mix()
WHOLE_UTTERANCES = Mix((*_LONG_STEPS * 2, 900, 1_400), 0.12, 0.0, (1.0, 1.0), 0.85)


class Batch(NamedTuple):
    bands: Array
    positions: Array
    mask: Array | None
    """[steps, steps]: which steps each may attend to. None is all of them."""
    units: Array


class Batches(Dataset[Batch]):
    """Batch number n is a function of the seed and n alone, so a resumed run sees what it would have."""

    def __init__(
        self,
        files: Sequence[Path],
        surroundings: Surroundings,
        silence: int,
        frames: int,
        seed: int,
        mix: Mix = STREAMING,
    ) -> None:
        self._files, self._surroundings = files, surroundings
        self._silence, self._frames, self._seed, self._mix = silence, frames, seed, mix
        self._spoken = np.cumsum([0, *(np.diff(example.words).sum() for example in self.examples)])
        self.steps_in_a_pass = sum(len(example.units) for example in self.examples) / frames

    @cached_property
    def examples(self) -> list[Example]:
        return [example for path in self._files for example in read_examples(path)[0]]

    def __getitem__(self, number: int) -> Batch:
        random, mix = np.random.default_rng([self._seed, number]), self._mix
        short = random.random() < mix.short_share
        steps = int(random.choice(_SHORT_STEPS if short else mix.long_steps))
        chunk = int(random.choice(_CHUNK_STEPS)) if random.random() < mix.chunked_share else 0
        lead = not chunk and random.random() < mix.lead_shares[short]
        rows = [self._row(random, 2 * steps, 2 * chunk, lead) for _ in range(max(round(self._frames / (2 * steps)), 1))]
        bands, units = (np.stack(part) for part in zip(*rows, strict=True))
        step, mask = np.arange(units.shape[1] // 2), None
        if chunk:
            begins = (step // chunk * chunk)[:, None]
            mask = (step < begins + chunk) & (step >= begins - MEMORY_STEPS)
        offset = random.integers(POSITIONS - len(step)) if random.random() < (0.5 if chunk else 0.05) else 0
        return Batch(bands, step + offset, mask, units)

    def recording(
        self, random: Random, frames: int, pauses: tuple[int, int] = (5, 45), longest: int = 1 << 30
    ) -> tuple[Array, Array]:
        """Degraded samples, and the unit of each frame. `pauses` and `longest` bound its phrases, in frames."""
        speech, units = np.zeros(frames * HOP + WINDOW - HOP, np.float32), np.full(frames, self._silence)
        if random.random() > 0.04:
            at = int(random.uniform(0, min(0.3 * frames, 100))) if random.random() < 0.4 else 0
            while True:  # short recordings follow one another, so that little of a batch is padding
                samples, targets = self._phrase(random, min(frames - at, longest))
                speech[at * HOP : at * HOP + len(samples)], units[at : at + len(targets)] = samples, targets
                at += len(targets) + int(random.integers(*pauses))
                if frames - at < 70:
                    break
        return degrade(random, speech, self._surroundings, partial(self.talk, random), self._mix.room_chance), units

    def _row(self, random: Random, frames: int, chunk_frames: int, lead: bool) -> tuple[Array, Array]:
        samples, units = self.recording(random, frames)
        bands = log_mel(samples)
        peak = bands.max()
        if chunk_frames:
            heard_until = np.minimum((np.arange(frames) // chunk_frames + 1) * chunk_frames, frames - 1)
            peak = np.maximum.accumulate(bands.max(axis=1))[heard_until, None]
        if lead:
            bands = with_lead(bands)
            units = np.pad(units, (len(bands) - frames) // 2, constant_values=self._silence)
        louder_before = random.uniform(0, 2.5) if random.random() < 0.08 else 0
        features = relative_to(bands, peak + louder_before)
        mask_bands(random, features)
        return padded(features), units

    def _draw(self, random: Random) -> Example:
        return self.examples[self._spoken.searchsorted(random.integers(self._spoken[-1]), "right") - 1]

    def _phrase(self, random: Random, most: int) -> tuple[Array, Array]:
        """Up to `most` frames at a random speed and volume, as a rule cut between words."""
        example = self._draw(random)
        speed = round(random.uniform(0.86, 1.16), 2) if random.random() < 0.7 else 1.0
        room, (starts, ends) = int(most * speed), example.words.T
        first = random.integers(max(1, np.searchsorted(starts, ends[-1] - room) + 1))
        first = min(first, len(starts) - 1)
        start = max(ends[first - 1] if first else 0, starts[first] - random.integers(min(50, most // 4)))
        last = max(first, np.searchsorted(ends, start + room, side="right") - 1)
        end = min(start + room, ends[last] + 40, starts[last + 1] if last + 1 < len(starts) else len(example.units))
        whole = example.samples[:]
        samples = whole[start * HOP : end * HOP].astype(np.float32)
        if speed != 1:
            samples = soxr.resample(samples, RATE * speed, RATE, "LQ" if random.random() < 0.1 else "MQ")
        length = min(len(samples) // HOP, most)
        samples = samples[: length * HOP] * (0.05 * 10 ** (random.normal(0, 2.5) / 20) / (whole[::16].std() + 1))
        ramp = np.minimum(np.arange(len(samples), dtype=np.float32) / 80, 1)
        source = np.minimum(start + ((np.arange(length) + 0.5) * speed).astype(int), end - 1)
        return samples * ramp * ramp[::-1], example.units[source]

    def talk(self, random: Random, length: int) -> Array:
        samples = self._draw(random).samples[:]
        return samples.take(random.integers(len(samples)) + np.arange(length), mode="wrap").astype(np.float32)
