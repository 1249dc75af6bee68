"""Audio from a pipe that may never end, read as it comes."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator
from typing import IO

import numpy as np
import soundfile

from wfst_asr.audio import Resampler, as_mono, audio_blocks
from wfst_asr.errors import AudioError, Place
from wfst_asr.kernels import Array

_WHOLE_FILES = (b"fLaC", b"OggS", b"ID3", b"FORM", b".snd", b"NIST", b"caff", b"RF64")
_MP3 = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb].\0{7}", re.DOTALL)
"""A layer III header and the empty side information of a first frame. Raw samples could pass for the header alone."""
_READ_SECONDS = 0.04
_LONGEST_HEADER = 1 << 20


def piped_blocks(pipe: IO[bytes], rate: int, *, raw_rate: int) -> Iterator[Array]:
    """Mono blocks at `rate`, from WAV or from headerless 16-bit PCM. Other formats are read to their end first."""
    head = pipe.read(12)
    if head.startswith(_WHOLE_FILES) or _MP3.match(head):
        yield from audio_blocks(head + pipe.read(), rate)
        return
    layout, left = {"samplerate": raw_rate, "channels": 1, "subtype": "PCM_16"}, None
    frame_size = 2
    if head.startswith(b"RIFF"):
        header, frame_size, left = _wav_header(head, pipe)
        try:
            info = soundfile.info(io.BytesIO(header))
        except soundfile.LibsndfileError as cause:
            raise AudioError(f"not readable as audio: {cause.error_string}", Place("stdin")) from cause
        if not soundfile.check_format("RAW", info.subtype) or frame_size > 8 * info.channels:
            raise AudioError(f"{info.subtype_info} cannot be streamed; send PCM", Place("stdin"))
        layout, head = {"samplerate": info.samplerate, "channels": info.channels, "subtype": info.subtype}, b""
    resample = Resampler(source_rate := int(layout["samplerate"]), rate, "stdin")  # type: ignore[call-overload]
    size = max(int(_READ_SECONDS * source_rate), 6) * frame_size
    while data := head + pipe.read((size if left is None else min(size, left)) - len(head)):
        head, left = b"", None if left is None else left - len(data)
        samples = soundfile.read(
            io.BytesIO(data), format="RAW", endian="LITTLE", dtype="float32", always_2d=True, **layout
        )[0]
        yield resample(as_mono(samples.mean(axis=1), "stdin"))
    yield resample(np.zeros(0, np.float32), last=True)


def _wav_header(header: bytes, pipe: IO[bytes]) -> tuple[bytes, int, int | None]:
    """All up to the samples, the bytes in one frame of them, and their length if the writer could have known it."""
    frame_size = 0
    while len(mark := pipe.read(8)) == 8:
        name, size = struct.unpack("<4sI", mark)
        if name == b"data" and frame_size:
            return header + mark, frame_size, size if 0 < size < 0x7FF00000 else None
        if len(header) + size > _LONGEST_HEADER:
            break
        body = pipe.read(size + size % 2)
        header, frame_size = (
            header + mark + body,
            int.from_bytes(body[12:14], "little") if name == b"fmt " else frame_size,
        )
    raise AudioError("the WAV header is cut short or damaged", Place("stdin"))
