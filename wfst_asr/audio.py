"""Audio in: files, stdin and arrays, as mono float32 within ±1."""

from __future__ import annotations

import io
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from wfst_asr.errors import AudioError, Place
from wfst_asr.files import PathLike
from wfst_asr.kernels import Array

Audio = PathLike | bytes | Array
"""A path, `"-"` for stdin, the bytes of an audio file, or samples."""

Segment = tuple[float, float]
"""A start and an end, in seconds."""

MIN_RATE, MAX_RATE = 1_000, 768_000
SUFFIXES = frozenset(
    f".{name}" for name in "wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf sph nist w64 rf64".split()
)
_UNREADABLE = frozenset(f".{name}" for name in "m4a aac wma amr 3gp webm".split())
_BLOCK = 1 << 17


def as_mono(samples: Array, name: str = "audio") -> Array:
    """Check `[samples]` or `[samples, channels]`, scale integers to ±1 and average the channels."""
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
    if samples.ndim == 2:
        if samples.shape[1] > 64 >= len(samples):  # channels first, as librosa and torchaudio have them
            samples = samples.T
        samples = samples @ np.full(samples.shape[1], 1 / max(samples.shape[1], 1), np.float32)
    if not (np.abs(samples) < 1e12).all():
        raise AudioError("holds NaN or infinite samples", Place(name))
    return np.ascontiguousarray(samples, np.float32)


def check_rate(rate: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {MIN_RATE:,} to {MAX_RATE:,}", Place(name))


class Resampler:
    """Changes the rate of a stream. The output does not depend on how the input is cut."""

    def __init__(self, source_rate: int, rate: int, name: str = "audio") -> None:
        check_rate(source_rate, name)
        self._stream = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, 1)

    def __call__(self, samples: Array, *, last: bool = False) -> Array:
        return samples if self._stream is None else np.asarray(self._stream.resample_chunk(samples, last))


def audio_blocks(
    audio: Audio, rate: int, *, source_rate: int | None = None, segment: Segment | None = None
) -> Iterator[Array]:
    """Yield the audio at `rate`, a few seconds at a time. `source_rate` is for an array, `segment` for a file."""
    if isinstance(audio, np.ndarray):
        if source_rate is None:
            raise AudioError("an array of samples needs its sample rate: pass rate=")
        samples = as_mono(audio)
        blocks = (samples[start : start + _BLOCK] for start in range(0, len(samples), _BLOCK))
        yield from _resampled(blocks, Resampler(source_rate, rate))
        return
    name = "audio" if isinstance(audio, bytes) else "stdin" if audio == "-" else str(audio)
    try:
        with soundfile.SoundFile(_seekable(audio)) as file:
            yield from _resampled(
                _file_blocks(file, name, segment or (0, math.inf)), Resampler(file.samplerate, rate, name)
            )
    except soundfile.LibsndfileError as cause:
        why = "convert it to WAV or FLAC" if Path(name).suffix.lower() in _UNREADABLE else cause.error_string
        raise AudioError(f"not readable as audio: {why}", Place(name)) from cause
    except TypeError as cause:  # soundfile's answer to a name that ends in .raw
        raise AudioError("headerless audio has no known rate; convert it to WAV", Place(name)) from cause
    except OSError as cause:
        raise AudioError(f"cannot read it: {cause.strerror}", Place(name)) from cause


def read_audio(audio: Audio, rate: int, *, source_rate: int | None = None, segment: Segment | None = None) -> Array:
    """The whole of the audio, mono, at `rate`."""
    return np.concatenate(list(audio_blocks(audio, rate, source_rate=source_rate, segment=segment)))


def sample_rate_of(path: PathLike) -> int:
    """0 if the file cannot be read."""
    try:
        return int(soundfile.info(path).samplerate)
    except (soundfile.LibsndfileError, TypeError, OSError):
        return 0


def find_audio(folder: Path) -> list[Path]:
    """The audio files at any depth in a folder, in order of name, hidden ones left out.

    One that needs converting is listed unless it has been, so that it is reported and not passed over.
    """
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith(".") and not path.is_dir())
    readable = {path.with_suffix("") for path in files if path.suffix.lower() in SUFFIXES}
    return [
        path for path in files if path.suffix.lower() in (SUFFIXES if path.with_suffix("") in readable else _UNREADABLE)
    ]


def _seekable(audio: PathLike | bytes) -> Path | io.BytesIO:
    # A pipe is read to its end first: its header cannot know the length, and FLAC needs to seek.
    if isinstance(audio, bytes):
        return io.BytesIO(audio)
    if audio == "-":
        return io.BytesIO(sys.stdin.buffer.read())
    path = Path(audio)
    return path if path.is_file() else io.BytesIO(path.read_bytes())


def _file_blocks(file: soundfile.SoundFile, name: str, segment: Segment) -> Iterator[Array]:
    start, end = (round(min(seconds * file.samplerate, file.frames)) for seconds in segment)
    if start:
        if start >= file.frames:
            raise AudioError(f"it ends before {segment[0]:g} s, where a segment starts", Place(name))
        file.seek(start)
    while len(block := file.read(min(_BLOCK, end - start), dtype="float32")):
        start += len(block)
        yield as_mono(block.mean(axis=1) if block.ndim == 2 else block, name)


def _resampled(blocks: Iterable[Array], resample: Resampler) -> Iterator[Array]:
    yield from map(resample, blocks)
    yield resample(np.zeros(0, np.float32), last=True)
