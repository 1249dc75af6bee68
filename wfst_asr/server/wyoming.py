"""Home Assistant's Wyoming protocol."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info
from wyoming.ping import Pong

from wfst_asr import __version__
from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError, GrammarError
from wfst_asr.io.samples import Converter, Pcm16
from wfst_asr.result import Result
from wfst_asr.server.access import MOST_MESSAGE_BYTES, binding
from wfst_asr.server.announcing import announced
from wfst_asr.server.documents import Document, for_operator
from wfst_asr.server.fallback import fallback_text
from wfst_asr.server.served import DEFAULT
from wfst_asr.server.service import Service, Visit

LONGEST_SECONDS = 60
_ROUTINE = "describe", "ping"
_SPARE_SOCKETS = 16
"""For monitors, and for telling a client that it is one too many."""


@asynccontextmanager
async def serving(
    service: Service, port: int, fallback: str | None = None, zeroconf: str | None = None
) -> AsyncIterator[str]:
    """Serve for as long as the block runs. Yields the address.

    The served grammar `fallback` transcribes speech that is far from any command. `zeroconf` is a name to announce.
    """
    (access := service.access).check(has_tokens=False)
    clients = dict[asyncio.StreamWriter, Any]()

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients[writer] = asyncio.current_task()
        try:
            with suppress(OSError, EOFError):  # a timeout is an OSError too
                try:
                    if len(clients) > access.max_connections + _SPARE_SOCKETS:
                        return
                    await _converse(service, fallback, reader, writer)
                except AsrError as error:
                    await asyncio.wait_for(async_write_event(Error(str(error)).event(), writer), 1)
        finally:
            del clients[writer]
            writer.transport.abort()

    with binding(access, port):
        server = await asyncio.start_server(handle, access.host, port)
    try:
        with service.running():
            host, port, *_ = server.sockets[0].getsockname()
            async with announced(zeroconf, host, port) if zeroconf else nullcontext():
                yield access.address("tcp", port)
    finally:
        server.close()
        for writer in clients:
            writer.transport.abort()
        await asyncio.gather(*clients.values())


async def _converse(
    service: Service, fallback: str | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    patience = service.access.idle_timeout
    if (line := await asyncio.wait_for(_line(reader), patience)).startswith(b"GET "):
        return await asyncio.wait_for(_answer_http(service, line, reader, writer), patience)
    session = _Session(service, visit := service.admit(), fallback)
    try:
        while True:
            if reply := await session.answer(await asyncio.wait_for(_read(line, reader), patience)):
                await asyncio.wait_for(async_write_event(reply, writer), patience)
            line = await asyncio.wait_for(_line(reader), patience)
    except (AsrError, TimeoutError) as error:
        visit.ending = "error" if isinstance(error, AsrError) else "idle"
        raise
    finally:
        service.leave(visit, is_routine=session.has_only_asked and visit.ending == "hung-up")


async def _answer_http(
    service: Service, request: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """A monitor's requests come to the same port."""
    while (await _line(reader)).strip():
        pass
    document = for_operator(service, request[4:].decode("latin-1").partition(" ")[0].partition("?")[0])
    status, (text, media_type, _) = "200 OK" if document else "404 Not Found", document or Document("not found\n")
    head = f"HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {len(body := text.encode())}\r\n"
    writer.write(f"{head}Connection: close\r\n\r\n".encode() + body)
    writer.close()
    await writer.wait_closed()


