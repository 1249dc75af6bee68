"""The WebSocket of Vosk's clients and of Asterisk, with plain HTTP on the same port."""

from __future__ import annotations

import asyncio
import json
import logging
import traceback
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, unquote_plus

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.typing import Subprotocol

from wfst_asr.errors import AsrError
from wfst_asr.io.samples import check_rate
from wfst_asr.server import documents
from wfst_asr.server.access import MOST_MESSAGE_BYTES, binding
from wfst_asr.server.aeap import SUBPROTOCOL, AsteriskSession
from wfst_asr.server.logs import log
from wfst_asr.server.memory import Full
from wfst_asr.server.replies import Reply, error_reply
from wfst_asr.server.service import Service, Visit
from wfst_asr.server.session import Session

_MOST_SILENT_SOCKETS = 300
_LIMITS: dict[str, Any] = {
    "max_size": MOST_MESSAGE_BYTES,
    "max_queue": 4,
    "compression": None,
    "ping_interval": None,
    "close_timeout": 0.5,
}

# The library logs a traceback for every client that hangs up rudely.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


@asynccontextmanager
async def serving(service: Service, port: int, rate: int = 8_000, *, partials: bool = True) -> AsyncIterator[str]:
    """Serve for as long as the block runs. Yields the address."""
    (access := service.access).check(has_tokens=True)
    check_rate(rate, "--rate")
    waiting: dict[ServerConnection, None] = {}
    visits: dict[ServerConnection, Visit] = {}
    work: dict[ServerConnection, asyncio.Task[None]] = {}

    class Counted(ServerConnection):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            waiting[self] = None
            if len(waiting) > _MOST_SILENT_SOCKETS:  # sockets that say nothing must not lock others out
                waiting.pop(oldest := next(iter(waiting)))
                oldest.transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            waiting.pop(self, None)
            if self in visits:
                service.leave(visits.pop(self))
            if self in work:  # nobody is left to hear the answer
                work[self].cancel()

    def screen(connection: ServerConnection, request: Request) -> Response | None:
        if response := _plain_answer(service, connection, request):
            return response
        try:
            if connection in waiting:
                visits[connection] = service.admit()
                del waiting[connection]
        except Full as error:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, f"{error}\n")
        return None

    async def handle(connection: ServerConnection) -> None:
        if not (visit := visits.get(connection)):
            return
        session = (
            AsteriskSession(service, visit, rate, partial(_send, connection))
            if connection.subprotocol
            else Session(service, visit, rate, partials)
        )
        work[connection] = asyncio.create_task(_converse(connection, session, visit, access.idle_timeout))
        try:
            with suppress(ConnectionClosed, asyncio.CancelledError):
                await work[connection]
        except Exception as fault:  # its message could quote the client
            visit.ending = "fault"
            for line in type(fault).__name__, *"".join(traceback.format_tb(fault.__traceback__)).splitlines():
                log.error("%s", line)
            raise
        finally:
            del work[connection]
            session.close()

    with binding(access, port):
        server = await serve(
            handle,
            access.host,
            port,
            process_request=screen,
            create_connection=Counted,
            select_subprotocol=lambda _, offered: Subprotocol(SUBPROTOCOL) if SUBPROTOCOL in offered else None,
            logger=_QUIET,
            server_header=None,
            **_LIMITS,
        )
    try:
        with service.running():
            yield access.address("ws", next(iter(server.sockets)).getsockname()[1])
    finally:
        server.close()
        for connection in waiting:
            connection.transport.abort()
        for visit in visits.values():
            visit.ending = "shutdown"
        for task in work.values():
            task.cancel()
        await server.wait_closed()


def _plain_answer(service: Service, connection: ServerConnection, request: Request) -> Response | None:
    """None for a WebSocket that may connect."""
    (path, _, query), header, access = request.path.partition("?"), request.headers.get_all, service.access
    is_socket = bool(header("Upgrade"))
    if not (document := None if is_socket else documents.for_operator(service, path)):
        origins: Sequence[str | None] = header("Origin") or [None] * (not is_socket)  # a browser's socket has one
        if not all(access.accepts_page(origin, "".join(header("Host"))) for origin in origins):
            service.refused("origin")
            return connection.respond(HTTPStatus.FORBIDDEN, "this origin or host name is refused; see --allow-origin\n")
        document = None if is_socket else documents.for_author(service, path)
    typed = [part.removeprefix("token=") for part in query.split("&") if part.startswith("token=")]
    tokens = [read(token) for token in typed for read in (str, unquote, unquote_plus)]  # people paste them unescaped
    tokens += [value.removeprefix("Bearer ") for value in header("Authorization")]
    if (not document or document.needs_token) and not access.accepts_token(tokens):
        service.refused("token")
        return connection.respond(HTTPStatus.UNAUTHORIZED, "add ?token=… to the address\n")
    if not document:
        return None if is_socket else connection.respond(HTTPStatus.NOT_FOUND, "not found\n")
    response = connection.respond(HTTPStatus.OK, document.text)
    del response.headers["Content-Type"]
    response.headers.update(documents.HEADERS | {"Content-Type": document.media_type})
    return response


async def _send(connection: ServerConnection, reply: Reply) -> None:
    await connection.send(json.dumps(reply))


async def _converse(
    connection: ServerConnection, session: Session | AsteriskSession, visit: Visit, idle_timeout: float
) -> None:
    code = CloseCode.NORMAL_CLOSURE
    while not session.ended:
        try:
            async with asyncio.timeout(idle_timeout):
                message = await connection.recv()
        except TimeoutError:
            visit.ending = "idle"
            return await connection.close(CloseCode.GOING_AWAY, "idle for too long")
        try:
            reply = await session.answer(message)
            visit.ending = "eof" if session.ended else visit.ending
        except AsrError as error:
            reply, session.ended, visit.ending = error_reply(error), True, "error"
            code = CloseCode.TRY_AGAIN_LATER if isinstance(error, Full) else CloseCode.POLICY_VIOLATION
        if reply is not None:
            try:
                async with asyncio.timeout(idle_timeout):
                    await _send(connection, reply)
            except TimeoutError:  # it is not reading, so it would not read a goodbye either
                visit.ending = "idle"
                return connection.transport.abort()
    return await connection.close(code)
