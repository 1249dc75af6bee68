"""Home Assistant's Wyoming protocol: a JSON line, then as much data and payload as it announces."""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import numpy as np

from wfst_asr import __version__
from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.io.samples import Converter
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.server.policy import MOST_MESSAGE_BYTES, Lane, Policy, binding

LONGEST_SECONDS = 60

Event = tuple[str, dict[str, Any]]


@asynccontextmanager
async def serving(recognizer: Recognizer, policy: Policy, port: int, language: str = "en") -> AsyncIterator[str]:
    """Serve for as long as the block runs. Yields the address."""
    policy.check(has_tokens=False)
    lane, clients = Lane(), dict[asyncio.StreamWriter, Any]()

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients[writer], session = asyncio.current_task(), _Session(recognizer, language, lane)
        with suppress(OSError, EOFError):  # a timeout is an OSError too
            try:
                if len(clients) > policy.max_connections:
                    raise AsrError(f"past the limit of {policy.max_connections} connections")
                while True:
                    if reply := await session.answer(*await asyncio.wait_for(_read(reader), policy.idle_timeout)):
                        await asyncio.wait_for(_write(writer, reply), policy.idle_timeout)
            except AsrError as error:
                await asyncio.wait_for(_write(writer, ("error", {"text": str(error)})), 1)

    async def handle_and_close(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await handle(reader, writer)
        finally:
            del clients[writer]
            writer.transport.abort()

    with binding(policy, port):
        server = await asyncio.start_server(handle_and_close, policy.host, port)
    try:
        yield policy.address("tcp", server.sockets[0].getsockname()[1])
    finally:
        server.close()
        for writer in clients:
            writer.transport.abort()
        await asyncio.gather(*clients.values())


class _Session:
    """The client finds the end of speech, so each request is decoded whole."""

    def __init__(self, recognizer: Recognizer, language: str, lane: Lane) -> None:
        self._recognizer, self._language, self._lane = recognizer, language, lane
        self._clear()

    async def answer(self, kind: str, data: dict[str, Any], payload: bytes) -> Event | None:
        match kind:
            case "describe":
                return "info", self._info()
            case "ping":
                return "pong", {"text": data.get("text")}
            case "audio-start":
                self._clear()
            case "audio-chunk":
                self._add(data, payload)
            case "audio-stop":
                blocks = [*self._blocks, self._resample.finish()] if self._resample else [np.zeros(0)]
                self._clear()
                result = await self._lane.run(
                    lambda: self._recognizer.decode(np.concatenate(blocks), rate=self._recognizer.model.scorer.rate)
                )
                # Home Assistant finds the meaning itself, so readings that differ only in that are one to it.
                written = (
                    {one.written for one in result.alternatives} if result.reason == "ambiguous" else {result.written}
                )
                return "transcript", {"text": written.pop() if len(written) == 1 else "", "language": self._language}
        return None

    def _clear(self) -> None:
        self._blocks: list[Array] = []
        self._resample: Converter | None = None
        self._layout: list[Any] = []
        self._rest, self._seconds = b"", 0.0

    def _add(self, data: dict[str, Any], payload: bytes) -> None:
        rate, width, channels = layout = [data.get(name) for name in ("rate", "width", "channels")]
        if not (type(rate) is type(width) is type(channels) is int and 1 <= width <= 4 and 1 <= channels <= 8):
            raise AsrError("an audio chunk needs a rate, a width of 1 to 4 bytes, and 1 to 8 channels")
        if self._resample is None:
            self._resample, self._layout = Converter(rate, self._recognizer.model.scorer.rate), layout
        self._seconds += max(len(payload) / math.prod(self._layout), 1e-3)
        if layout != self._layout or self._seconds > LONGEST_SECONDS:
            raise AsrError(
                f"a request must keep one audio format, and stay within the limit of {LONGEST_SECONDS} seconds"
            )
        payload = self._rest + payload
        frames = len(payload) // (width * channels)
        widened = np.zeros((frames * channels, 4), np.uint8)  # signed little-endian samples of any width, as int32
        widened[:, 4 - width :] = np.frombuffer(payload, np.uint8, frames * channels * width).reshape(-1, width)
        self._rest = payload[frames * channels * width :]
        self._blocks.append(self._resample(widened.view("<i4").reshape(frames, channels)))

    def _info(self) -> dict[str, Any]:
        about = {"attribution": {"name": "wfst-asr", "url": ""}, "installed": True, "version": __version__}
        model = {"name": "grammar", "description": "The served grammar", "languages": [self._language]} | about
        return {
            "asr": [
                {"name": "wfst-asr", "description": "Speech recognition against a grammar", "models": [model]} | about
            ]
        }


async def _read(reader: asyncio.StreamReader) -> tuple[str, dict[str, Any], bytes]:
    """The `wyoming` package's own reader believes any length that a client announces."""
    try:
        header = json.loads(await reader.readuntil())
        sizes = [header.get(name) or 0 for name in ("data_length", "payload_length")]
        if not all(0 <= size <= MOST_MESSAGE_BYTES for size in sizes):
            raise AsrError(f"an event is past the limit of {MOST_MESSAGE_BYTES:,} bytes")
        data = {**(header.get("data") or {}), **json.loads(await reader.readexactly(sizes[0]) or b"{}")}
        return header["type"], data, await reader.readexactly(sizes[1])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, asyncio.LimitOverrunError):
        raise AsrError("not a Wyoming event") from None


async def _write(writer: asyncio.StreamWriter, event: Event) -> None:
    data = json.dumps(event[1]).encode()
    writer.write(json.dumps({"type": event[0], "data_length": len(data)}).encode() + b"\n" + data)
    await writer.drain()