class _Session:
    """The client finds the end of speech, so each request is decoded whole."""

    def __init__(self, service: Service, visit: Visit, fallback: str | None) -> None:
        self._service, self._visit, self._fallback = service, visit, fallback
        self._grammar: str | None = DEFAULT
        self._asked = set[str]()
        self._rate = service.served[DEFAULT].recognizer.model.scorer.rate
        self._clear()

    @property
    def has_only_asked(self) -> bool:
        """Home Assistant asks what is served every 30 s."""
        return bool(self._asked) and "" not in self._asked

    async def answer(self, event: Event) -> Event | None:
        data = event.data
        self._asked.add(event.type if event.type in _ROUTINE else "")
        match event.type:
            case "describe":
                return self._info().event()
            case "ping":
                return Pong(data.get("text")).event()
            case "transcribe":  # clients that were set up for another server send its models' names
                self._grammar = await self._service.served.choose(
                    str(data.get("name")), str(data.get("language") or "")
                )
            case "audio-start":
                self._clear()
            case "audio-chunk":
                self._add(data, event.payload or b"")
            case "audio-stop":
                return (await self._transcript()).event()
        return None

    async def _transcript(self) -> Transcript:
        if self._grammar is None:
            return Transcript("")
        service, served, began = self._service, self._service.served[self._grammar], time.monotonic()
        samples = np.concatenate([*self._blocks, self._resample.finish()] if self._resample else [np.zeros(0)])
        self._clear()
        self._visit.received(seconds := len(samples) / self._rate)
        service.metrics.audio.inc(seconds)
        try:
            job = partial(served.for_text.decode, samples, rate=self._rate)
            result = await service.decoding.run(job, began)
        except GrammarError as error:  # a tag that fails costs one result
            result = Result("error", error=str(error))
        service.report(self._visit, self._grammar, result, time.monotonic() - began, samples, self._rate)
        text, dictation = result.written, service.served[self._fallback].recognizer if self._fallback else None
        if dictation and dictation.language == served.recognizer.language and result.status == "no-match":
            text = await service.decoding.run(
                partial(fallback_text, result, served.for_text, dictation, samples), began
            )
        return Transcript(text, language=served.language)

    def _clear(self) -> None:
        self._blocks: list[Array] = []
        self._resample: Converter | None = None
        self._layout: list[Any] = []
        self._rest, self._seconds, self._check_not_floats = b"", 0.0, Pcm16()

    def _add(self, data: dict[str, Any], payload: bytes) -> None:
        rate, width, channels = layout = [data.get(name) for name in ("rate", "width", "channels")]
        if not (type(rate) is type(width) is type(channels) is int and 1 <= width <= 4 and 1 <= channels <= 8):
            raise AsrError("an audio chunk needs a rate, a width of 1 to 4 bytes, and 1 to 8 channels")
        if self._resample is None:
            self._resample, self._layout = Converter(rate, self._rate), layout
        self._seconds += max(len(payload) / math.prod(self._layout), 1e-3)
        if layout != self._layout or self._seconds > LONGEST_SECONDS:
            raise AsrError(
                f"a request must keep one audio format, and stay within the limit of {LONGEST_SECONDS} seconds"
            )
        if width == 2:
            self._check_not_floats(payload)
        payload = self._rest + payload
        frames = len(payload) // (width * channels)
        widened = np.zeros((frames * channels, 4), np.uint8)  # signed little-endian samples of any width, as int32
        widened[:, 4 - width :] = np.frombuffer(payload, np.uint8, frames * channels * width).reshape(-1, width)
        self._rest = payload[frames * channels * width :]
        self._blocks.append(self._resample(widened.view("<i4").reshape(frames, channels)))

    def _info(self) -> Info:
        about = Attribution("wfst-asr", ""), True
        models = [
            AsrModel("grammar" if name == DEFAULT else name, *about, "A grammar", __version__, languages)
            for name in self._service.served.grammars
            if name != self._fallback and (languages := self._service.served.languages(name))
        ]
        return Info([AsrProgram("wfst-asr", *about, "Speech recognition against a grammar", __version__, models)])


async def _line(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readuntil()
    except asyncio.LimitOverrunError:
        raise AsrError("not a Wyoming event") from None


class _Bounded(asyncio.StreamReader):
    """The rest of an event whose line has been read. The library would believe any length that a client announces."""

    def __init__(self, line: bytes, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self.feed_data(line)
        self._rest = reader

    async def readexactly(self, n: int) -> bytes:
        if n > MOST_MESSAGE_BYTES:
            raise AsrError(f"an event is past the limit of {MOST_MESSAGE_BYTES:,} bytes")
        return await self._rest.readexactly(n)


async def _read(line: bytes, reader: asyncio.StreamReader) -> Event:
    with suppress(TypeError, KeyError, AttributeError, RecursionError):
        if event := await async_read_event(_Bounded(line, reader)):
            return Event(event.type, {**(event.data or {})}, event.payload)
    raise AsrError("not a Wyoming event")
