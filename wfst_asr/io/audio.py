"""Audio in: files, stdin and arrays, as mono float32 within ±1."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError
from wfst_asr.io.files import PathLike
from wfst_asr.io.samples import Converter, as_frames

Audio = PathLike | bytes | Array
"""A path, `"-"` for stdin, the bytes of an audio file, or samples."""

SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "wav wave flac ogg oga opus mp3 mp2 aif aiff aifc au snd caf sph nist w64 rf64 "
        "m4a m4b aac wma amr 3gp 3ga gsm spx wv webm weba mka mkv mp4 m4v mov avi"
    ).split()
)
_BLOCK_SECONDS = 8


class Segment(NamedTuple):
    """A stretch of a file, in seconds."""

    start: float = 0.0
    end: float = math.inf
    channel: int | None = None
    """Counted from 0. With none, all are mixed."""


def audio_blocks(
    audio: Audio, rate: int, *, source_rate: int | None = None, segment: Segment | None = None
) -> Iterator[Array]:
    """Yield the audio at `rate`, a few seconds at a time. `source_rate` is for an array, `segment` for a file."""
    if not isinstance(audio, np.ndarray):
        from wfst_asr.io.media import decoded, name_of

        return _converted(decoded(audio, *(segment or Segment())), rate, name_of(audio))
    if source_rate is None:
        raise AudioError("an array of samples needs its sample rate: pass rate=")
    frames, size = as_frames(audio), max(_BLOCK_SECONDS * int(source_rate), 1)
    return _converted(((source_rate, frames[at : at + size]) for at in range(0, len(frames) + 1, size)), rate, "audio")


def read_audio(audio: Audio, rate: int, *, source_rate: int | None = None, segment: Segment | None = None) -> Array:
    """The whole of the audio, mono, at `rate`."""
    return np.concatenate(
        [np.zeros(0, np.float32), *audio_blocks(audio, rate, source_rate=source_rate, segment=segment)]
    )


def sample_rate_of(path: PathLike) -> int:
    """0 if the file cannot be read."""
    from wfst_asr.io.media import decoded

    try:
        return next(decoded(path, end=0.01), (0, None))[0]
    except AudioError:
        return 0


def find_audio(folder: Path) -> list[Path]:
    """The audio files at any depth in a folder, in order of name, hidden ones left out.

    Where a phone's or a camera's file has been converted to WAV or FLAC beside it, only that is listed.
    """
    files = [path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    converted = {path.with_suffix("") for path in files if path.suffix.lower() in (".wav", ".flac")}
    return sorted(
        path
        for path in files
        if not path.is_dir() and not (path.suffix.lower() in _CONTAINERS and path.with_suffix("") in converted)
    )


_CONTAINERS = frozenset(f".{name}" for name in "m4a m4b aac wma amr 3gp 3ga webm weba mka mkv mp4 m4v mov avi".split())


def _converted(blocks: Iterable[tuple[int, Array]], rate: int, name: str) -> Iterator[Array]:
    """The links of a chained file may each have a rate of their own."""
    for source_rate, run in groupby(blocks, itemgetter(0)):
        convert = Converter(source_rate, rate, name)
        yield from (convert(frames) for _, frames in run)
        yield convert.finish()
