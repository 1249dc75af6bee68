"""One call's conversation in the Asterisk External Application Protocol, as `res_speech_aeap` speaks it.

Asterisk waits one second for the answer to a request, and a later answer can crash it. So audio is decoded, and
settings are compiled, in tasks of their own, and a request is answered from whatever is known at the time.
"""

from __future__ import annotations

import asyncio
import json
import re
import time
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from wfst_asr.errors import AsrError
from wfst_asr.result import Result
from wfst_asr.server.config import NUMBERS
from wfst_asr.server.listener import MOST_MESSAGE_SECONDS, Listener
from wfst_asr.server.memory import Full
from wfst_asr.server.replies import Reply
from wfst_asr.server.service import Service, Visit
from wfst_asr.server.session import parsed

SUBPROTOCOL = "speech_to_text"
_CODECS = {"ulaw": ("mulaw", 8_000), "alaw": ("alaw", 8_000), "slin": ("pcm16", 8_000)}
"""Asterisk calls its wider linear formats "slin" too, and does not give their rate."""
_READINGS, _FULL_SCORE = 5, 1_000
_STRAY_FRAMES = 3
"""Asterisk may send a frame or two after it has taken a result, before its dialplan moves on."""
_PATIENCE_SECONDS, _LATEST_SECONDS = 0.3, 0.8
"""How long a request waits for settings to compile, and the age past which it is not answered at all."""
_TICK_SECONDS = 0.05
_MOST_WAITING_BYTES, _MOST_WAITING_SETTINGS = MOST_MESSAGE_SECONDS * 16_000, 100


