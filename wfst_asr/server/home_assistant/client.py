"""Home Assistant's WebSocket API. This only reads."""

from __future__ import annotations

import asyncio
import itertools
import json
import logging
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from wfst_asr.errors import AsrError
from wfst_asr.server.home_assistant.home import Home

TOKEN_VARIABLES = "HOME_ASSISTANT_TOKEN", "SUPERVISOR_TOKEN"
"""An add-on is given the second."""
_CHANGES = [*(f"{kind}_registry_updated" for kind in ("entity", "device", "area", "floor")), "automation_reloaded"]
_ANSWER_SECONDS, _SETTLING_SECONDS, _LOOK_SECONDS = 20.0, 1.0, 30.0
_MOST_MESSAGE_BYTES = 128 << 20
_QUIET = logging.Logger("websockets", logging.CRITICAL)
"""At the debug level, the library would log the token."""


class Away(AsrError):
    """Home Assistant cannot be reached just now."""


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """The token goes to the address that the user gave, and nowhere else."""
        return exc


class HomeAssistant:
    def __init__(self, url: str) -> None:
        self._token = next((token for name in TOKEN_VARIABLES if (token := os.environ.get(name, "").strip())), "")
        if not self._token:
            raise AsrError(
                f"set {TOKEN_VARIABLES[0]} to a long-lived access token of an administrator of Home Assistant"
            )
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            scheme = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}[parts.scheme]
            self.address = f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
        except (KeyError, ValueError):
            raise AsrError("write Home Assistant's address as http://homeassistant.local:8123") from None
        path = parts.path.rstrip("/")
        self._uri = f"{scheme}://{parts.netloc}{path if path.endswith('/websocket') else path + '/api/websocket'}"

    async def home(self) -> Home:
        async with self._conversation() as conversation:
            return await conversation.home()

    async def homes(self) -> AsyncIterator[Home]:
        """As it is now, and after each change. Not every change has an event, so it also looks now and then."""
        async with self._conversation() as conversation:
            for kind in _CHANGES:
                await conversation.ask("subscribe_events", event_type=kind)
            while True:
                yield await conversation.home()
                await conversation.wait_for_change()

    @asynccontextmanager
    async def _conversation(self) -> AsyncIterator[_Conversation]:
        try:
            async with _Connect(
                self._uri, proxy=None, logger=_QUIET, max_size=_MOST_MESSAGE_BYTES, close_timeout=1
            ) as socket:
                conversation = _Conversation(socket)
                if (await conversation.receive())["type"] != "auth_required":
                    raise ValueError
                await socket.send(json.dumps({"type": "auth", "access_token": self._token}))
                if (await conversation.receive())["type"] != "auth_ok":
                    raise AsrError(f"Home Assistant at {self.address} refuses the token")
                yield conversation
        except (OSError, WebSocketException) as cause:
            raise Away(f"cannot reach Home Assistant at {self.address} ({type(cause).__name__})") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Away(f"{self.address} does not answer as Home Assistant does") from None


class _Conversation:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self._numbers, self._has_changed = socket, itertools.count(1), False

    async def receive(self, patience: float = _ANSWER_SECONDS) -> dict[str, Any]:
        message = json.loads(await asyncio.wait_for(self._socket.recv(), patience))
        self._has_changed |= message["type"] == "event"
        return message

    async def ask(self, kind: str, otherwise: Any = None, **details: Any) -> Any:
        """`otherwise` is the answer where Home Assistant lacks the command, as it does while it starts."""
        await self._socket.send(json.dumps({"id": (number := next(self._numbers)), "type": kind, **details}))
        while (message := await self.receive())["type"] != "result" or message["id"] != number:
            pass
        if message["success"]:
            return message["result"]
        if message["error"]["code"] == "unauthorized":
            raise AsrError("Home Assistant shows its names only to an administrator; use the token of one")
        if otherwise is None:
            raise Away(f"Home Assistant does not answer {kind}")
        return otherwise

    async def wait_for_change(self) -> None:
        with suppress(TimeoutError):
            while not self._has_changed:
                await self.receive(_LOOK_SECONDS)
            await asyncio.sleep(_SETTLING_SECONDS)

    async def home(self) -> Home:
        if (config := await self.ask("get_config")).get("state", "RUNNING") != "RUNNING":
            raise Away("Home Assistant is starting or stopping")
        self._has_changed = False
        exposed = (await self.ask("homeassistant/expose_entity/list"))["exposed_entities"]
        states = {one["entity_id"]: one for one in await self.ask("get_states")}
        shown = [entity for entity, to in exposed.items() if to.get("conversation") and entity in states]
        entries = await self.ask("config/entity_registry/get_entries", entity_ids=shown)
        entities = set[tuple[str, str]]()
        for entity in shown:
            domain, _, own = entity.partition(".")
            named = {"name": states[entity]["attributes"].get("friendly_name") or own.replace("_", " ")}
            entities.update((name, domain) for name in _names([(entries.get(entity) or {}) | named]))
        pipelines = await self.ask("assist_pipeline/pipeline/list", {"pipelines": []})
        ordered = sorted(pipelines["pipelines"], key=lambda one: one["id"] != pipelines.get("preferred_pipeline"))
        languages = [*(one["stt_language"] for one in ordered if one.get("stt_language")), config["language"]]
        return Home(
            frozenset(entities),
            _names(await self.ask("config/area_registry/list")),
            _names(await self.ask("config/floor_registry/list", [])),
            frozenset((await self.ask("conversation/sentences/list", {"trigger_sentences": []}))["trigger_sentences"]),
            tuple(dict.fromkeys(languages)),
        )


def _names(things: Iterable[dict[str, Any]]) -> frozenset[str]:
    every = (name for one in things for name in (one["name"], *(one.get("aliases") or ())))
    return frozenset(name.strip() for name in every if isinstance(name, str) and name.strip())
