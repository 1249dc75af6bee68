"""Recorded noise and impulse responses, to put training speech in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import CorpusError, Place
from wfst_asr.features.logmel import RATE
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.io.files import PathLike
from wfst_asr.train.augment.noise import Random

RESPONSE_LENGTH = 3 * RATE // 4
MOST_NOISE_HOURS = 10
"""For each folder. It is held in memory, at 115 MB an hour."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Each folder is drawn from as often as any other, whatever its size."""

    noises: Sequence[Array] = ()
    """The recordings of each folder, end to end."""
    rooms: Sequence[Array] = ()
    """For each folder, [responses, RESPONSE_LENGTH], each from its direct sound on."""

    @classmethod
    def read(cls, noise: Sequence[PathLike] = (), rooms: Sequence[PathLike] = ()) -> Surroundings:
        return cls(
            [_read_noise(folder) for folder in noise],
            [np.stack([_from_direct_sound(one) for one in _recordings(folder)]) for folder in rooms],
        )

    def noise(self, random: Random, length: int) -> Array:
        """At a random speed, so that a few recordings go a long way."""
        recordings = self.noises[int(random.integers(len(self.noises)))]
        at = np.arange(length) * random.uniform(0.75, 1.3)
        stretch = recordings.take(random.integers(len(recordings)) + np.arange(int(at[-1]) + 2), mode="wrap")
        return np.asarray(np.interp(at, np.arange(len(stretch)), stretch), np.float32)

    def room(self, random: Random) -> Array:
        """Often damped, since halls are recorded more than homes are, and at a random distance."""
        folder = self.rooms[int(random.integers(len(self.rooms)))]
        response = folder[random.integers(len(folder))].copy()
        if random.random() < 0.6:
            response *= 10 ** (-3 * np.arange(RESPONSE_LENGTH, dtype=np.float32) / RATE / random.uniform(0.3, 2))
        response[RATE // 400 :] *= 10 ** (random.triangular(-12, 0, 4) / 20)
        return np.asarray(response)


def _recordings(folder: PathLike) -> Iterator[Array]:
    """Those that are not silent, each with a peak of 1."""
    found = False
    for path in find_audio(Path(folder)):
        if (samples := read_audio(path, RATE)).any():
            found = True
            yield samples / np.abs(samples).max()
    if not found:
        raise CorpusError("not a folder with sound files in it", Place(str(folder)))


def _read_noise(folder: PathLike) -> Array:
    parts, length = [], 0
    for samples in _recordings(folder):
        parts.append(samples[samples != 0].astype(np.float16))  # clips come padded with zeros
        if (length := length + len(samples)) > MOST_NOISE_HOURS * 3600 * RATE:
            raise CorpusError(f"past the limit of {MOST_NOISE_HOURS} hours of noise in a folder", Place(str(folder)))
    return np.concatenate(parts)


def _from_direct_sound(response: Array) -> Array:
    """Any delay before it would put the targets out of step with the speech."""
    response = response[max(int((np.abs(response) > 0.3).argmax()) - 8, 0) :][:RESPONSE_LENGTH]
    fade = np.linspace(4, 0, RESPONSE_LENGTH, dtype=np.float32).clip(max=1)
    return np.pad(response, (0, RESPONSE_LENGTH - len(response))) * fade