class AsteriskSession:
    ended = False
    """Only Asterisk ends a call."""

    def __init__(self, service: Service, visit: Visit, rate: int, send: Callable[[Reply], Awaitable[None]]) -> None:
        self._listener, self._send = Listener(service, visit, rate, partials=False), send
        self._result: Result | None = None
        self._untaken: str | None = None
        """The id of the result that Asterisk has yet to answer."""
        self._stray_frames, self._is_nbest = 0, False
        self._faults: dict[tuple[str, str], str] = {}
        """Why a setting failed, by the served grammar that it was for, or "", and by its own name."""
        self._audio, self._audio_bytes = deque[bytes](), 0
        self._hearing: asyncio.Task[None] | None = None
        self._settings: set[asyncio.Task[str]] = set()
        self._in_order = asyncio.Lock()
        self._ticks = deque([time.monotonic()], maxlen=3)
        self._ticking = asyncio.create_task(self._tick())

    def close(self) -> None:
        """Free the audio and the graphs now: an exception that names this session may outlive it."""
        self._stop_hearing()
        for task in self._ticking, *self._settings:
            task.cancel()
        self._listener.close()

    async def answer(self, message: str | bytes) -> Reply | None:
        if isinstance(message, bytes):
            self._take_audio(message)
            return None
        match request := parsed(message):
            case {"response": _, "id": number}:
                self._untaken = None if number == self._untaken else self._untaken
                return None
            case {"request": str(name), "id": number}:
                deadline = self._ticks[0] + _LATEST_SECONDS
                self._stop_hearing()  # a dialplan sends requests only once a prompt is over
                try:
                    fields = await self._respond(request)
                except AsrError as error:
                    fields = {"error_msg": str(error)}
                return {"response": name, "id": number} | fields if time.monotonic() < deadline else None
        raise AsrError("a text message must be an AEAP request or response")

    async def _tick(self) -> None:
        """A message cannot have come before the oldest tick, so that tells how long a stalled server has kept it."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._ticks.append(time.monotonic())

    async def _respond(self, request: dict[str, Any]) -> Reply:
        match request:
            case {"request": "setup", "codecs": [{"name": str(codec)}, *_]}:
                if codec not in _CODECS:
                    raise AsrError(f"set codecs in aeap.conf to one of {', '.join(_CODECS)}")
                params = request.get("params")
                await self._begin(self._set_up(codec, params if isinstance(params, dict) else {}))
                return {"codecs": [{"name": codec}]}
            case {"request": "set", "params": dict(params)}:
                await self._begin(self._set_all(params))
                return {}
            case {"request": "get", "params": [str(name), *_]}:
                if self._settings:
                    await asyncio.wait(self._settings, timeout=_PATIENCE_SECONDS)
                return {"params": {name: self._results() if name == "results" else _field(self._outcome(), name)}}
        raise AsrError("the requests are setup, set and get, each with its parameters")

    async def _begin(self, change: Coroutine[Any, Any, None]) -> None:
        """Start a change of settings, after any earlier ones. Its error is raised if it comes in time to be told."""
        if len(self._settings) >= _MOST_WAITING_SETTINGS:
            change.close()
            raise AsrError(f"past the limit of {_MOST_WAITING_SETTINGS} settings that wait to be compiled")

        async def in_its_turn() -> str:
            try:
                async with self._in_order:
                    await change
            except AsrError as error:
                return str(error)
            finally:
                change.close()
            return ""

        task = asyncio.create_task(in_its_turn())
        self._settings.add(task)
        task.add_done_callback(self._settings.discard)
        await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
        if task.done() and task.result():
            raise AsrError(task.result())

    async def _set_up(self, codec: str, params: Mapping[str, Any]) -> None:
        encoding, rate = _CODECS[codec]
        await self._listener.configure({"encoding": encoding, "sample_rate": rate, "max_alternatives": _READINGS})
        await self._set_all(params)

    async def _set_all(self, params: Mapping[str, Any]) -> None:
        for name, value in params.items():
            await self._set(name, str(value))

    async def _set(self, name: str, value: str) -> None:
        listener = self._listener
        if name == "results_type":
            self._is_nbest = value.lower() == "nbest"
        elif name == "grammar":
            names = re.findall(r"[^\s,]+", value) or [None]
            await self._change_grammar(("", name), {"grammar": names if names[1:] else names[0]})
        elif name.startswith("list."):
            entries = [one.strip() for one in value.split(",")] if value else None
            await self._change_list(name, {name[5:]: entries})
        elif name == "dtmf":
            self._result = None
            if fault := self._fault():
                raise AsrError(fault)
            self._result = await listener.whole_entry(value)
        elif name in NUMBERS:
            await listener.configure({name: _number(value) if value else None})
        else:
            raise AsrError(f"there is no setting '{name[:50]}'")

    async def _change_list(self, name: str, slots: Mapping[str, Any]) -> None:
        """With no grammar set, nothing tells whose list it is, so no grammar answers until it is set again."""
        if ("", "grammar") in self._faults:
            self._faults["", name] = f"set a grammar first, and then {name}"
            raise AsrError(self._faults["", name])
        self._faults.pop(("", name), None)
        await self._change_grammar((self._listener.config.grammar, name), {"slots": slots})

    async def _change_grammar(self, setting: tuple[str, str], config: Mapping[str, Any]) -> None:
        """A dialplan goes on after an error, and the grammar as it was must not answer the next prompt."""
        self._result, self._faults[setting] = None, f"{setting[1]} could not be set"
        try:
            await self._listener.configure(config)
        except AsrError as error:
            self._faults[setting] = str(error)
            raise
        del self._faults[setting]

    def _fault(self) -> str:
        """Why nothing can be heard with the grammars that are active, if that is so."""
        active = "", *(self._listener.config.together or [self._listener.config.grammar])
        return next((why for (grammar, _), why in self._faults.items() if grammar in active), "")

    def _outcome(self) -> Result:
        if self._settings:
            return Result("error", error="the server is still compiling this call's settings")
        if fault := self._fault():
            return Result("error", error=fault)
        return self._result or Result("no-speech")

    def _take_audio(self, audio: bytes) -> None:
        if self._hearing and self._hearing.done():
            self._hearing.result()  # its error, if it had one, ends the call
            self._hearing = None
        if self._result and (self._untaken or self._stray_frames):
            self._stray_frames -= not self._untaken
            return
        self._result = None
        self._audio.append(audio)
        self._audio_bytes += len(audio)
        if self._audio_bytes > _MOST_WAITING_BYTES:
            raise Full("the server is too far behind this call; try again later")
        self._hearing = self._hearing or asyncio.create_task(self._hear())

    async def _hear(self) -> None:
        async with self._in_order:
            await self._listener.follow_the_files()
            results: list[Result] = []
            while self._audio and not results:
                audio = self._audio.popleft()
                self._audio_bytes -= len(audio)
                results = [] if self._fault() else await self._listener.hear(audio)
        if results:
            self._drop_audio()
            accepted = tuple(one for one in results if one.ok)
            several = Result("no-match", reason="several commands", alternatives=accepted)
            self._result = several if accepted[1:] else (*accepted, *results)[0]
            self._untaken, self._stray_frames = str(uuid.uuid4()), _STRAY_FRAMES
            await self._send({"request": "set", "id": self._untaken, "params": {"results": self._results()}})

    def _stop_hearing(self) -> None:
        """What is still being decoded is dropped, or its result would answer the next prompt."""
        if self._hearing and not self._hearing.cancel():
            self._hearing.exception()  # nobody is left to be told of it
        self._hearing = None
        self._drop_audio()

    def _drop_audio(self) -> None:
        self._audio.clear()
        self._audio_bytes = 0
        self._listener.forget()

    def _results(self) -> list[Reply]:
        """Only what was accepted, and the best last: Asterisk turns the list round."""
        if not (result := self._outcome()).ok:
            return []
        readings = result, *(result.alternatives[1:] if self._is_nbest else ())
        return [
            {
                "text": one.text,
                "score": round(_FULL_SCORE * one.confidence),
                "grammar": one.grammar or self._listener.config.grammar,
                "best": 0,
            }
            for one in reversed(readings)
        ]


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # for `Config` to refuse


def _field(result: Result, name: str) -> str:
    """Such as `value`, `slot.room`, or `0/value` for the likeliest reading of an answer that is unsure."""
    if found := re.fullmatch("([0-9]{1,2})/(.*)", name):
        readings, name = result.alternatives or (result,), found[2]
        result = readings[int(found[1])] if int(found[1]) < len(readings) else Result("no-match")
    fields = result.to_json() | {
        "reason": result.reason,
        "error": result.error,
        "heard": result.heard,
        "grammar": result.grammar,
        "mode": result.mode,
    }
    fields["value"] = (
        next(iter(result.slots.values())) if len(result.slots) == 1 else result.slots or result.intent or result.text
    )
    if not name.startswith("slot.") and name not in fields:
        raise AsrError(f"a result has no '{name[:50]}'")
    value = result.slots.get(name[5:]) if name.startswith("slot.") else fields[name]
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
