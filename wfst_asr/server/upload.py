"""A file that the page sends to have it read, so that it takes whatever `decode` does. It is never written to disk."""

from __future__ import annotations

import base64
from collections.abc import Iterator

from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.io.audio import audio_blocks
from wfst_asr.server.replies import Reply

MOST_BYTES, MOST_SECONDS = 200_000_000, 3_600


class Upload:
    def __init__(self, size: object, rate: int) -> None:
        if type(size) is not int or not 0 <= size <= MOST_BYTES:
            raise AsrError(f"a file must be within the limit of {MOST_BYTES // 1_000_000} MB")
        self.size, self.missing, self._rate, self._samples = size, size, rate, 0
        self._data = bytearray()
        self._blocks: Iterator[Array] | None = None

    def add(self, data: bytes) -> None:
        if len(data) > self.missing:
            raise AsrError("the file is longer than was announced")
        self._data += data
        self.missing -= len(data)

    def next_block(self) -> Reply:
        """A few seconds, as 16-bit samples in base64. After the last, `pcm` is null."""
        if not self._blocks:
            self._blocks, self._data = audio_blocks(bytes(self._data), self._rate), bytearray()
        if (block := next(self._blocks, None)) is None:
            return {"pcm": None}
        self._samples += len(block)
        if self._samples > MOST_SECONDS * self._rate:
            raise AsrError("it is past the limit of one hour")
        return {"pcm": base64.b64encode((block * 32768).round().clip(-32768, 32767).astype("<i2").tobytes()).decode()}
