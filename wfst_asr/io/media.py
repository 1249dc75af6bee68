"""The sound of any audio or video file, through FFmpeg's libraries."""

from __future__ import annotations

import io
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError, Place
from wfst_asr.io.files import PathLike, note_input
from wfst_asr.progress import within_step

_BLOCK_SAMPLES = 1 << 16
_MOST_LOST_SECONDS = 0.3
_SEEK_LEAD_SECONDS = 1.0
_LEAST_GAP_SECONDS, _MOST_GAP_HOURS = 0.1, 24
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
"""Before 19, which Python 3.11 cannot have, PyAV refuses a file whose tags are not UTF-8."""
_STATE_THEIR_LENGTH = ("flac", "mov,mp4,m4a,3gp,3g2,mj2")


def name_of(audio: PathLike | bytes) -> str:
    return "audio" if isinstance(audio, bytes) else "stdin" if audio == "-" else str(audio)


def decoded(
    audio: PathLike | bytes, start: float = 0.0, end: float = math.inf, channel: int | None = None
) -> Iterator[tuple[int, Array]]:
    """Blocks of [samples, channels], each with its rate."""
    place = Place(name_of(audio))
    with sound_of(audio, place) as stream:
        now, origin = 0.0, float((stream.start_time or 0) * stream.time_base)
        if sought := start > _SEEK_LEAD_SECONDS:
            stream.container.seek(int((origin + start - _SEEK_LEAD_SECONDS) / stream.time_base), stream=stream)
        for block in in_blocks(_with_gaps_filled(_frames(stream, place), place)):
            now, sought = (block.time or 0) - origin if sought else now, False
            frames, rate = samples_of(block), block.sample_rate
            if channel is not None and channel >= frames.shape[1]:
                raise AudioError(f"it has no channel {channel}; they are counted from 0", place)
            first, last = (round(np.clip((seconds - now) * rate, 0, len(frames))) for seconds in (start, end))
            if stream.duration:
                within_step(now / float(stream.duration * stream.time_base))
            yield rate, frames[first:last, slice(None) if channel is None else [channel]]
            if (now := now + len(frames) / rate) >= end:
                return
        if start and start >= now:
            raise AudioError(f"it ends before {start:g} s, where a segment starts", place)
        stated = float((stream.duration or 0) * stream.time_base)
        if stream.container.format.name in _STATE_THEIR_LENGTH and now < 0.98 * stated - _MOST_LOST_SECONDS:
            raise AudioError(f"it is cut short or damaged: {now:.1f} s of its {stated:.1f} s can be read", place)


@contextmanager
def sound_of(audio: PathLike | bytes, place: Place) -> Iterator[Any]:
    """The file's main audio stream. FFmpeg gets the open file and no protocol, so a playlist can open nothing."""
    try:
        with (
            _seekable(audio) as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}, **_ANY_TAGS) as container,
        ):
            if (stream := container.streams.best("audio")) is None or stream.codec_context is None:
                raise AudioError("not readable as audio: it holds no sound in a known encoding", place)
            if stream.codec_context.name == "g726" and container.format.name == "wav":
                raise AudioError("G.721 in WAV may be packed in either bit order; convert it to PCM", place)
            stream.codec_context.thread_count = 1
            yield stream
    except av.FFmpegError as cause:
        raw = Path(place.file).suffix.lower() in (".raw", ".pcm")
        why = "headerless audio has no known rate; convert it to WAV" if raw else "unknown format, or damaged"
        raise AudioError(f"not readable as audio: {why}", place) from cause
    except OSError as cause:
        raise AudioError(f"cannot read it: {cause.strerror}", place) from cause


def in_blocks(frames: Iterable[av.AudioFrame], size: int | None = _BLOCK_SAMPLES) -> Iterator[av.AudioFrame]:
    """As interleaved floats."""
    for _, run in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        # Only the collector frees it. In a forked child, that would wait for ever on threads left in the parent.
        converter = av.AudioResampler("flt", frame_size=size, threads=1)
        for frame in run:
            yield from converter.resample(frame)
        yield from converter.resample(None)


def samples_of(block: av.AudioFrame) -> Array:
    return np.asarray(block.to_ndarray().reshape(block.samples, -1))


def _frames(stream: Any, place: Place) -> Iterator[av.AudioFrame]:
    """Passes over a packet that holds no sound, such as a tag between two joined files, but not over lost sound."""
    lost = 0.0
    for packet in stream.container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            lost += float((packet.duration or 0) * stream.time_base)
        if lost > _MOST_LOST_SECONDS:
            raise AudioError(f"it is damaged at about {float((packet.pts or 0) * stream.time_base):.0f} s", place)


def _with_gaps_filled(frames: Iterable[av.AudioFrame], place: Place) -> Iterator[av.AudioFrame]:
    """A recorder that is paused or muted writes nothing, and its timestamps jump. That time is silence."""
    due, filled = math.inf, 0.0
    for frame in frames:
        time, rate = frame.time, frame.sample_rate
        if time is not None and (gap := time - due) > _LEAST_GAP_SECONDS:
            if (filled := filled + gap) > _MOST_GAP_HOURS * 3_600:
                raise AudioError(f"the gaps in its timestamps are past the limit of {_MOST_GAP_HOURS} hours", place)
            for left in range(round(gap * rate), 0, -_BLOCK_SAMPLES):
                silence = np.zeros((1, min(left, _BLOCK_SAMPLES) * frame.layout.nb_channels), np.float32)
                quiet = av.AudioFrame.from_ndarray(silence, "flt", frame.layout.name)
                quiet.sample_rate, quiet.time_base = rate, Fraction(1, rate)
                quiet.pts = round(time * rate) - left
                yield quiet
        due = math.inf if time is None else time + frame.samples / rate
        yield frame


def _seekable(audio: PathLike | bytes) -> IO[bytes]:
    """A pipe is read to its end first, since an MP4 may keep its index there."""
    if isinstance(audio, bytes) or audio == "-":
        return io.BytesIO(audio if isinstance(audio, bytes) else sys.stdin.buffer.read())
    note_input(path := Path(audio))
    return path.open("rb") if path.is_file() and path.stat().st_size else io.BytesIO(path.read_bytes())
