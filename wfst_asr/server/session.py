"""One client's conversation, in vosk-server's protocol."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from wfst_asr.errors import AsrError
from wfst_asr.result import Result
from wfst_asr.server import authoring
from wfst_asr.server.listener import Listener
from wfst_asr.server.replies import Reply, error_reply, final_reply
from wfst_asr.server.service import Service, Visit
from wfst_asr.server.upload import Upload

_QUESTIONS = "file", "next_block", "own_lexicon", *authoring.QUESTIONS


class Session:
    def __init__(self, service: Service, visit: Visit, rate: int, partials: bool) -> None:
        self.ended = False
        self._service, self._listener, self._partials = service, Listener(service, visit, rate, partials), partials
        self._upload: Upload | None = None
        self._broken_draft = ""

    def close(self) -> None:
        """Free the audio and the graphs now: an exception that names this session may outlive it."""
        self._listener.close()
        vars(self).clear()

    async def answer(self, message: str | bytes) -> Reply | None:
        await (listener := self._listener).follow_the_files()
        if isinstance(message, bytes) and self._upload:
            self._upload.add(message)
            return {"missing": self._upload.missing}
        if isinstance(message, bytes):
            return self._reply(await listener.hear(message))
        match command := parsed(message):
            case {"config": dict(config)}:
                _check_keys(command, "config")
                await listener.configure(config)
                return None
            case {"keys": keys}:
                _check_keys(command, "keys")
                return self._reply(await listener.press(keys))
            case {"eof": _} | {"reset": _}:
                self.ended = "eof" in command
                return final_reply(await listener.finish(), listener.config)
            case dict() if command.keys() & {"grammar", *_QUESTIONS}:
                try:
                    return await self._answer_author(command)
                except AsrError as error:
                    return error_reply(error)
        raise AsrError(
            'a text message must be JSON with "config", "keys", "eof" or "reset"; audio goes in binary messages'
        )

    def _reply(self, results: list[Result]) -> Reply:
        if results:
            return final_reply(results, self._listener.config)
        if not (stream := self._listener.stream):
            return {"partial": ""}
        return {"partial": stream.last_partial.text * self._partials} | ({"speech": True} if stream.speaking else {})

    async def _answer_author(self, command: dict[str, Any]) -> Reply:
        service, graphs, listener = self._service, self._service.graphs, self._listener
        if "grammar" in command:
            _check_keys(command, "grammar", "suffix", "lexicon")
            if listener.config.together:
                raise AsrError("a draft takes the place of one served grammar; choose one first")
            draft = command["grammar"], command.get("suffix", ""), command.get("lexicon", {})
            changes = listener.config.changes.with_draft(*draft)
            self._broken_draft = changes.text or ""
            await listener.adopt(listener.config.with_changes(changes))
            self._broken_draft = ""
            reply = await graphs.quick.run(partial(authoring.compiled, listener.recognizer, listener.served))
            unheard = service.served.unheard_lists(listener.config.grammar, listener.recognizer)
            return reply | {"suffix": changes.suffix, "unheard": unheard}
        _check_keys(command, question := next(key for key in _QUESTIONS if key in command))
        if question == "file":
            self._upload, upload = None, Upload(command["file"], listener.config.rate)
            service.budget.charge(upload, upload.size)
            self._upload = upload
            return {"missing": upload.missing}
        if question == "own_lexicon":
            return await graphs.quick.run(partial(authoring.own_lexicon, listener.served))
        if question != "next_block":
            lane, recognizer = graphs.slow if question == "sound_alikes" else graphs.quick, listener.recognizer
            if question == "pronounce" and self._broken_draft:
                recognizer = await lane.run(partial(authoring.in_language_of, self._broken_draft, recognizer))
            return await lane.run(partial(authoring.answer, recognizer, question, command[question]))
        if not self._upload or self._upload.missing:
            raise AsrError("send the whole of a file first")
        return await graphs.quick.run(self._upload.next_block)


def parsed(message: str) -> Any:
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        return None


def _check_keys(command: dict[str, Any], *known: str) -> None:
    if unknown := [key for key in command if key not in known]:
        raise AsrError(f"a '{known[0]}' message has no key '{unknown[0][:50]}'")
