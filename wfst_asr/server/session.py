"""One client's conversation, in vosk-server's protocol."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.io.pcm import PcmReader
from wfst_asr.recognizer.stream import Stream
from wfst_asr.result import Result
from wfst_asr.server import authoring
from wfst_asr.server.client_graphs import Compiled
from wfst_asr.server.config import ENDPOINTS, Config
from wfst_asr.server.logs import log
from wfst_asr.server.replies import Reply, error_reply, final_reply
from wfst_asr.server.service import Service, Visit
from wfst_asr.server.upload import Upload
from wfst_asr.tasks.task import Task

MOST_MESSAGE_SECONDS = 70
_QUESTIONS = "file", "next_block", *authoring.QUESTIONS
_LEAST_SECONDS, _MOST_SECONDS = 0.08, 0.5
"""Of audio in one job. Less is not worth a thread's time, and more would keep other clients waiting."""


class Session:
    def __init__(self, service: Service, visit: Visit, rate: int, partials: bool) -> None:
        self.ended = False
        self._service, self._visit, self._config, self._partials = service, visit, Config(rate), partials
        self._compiled: dict[str, Compiled] = {}
        self._upload: Upload | None = None
        self._served = service.served[self._config.grammar]
        self._recognizer = self._served.recognizer
        self._pcm: PcmReader | None = None
        self._stream: Stream | None = None
        self._held: list[Array] = []
        self._spoken_to = self._config.grammar
        """The grammar of the utterance under way."""
        self._tape = _Tape()

    def close(self) -> None:
        """Free the audio and the graphs now: an exception that names this session may outlive it."""
        vars(self).clear()

    async def answer(self, message: str | bytes) -> Reply | None:
        if self._served is not self._service.served[self._config.grammar]:
            await self._follow_the_files()
        if isinstance(message, bytes) and self._upload:
            self._upload.add(message)
            return {"missing": self._upload.missing}
        if isinstance(message, bytes):
            return await self._hear(message)
        try:
            command = json.loads(message)
        except (ValueError, RecursionError):
            command = None
        match command:
            case {"config": dict(config)}:
                _check_keys(command, "config")
                await self._configure(config)
                return None
            case {"eof": _} | {"reset": _}:
                self.ended = "eof" in command
                return final_reply(await self._decode(finishing=True) if self._pcm else [], self._config)
            case dict() if command.keys() & {"grammar", *_QUESTIONS}:
                try:
                    return await self._answer_author(command)
                except AsrError as error:
                    return error_reply(error)
        raise AsrError('a text message must be JSON with "config", "eof" or "reset"; audio goes in binary messages')

    async def _configure(self, message: dict[str, Any]) -> None:
        config = self._config.updated(message)
        if self._pcm and (config.rate, config.alternatives) != (self._config.rate, self._config.alternatives):
            raise AsrError("sample_rate and max_alternatives cannot change once audio has been sent")
        await self._adopt(config)
        if self._stream and message.keys() & {"grammar", *ENDPOINTS}:
            self._stream.endpointing = config.endpointing

    async def _answer_author(self, command: dict[str, Any]) -> Reply:
        service, graphs = self._service, self._service.graphs
        if "grammar" in command:
            _check_keys(command, "grammar", "suffix", "lexicon")
            draft = command["grammar"], command.get("suffix", ""), command.get("lexicon", {})
            await self._adopt(self._config.with_changes(changes := self._config.changes.with_draft(*draft)))
            reply = await graphs.quick.run(partial(authoring.compiled, self._recognizer, self._served))
            unheard = service.served.unheard_lists(self._config.grammar, self._recognizer)
            return reply | {"suffix": changes.suffix, "unheard": unheard}
        _check_keys(command, question := next(key for key in _QUESTIONS if key in command))
        if question == "file":
            self._upload, upload = None, Upload(command["file"], self._config.rate)
            service.budget.charge(upload, upload.size)
            self._upload = upload
            return {"missing": upload.missing}
        if question != "next_block":
            lane = graphs.slow if question == "sound_alikes" else graphs.quick
            return await lane.run(partial(authoring.answer, self._recognizer, question, command[question]))
        if not self._upload or self._upload.missing:
            raise AsrError("send the whole of a file first")
        return await graphs.quick.run(self._upload.next_block)

    async def _adopt(self, config: Config) -> None:
        """Nothing changes unless it compiles."""
        served, own = self._service.served[config.grammar], self._compiled.get(config.grammar)
        if not own or (own.served, own.changes) != (served, config.changes):
            own = await self._service.graphs.compiled(served, config.changes)
        recognizer = own.recognizer
        self._recognizer = recognizer if config.sensitivity is None else recognizer.with_sensitivity(config.sensitivity)
        self._compiled[config.grammar], self._config, self._served = own, config.with_changes(own.changes), served

    async def _follow_the_files(self) -> None:
        name = self._config.grammar
        try:
            await self._adopt(self._config)
        except AsrError:
            log.warning(
                "connection %d keeps the old grammar '%s', since its own changes need it", self._visit.number, name
            )
            self._served = self._service.served[name]
            self._compiled[name] = replace(kept := self._compiled[name], served=self._served, base=kept)

    async def _hear(self, pcm: bytes) -> Reply:
        if not (self._pcm or self._visit.is_active):
            self._service.check_capacity()
        self._service.check_pace(self._visit)
        read = self._pcm = self._pcm or PcmReader(self._config.rate, "audio")
        if (seconds := len(frames := read(pcm)) / read.rate) > MOST_MESSAGE_SECONDS:
            raise AsrError(f"a message is past the limit of {MOST_MESSAGE_SECONDS} seconds of audio")
        self._visit.received(seconds)
        self._service.metrics.audio.inc(seconds)
        self._held += [frames] if seconds else []
        if sum(map(len, self._held)) >= _LEAST_SECONDS * read.rate and (results := await self._decode()):
            return final_reply(results, self._config)
        if not (stream := self._stream):
            return {"partial": ""}
        return {"partial": stream.last_partial.text * self._partials} | ({"speech": True} if stream.speaking else {})

    async def _decode(self, *, finishing: bool = False) -> list[Result]:
        assert self._pcm
        service, visit, config, rate, began = self._service, self._visit, self._config, self._pcm.rate, time.monotonic()
        frames, self._held = np.concatenate(self._held) if self._held else np.zeros((0, 1), np.float32), []
        if not (self._stream or len(frames)):
            return []
        stream = self._stream = self._stream or Stream(self._task, rate, config.endpointing, None, config.alternatives)
        self._spoken_to = self._spoken_to if stream.speaking else config.grammar
        wants_partial = (self._partials or not stream.speaking) and not service.is_busy
        results, step = list[Result](), round(_MOST_SECONDS * rate)

        def feed(start: int) -> None:
            results.extend(stream.feed(frames[start : start + step]))
            if start + step < len(frames):
                return
            if finishing:
                results.extend(stream.finish())
            elif wants_partial:
                _ = stream.partial  # worked out on this thread, and read as `last_partial`

        for start in range(0, max(len(frames), 1), step):
            await service.decoding.run(partial(feed, start), visit.due - (len(frames) - start) / rate)
        latency = visit.behind + time.monotonic() - began
        visit.behind = max(latency - len(frames) / rate, 0.0)
        if service.save_audio:
            self._tape.add(frames, round((2 * config.endpointing.max_length + 5) * rate))
        for result in results:
            sound = self._tape.between(round(result.start * rate), round(result.end * rate))
            service.report(visit, self._spoken_to, result, latency, sound, rate)
            self._spoken_to = config.grammar
        return results

    def _task(self) -> Task:
        return self._recognizer.task


def _check_keys(command: dict[str, Any], *known: str) -> None:
    if unknown := [key for key in command if key not in known]:
        raise AsrError(f"a '{known[0]}' message has no key '{unknown[0][:50]}'")


class _Tape:
    """The latest audio of a stream, for an operator who has asked to keep it."""

    def __init__(self) -> None:
        self._blocks, self._first, self._end = list[Array](), 0, 0

    def add(self, frames: Array, kept: int) -> None:
        while self._blocks and self._end - self._first - len(self._blocks[0]) > kept:
            self._first += len(self._blocks.pop(0))
        self._blocks += [frames] if len(frames) else []
        self._end += len(frames)

    def between(self, start: int, end: int) -> Array:
        return np.concatenate(self._blocks or [np.zeros(0)])[max(start - self._first, 0) : max(end - self._first, 0)]
