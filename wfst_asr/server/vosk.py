"""vosk-server's WebSocket protocol, and the authors' page on the same port."""

from __future__ import annotations

import asyncio
import base64
import copy
import hashlib
import json
import logging
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from wfst_asr.errors import AsrError
from wfst_asr.io.pcm import PcmReader
from wfst_asr.io.samples import check_rate
from wfst_asr.recognizer.live.stream import Stream
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.result import Result
from wfst_asr.server import compiling
from wfst_asr.server.policy import MOST_MESSAGE_BYTES, Lane, Policy, binding

MOST_ALTERNATIVES = 20
MOST_MESSAGE_SECONDS = 70
_PAGE = Path(__file__).with_name("page.html")

# The library logs a traceback for every client that hangs up rudely.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


@asynccontextmanager
async def serving(
    recognizer: Recognizer,
    policy: Policy,
    port: int,
    rate: int = 8_000,
    grammar_text: str = "",
    *,
    partials: bool = True,
) -> AsyncIterator[str]:
    """Serve for as long as the block runs. Yields the address."""
    policy.check(has_tokens=True)
    check_rate(rate, "--rate")
    decoding, compiler = Lane(), Lane(1)
    sockets: set[ServerConnection] = set()
    admitted: set[ServerConnection] = set()
    work: dict[ServerConnection, asyncio.Task[None]] = {}
    page = _PAGE.read_text(encoding="utf-8")

    class Counted(ServerConnection):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            sockets.add(self)
            if len(waiting := sockets - admitted) > policy.max_connections + 16:
                next(iter(waiting - {self})).transport.abort()  # sockets that say nothing must not lock others out

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            sockets.discard(self)
            admitted.discard(self)
            if self in work:  # nobody is left to hear the answer
                work[self].cancel()

    def screen(connection: ServerConnection, request: Request) -> Response | None:
        (path, _, query), header = request.path.partition("?"), request.headers.get_all
        bearers = [value.removeprefix("Bearer ") for value in header("Authorization")]
        origins: Sequence[str | None] = header("Origin") or [None] * (
            not header("Upgrade")
        )  # a browser's socket has one
        if not all(policy.accepts_page(origin, "".join(header("Host"))) for origin in origins):
            return connection.respond(HTTPStatus.FORBIDDEN, "this origin or host name is refused; see --allow-origin\n")
        if not policy.accepts_token(bearers + parse_qs(query).get("token", [])):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "add ?token=… to the address\n")
        if not header("Upgrade"):
            return _document(connection, path, page, grammar_text)
        if len(admitted) >= policy.max_connections:
            return connection.respond(
                HTTPStatus.SERVICE_UNAVAILABLE, f"past the limit of {policy.max_connections} connections\n"
            )
        admitted.add(connection)
        return None

    async def handle(connection: ServerConnection) -> None:
        session = _Session(recognizer, rate, partials, decoding, compiler)
        work[connection] = asyncio.create_task(_converse(connection, session, policy.idle_timeout))
        try:
            with suppress(ConnectionClosed, asyncio.CancelledError):
                await work[connection]
        except TimeoutError:
            await connection.close(CloseCode.GOING_AWAY, "idle for too long")
        finally:
            del work[connection]
            session.close()

    limits: dict[str, Any] = {
        "max_size": MOST_MESSAGE_BYTES,
        "max_queue": 4,
        "compression": None,
        "ping_interval": None,
        "close_timeout": 0.5,
    }
    with binding(policy, port):
        server = await serve(
            handle,
            policy.host,
            port,
            process_request=screen,
            create_connection=Counted,
            logger=_QUIET,
            server_header=None,
            **limits,
        )
    try:
        yield policy.address("ws", next(iter(server.sockets)).getsockname()[1])
    finally:
        server.close()
        for connection in sockets - admitted:
            connection.transport.abort()
        for task in work.values():
            task.cancel()
        await server.wait_closed()


async def _converse(connection: ServerConnection, session: _Session, idle_timeout: float) -> None:
    code = CloseCode.NORMAL_CLOSURE
    while not session.ended:
        message = await asyncio.wait_for(connection.recv(), idle_timeout)
        try:
            reply = await session.answer(message)
        except AsrError as error:
            reply, code, session.ended = _error(error), CloseCode.POLICY_VIOLATION, True
        if reply is not None:
            try:
                await asyncio.wait_for(connection.send(json.dumps(reply)), idle_timeout)
            except TimeoutError:  # it is not reading, so it would not read a goodbye either
                connection.transport.abort()
                return
    await connection.close(code)


