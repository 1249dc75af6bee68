"""One call's conversation in the Asterisk External Application Protocol, as `res_speech_aeap` speaks it."""

from __future__ import annotations

import json
import re
import uuid
from typing import Any

from wfst_asr.errors import AsrError
from wfst_asr.result import Result
from wfst_asr.server.config import NUMBERS
from wfst_asr.server.replies import Reply
from wfst_asr.server.service import Service, Visit
from wfst_asr.server.session import Session, parsed

SUBPROTOCOL = "speech_to_text"
_CODECS = {"ulaw": ("mulaw", 8_000), "alaw": ("alaw", 8_000), "slin": ("pcm16", 8_000)}
"""Asterisk calls its wider linear formats "slin" too, and does not give their rate."""
_READINGS, _FULL_SCORE = 5, 1_000
_STRAY_FRAMES = 3
"""Asterisk may send a frame or two after it has taken a result, before its dialplan moves on."""


class AsteriskSession(Session):
    def __init__(self, service: Service, visit: Visit, rate: int, partials: bool) -> None:
        super().__init__(service, visit, rate, partials=False)
        self._result: Result | None = None
        self._untaken: str | None = None
        """The id of the result that Asterisk has yet to answer."""
        self._stray_frames, self._is_nbest, self._has_grammar = 0, False, True

    async def answer(self, message: str | bytes) -> Reply | None:
        await self._listener.follow_the_files()
        if isinstance(message, bytes):
            return await self._hear(message)
        match request := parsed(message):
            case {"response": _, "id": number}:
                self._untaken = None if number == self._untaken else self._untaken
                return None
            case {"request": str(name), "id": number}:
                try:
                    return {"response": name, "id": number} | await self._done(request)
                except AsrError as error:
                    return {"response": name, "id": number, "error_msg": str(error)}
        raise AsrError("a text message must be an AEAP request or response")

    async def _done(self, request: dict[str, Any]) -> Reply:
        match request:
            case {"request": "setup", "codecs": [{"name": str(codec)}, *_]}:
                if codec not in _CODECS:
                    raise AsrError(f"set codecs in aeap.conf to one of {', '.join(_CODECS)}")
                audio = dict(zip(("encoding", "sample_rate"), _CODECS[codec], strict=True))
                await self._listener.configure(audio | {"max_alternatives": _READINGS})
                if params := request.get("params"):
                    await self._done({"request": "set", "params": params})
                return {"codecs": [{"name": codec}]}
            case {"request": "set", "params": dict(params)}:
                for name, value in params.items():
                    await self._set(name, str(value))
                return {}
            case {"request": "get", "params": [str(name), *_]}:
                return {"params": {name: self._results() if name == "results" else _field(self._result, name)}}
        raise AsrError("the requests are setup, set and get, each with its parameters")

    async def _set(self, name: str, value: str) -> None:
        listener = self._listener
        if name == "results_type":
            self._is_nbest = value.lower() == "nbest"
        elif name == "dtmf" and not self._has_grammar:
            raise AsrError("set a grammar first")
        elif name == "dtmf":  # Asterisk collects a whole entry itself, so all of it must be one answer
            listener.forget()
            self._result = None
            first, *more = [*await listener.press(value), *await listener.finish()] or [Result("no-speech")]
            self._result = Result("no-match", reason="not in the grammar", mode="dtmf") if more else first
        elif name == "grammar":
            listener.forget()
            self._result = None
            names, self._has_grammar = re.findall(r"[^\s,]+", value) or [None], False
            await listener.configure({"grammar": names if names[1:] else names[0]})
            self._has_grammar = True
        elif name.startswith("list."):
            await listener.configure(
                {"slots": {name[5:]: [one.strip() for one in value.split(",")] if value else None}}
            )
        elif name in NUMBERS:
            await listener.configure({name: _number(value) if value else None})
        else:
            raise AsrError(f"there is no setting '{name[:50]}'")

    async def _hear(self, audio: bytes) -> Reply | None:
        if self._result and (self._untaken or self._stray_frames):
            self._stray_frames -= not self._untaken
            return None
        self._result = None
        if not self._has_grammar:  # a dialplan goes on after an error, and the last turn's grammar must not answer
            return None
        if not (results := await self._listener.hear(audio)):
            return None
        self._listener.forget()
        accepted = tuple(one for one in results if one.ok)
        several = Result("no-match", reason="several commands", alternatives=accepted)
        self._result = several if accepted[1:] else (*accepted, *results)[0]
        self._untaken, self._stray_frames = str(uuid.uuid4()), _STRAY_FRAMES
        return {"request": "set", "id": self._untaken, "params": {"results": self._results()}}

    def _results(self) -> list[Reply]:
        """Only what was accepted, and the best last: Asterisk turns the list round."""
        if not (result := self._result) or not result.ok:
            return []
        grammar, readings = (
            self._listener.config.grammar,
            (result, *(result.alternatives[1:] if self._is_nbest else ())),
        )
        return [
            {
                "text": one.text,
                "score": round(_FULL_SCORE * one.confidence),
                "grammar": one.grammar or grammar,
                "best": 0,
            }
            for one in reversed(readings)
        ]


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # for `Config` to refuse


def _field(result: Result | None, name: str) -> str:
    """Such as `value`, `slot.room`, or `0/value` for the likeliest reading of an answer that is unsure."""
    result = result or Result("no-speech")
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
