"""PCM that arrives a piece at a time, from a pipe or a socket, with or without a WAV header."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError, Place
from wfst_asr.io.audio import audio_blocks
from wfst_asr.io.samples import Converter, check_rate, sample_reader

_OTHER_FORMATS = re.compile(
    rb"fLaC|OggS|ID3[\2-\4]\0|FORM....AIF|\.snd|NIST_1A|caff|RF64|#!AMR|\x1aE\xdf\xa3|....ftyp"
    # Raw samples could pass for the header of an MP3 frame, but not for the empty side information of a first one.
    rb"|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb].\0{7}",
    re.DOTALL,
)
_SIGNATURE_BYTES = 12
_LONGEST_HEADER = 1 << 20
_READ_BYTES = 1_280


class PcmReader:
    """Takes mono samples of this `rate` and `encoding`, unless they begin with a WAV header that says otherwise."""

    def __init__(self, rate: int, name: str, encoding: str = "pcm16") -> None:
        self.rate, self._place = rate, Place(name)
        self._held, self._begun = b"", False
        self._frame_bytes, self._left = 2 if encoding == "pcm16" else 1, np.inf
        self._codec: Any = None
        self._plain = sample_reader(encoding, name)

    def __call__(self, data: bytes) -> Array:
        """The [samples, channels] that these bytes complete. `rate` is settled once there are any."""
        self._held += data
        if self._begun or self._begin():
            size = int(min(len(self._held), self._left)) // self._frame_bytes * self._frame_bytes
            whole, self._left = self._held[:size], self._left - size
            self._held = self._held[size:] if self._left >= self._frame_bytes else b""
            if whole:
                return self._decode(whole)
        return np.zeros((0, 1), np.float32)

    def _begin(self) -> bool:
        if len(self._held) < _SIGNATURE_BYTES:
            return False
        if _OTHER_FORMATS.match(self._held):
            raise AudioError("compressed audio cannot be streamed; send 16-bit PCM or WAV", self._place)
        self._begun = not self._held.startswith(b"RIFF") or self._read_header()
        return self._begun

    def _read_header(self) -> bool:
        """False until all of it has come."""
        at, frame_bytes = _SIGNATURE_BYTES, 0
        while at + 8 <= len(self._held):
            chunk, size = struct.unpack_from("<4sI", self._held, at)
            if chunk == b"data" and frame_bytes:
                self._open_codec(self._held[: at + 8] + bytes(frame_bytes), frame_bytes)
                self._held, self._left = self._held[at + 8 :], size if 0 < size < 0x7FF00000 else np.inf
                return True
            if chunk == b"fmt ":
                frame_bytes = int.from_bytes(self._held[at + 20 : at + 22], "little")
            if (at := at + 8 + size + size % 2) > _LONGEST_HEADER:
                raise AudioError("the WAV header is damaged", self._place)
        return False

    def _open_codec(self, header: bytes, frame_bytes: int) -> None:
        import av

        from wfst_asr.io.media import sound_of

        with sound_of(header, self._place) as stream:
            found = stream.codec_context
            if not found.name.startswith("pcm_"):
                raise AudioError(f"{found.codec.long_name} cannot be streamed; send PCM", self._place)
            check_rate(found.sample_rate, self._place.file)
            self._codec = av.CodecContext.create(found.name, "r")
            self._codec.sample_rate, self._codec.layout = found.sample_rate, found.layout
            self.rate, self._frame_bytes = found.sample_rate, frame_bytes

    def _decode(self, data: bytes) -> Array:
        if self._codec is None:
            return self._plain(data)[:, None]
        import av

        from wfst_asr.io.media import in_blocks, samples_of

        try:
            return np.concatenate([samples_of(one) for one in in_blocks(self._codec.decode(av.Packet(data)), None)])
        except (av.FFmpegError, ValueError) as cause:
            raise AudioError("the samples do not fit their WAV header", self._place) from cause


def piped_blocks(pipe: IO[bytes], rate: int, *, raw_rate: int, encoding: str = "pcm16") -> Iterator[Array]:
    """Mono blocks at `rate`, as they come. Formats other than PCM and WAV are read to their end first."""
    data = pipe.read(_SIGNATURE_BYTES)
    if _OTHER_FORMATS.match(data):
        yield from audio_blocks(data + pipe.read(), rate)
        return
    read, convert = PcmReader(raw_rate, "stdin", encoding), None
    while data:
        if len(frames := read(data)):
            convert = convert or Converter(read.rate, rate, "stdin")
            yield convert(frames)
        data = pipe.read(_READ_BYTES * max(read.rate // 16_000, 1))
    if convert:
        yield convert.finish()