class _Session:
    def __init__(self, recognizer: Recognizer, rate: int, partials: bool, decoding: Lane, compiler: Lane) -> None:
        self._served, self._own = recognizer, copy.copy(recognizer)
        self._rate, self._decoding, self._compiler = rate, decoding, compiler
        self._partials = partials
        self._stream: Stream | None = None
        self._pcm: PcmReader | None = None
        self._alternatives, self._words, self.ended = 0, True, False

    def close(self) -> None:
        """Free the audio and the graph now: an exception that names this session may outlive it."""
        self._stream, self._pcm, self._own = None, None, self._served

    async def answer(self, message: str | bytes) -> dict[str, Any] | None:
        if isinstance(message, bytes):
            return await self._hear(message)
        try:
            command = json.loads(message)
        except (ValueError, RecursionError):
            command = None
        match command:
            case {"config": dict(config)}:
                await self._configure(config)
                return None
            case {"grammar": text}:  # the page's addition to the protocol
                try:
                    self._own.engine = await self._compiler.run(compiling.for_text, self._served, text)
                except AsrError as error:
                    return _error(error)
                graph = self._own.graph
                return {
                    "compiled": True,
                    "guessed": dict(graph.guessed),
                    "notes": graph.grammar.notes if graph.grammar else [],
                }
            case {"eof": _} | {"reset": _}:
                self.ended = "eof" in command
                return self._final(await self._decoding.run(self._stream.finish) if self._stream else [])
        raise AsrError('a text message must be JSON with "config", "eof" or "reset"; audio goes in binary messages')

    async def _configure(self, config: dict[str, Any]) -> None:
        """Vosk also takes a path on the server in `model`. That is ignored."""
        try:
            rate, alternatives = (
                round(float(config.get("sample_rate", self._rate))),
                int(config.get("max_alternatives", self._alternatives)),
            )
        except (TypeError, ValueError, OverflowError):
            raise AsrError("sample_rate and max_alternatives must be numbers") from None
        check_rate(rate, "config")
        alternatives = min(max(alternatives, 0), MOST_ALTERNATIVES)
        if self._pcm and (rate, alternatives) != (self._rate, self._alternatives):
            raise AsrError("sample_rate and max_alternatives cannot change once audio has been sent")
        self._rate, self._alternatives, self._words = rate, alternatives, bool(config.get("words", self._words))
        if config.get("phrase_list"):
            self._own.engine = await self._compiler.run(compiling.for_phrase_list, self._served, config["phrase_list"])

    async def _hear(self, pcm: bytes) -> dict[str, Any]:
        read = self._pcm = self._pcm or PcmReader(self._rate, "audio")
        if not len(frames := read(pcm)) and not self._stream:
            return {"partial": ""}
        if len(frames) > MOST_MESSAGE_SECONDS * read.rate:
            raise AsrError(f"a message is past the limit of {MOST_MESSAGE_SECONDS} seconds of audio")
        self._stream = self._stream or self._own.stream(read.rate, nbest=self._alternatives)
        results, step = [], read.rate // 2  # half a second at a time, taking turns with other clients
        for start in range(0, len(frames), step):
            results += await self._decoding.run(self._stream.feed, frames[start : start + step])
        return self._final(results) if results else {"partial": self._stream.partial.text * self._partials}

    def _final(self, results: Sequence[Result]) -> dict[str, Any]:
        """One message gets one reply, so if several utterances ended in it, they are joined and also listed."""
        accepted = [result for result in results if result.ok] or results[-1:] or [Result("no-speech")]
        reply = self._shown(accepted[-1])
        if len(accepted) > 1:
            each = [self._shown(result) for result in accepted]
            reply |= {"text": " ".join(result.text for result in accepted), "utterances": each}
            reply |= {"result": [word for one in each for word in one.get("result", ())]} if self._words else {}
        if self._alternatives:
            return reply | {
                "alternatives": [
                    dict(reply),
                    *map(self._shown, accepted[-1].alternatives[1:] if len(accepted) == 1 and accepted[0].ok else ()),
                ]
            }
        return reply

    def _shown(self, result: Result) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "text": result.text,
            "status": result.status,
            "intent": result.intent,
            "slots": result.slots,
            "confidence": result.confidence,
            "written": result.written,
            "tags": list(result.tags),
        }
        if result.reason:
            shown |= {"reason": result.reason, "heard": result.heard}
        if result.alternatives and (result.reason or not self._alternatives):  # Vosk's clients act on "alternatives"
            shown["readings"] = [self._shown(one) for one in result.alternatives]
        words = [
            {"word": word.word, "start": word.start, "end": word.end, "conf": word.confidence} for word in result.words
        ]
        return shown | ({"result": words} if self._words and words else {})


def _error(error: AsrError) -> dict[str, Any]:
    return {"error": str(error)} | ({"line": error.place.line, "column": error.place.column} if error.place else {})


def _document(connection: ServerConnection, path: str, page: str, grammar_text: str) -> Response:
    if path not in ("/", "/grammar"):
        return connection.respond(HTTPStatus.NOT_FOUND, "not found\n")
    response = connection.respond(HTTPStatus.OK, page if path == "/" else grammar_text)
    if path == "/":
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
    script, style = (_digest(page, tag) for tag in ("script", "style"))
    response.headers["Content-Security-Policy"] = (
        f"default-src 'none'; script-src {script} blob:; style-src {style}; "
        "connect-src 'self'; img-src data:; frame-ancestors 'none'"
    )
    response.headers.update(
        {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
    )
    return response


def _digest(page: str, tag: str) -> str:
    (content,) = re.findall(f"<{tag}>(.*)</{tag}>", page, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
