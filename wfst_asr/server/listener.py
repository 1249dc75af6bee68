"""One client's stream and settings, whatever protocol it speaks."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.io.pcm import PcmReader
from wfst_asr.keypad.entry import MOST_KEYS, whole_entry
from wfst_asr.recognizer.stream import Stream
from wfst_asr.result import Result
from wfst_asr.server.changes import Changes
from wfst_asr.server.client_graphs import Compiled
from wfst_asr.server.config import ENDPOINTS, Config
from wfst_asr.server.logs import log
from wfst_asr.server.served import ServedGrammar
from wfst_asr.server.service import Service, Visit
from wfst_asr.tasks.task import Task

MOST_MESSAGE_SECONDS = 70
_LEAST_SECONDS, _MOST_SECONDS = 0.08, 0.5
"""Of audio in one job. Less is not worth a thread's time, and more would keep other clients waiting."""


class Listener:
    def __init__(self, service: Service, visit: Visit, rate: int, partials: bool) -> None:
        self._service, self._visit, self.config, self._partials = service, visit, Config(rate), partials
        self.served = service.served[self.config.grammar]
        self.recognizer = self.served.recognizer
        self.stream: Stream | None = None
        self._compiled = {self.config.grammar: Compiled(self.served, Changes(), self.recognizer)}
        self._together: Compiled | None = None
        self._pcm: PcmReader | None = None
        self._held: list[Array] = []
        self._spoken_to = self.config.label
        """The grammar of the utterance under way."""
        self._tape = _Tape()

    def close(self) -> None:
        """Let go of the audio and the graphs."""
        vars(self).clear()

    async def configure(self, message: Mapping[str, Any]) -> None:
        config, old = self.config.updated(message), self.config
        if (self._pcm or self.stream) and config.fixed != old.fixed:
            raise AsrError("sample_rate, encoding and max_alternatives cannot change once audio has been sent, or keys")
        await self.adopt(config)
        self._spoken_to = self._spoken_to if self.stream else config.label
        if self.stream and message.keys() & {"grammar", *ENDPOINTS}:
            self.stream.endpointing = config.endpointing

    async def adopt(self, config: Config) -> None:
        """Nothing changes unless it compiles."""
        graphs, compiled = self._service.graphs, {}
        for name in config.served_names:
            served, own, changes = self._service.served[name], self._compiled.get(name), config.changes_of(name)
            is_kept = own and (own.served, own.changes) == (served, changes)
            with _without_paths(name, served):
                compiled[name] = self._compiled[name] if is_kept else await graphs.compiled(served, changes)
        first = compiled[config.grammar]
        together = (
            await graphs.together(first, {name: compiled.get(name) for name in config.together})
            if config.together
            else None
        )
        recognizer = (together or first).recognizer
        self.recognizer = recognizer if config.sensitivity is None else recognizer.with_sensitivity(config.sensitivity)
        self._compiled |= compiled
        self.config, self.served, self._together = config.with_changes(first.changes), first.served, together

    async def follow_the_files(self) -> None:
        served = self._service.served
        if not (
            stale := [name for name in self.config.served_names if self._compiled[name].served is not served[name]]
        ):
            return
        try:
            await self.adopt(self.config)
        except AsrError:
            for name in stale:
                log.warning(
                    "connection %d keeps the old grammar '%s', since its own changes need it", self._visit.number, name
                )
                self._compiled[name] = replace(kept := self._compiled[name], served=served[name], base=kept)
            self.served = served[self.config.grammar]

    async def hear(self, audio: bytes) -> list[Result]:
        if not (self._pcm or self._visit.is_active):
            self._service.check_capacity()
        self._service.check_pace(self._visit)
        read = self._pcm = self._pcm or PcmReader(self.config.rate, "audio", self.config.encoding)
        if (seconds := len(frames := read(audio)) / read.rate) > MOST_MESSAGE_SECONDS:
            raise AsrError(f"a message is past the limit of {MOST_MESSAGE_SECONDS} seconds of audio")
        if self.stream and read.rate != self.stream.rate:
            raise AsrError("keys came before a WAV header with another rate; set sample_rate first")
        self._visit.received(seconds)
        self._service.metrics.audio.inc(seconds)
        self._held += [frames] if seconds else []
        return await self._decode() if sum(map(len, self._held)) >= _LEAST_SECONDS * read.rate else []

    async def press(self, keys: object) -> list[Result]:
        return await self._decode(keys=_checked_keys(keys))

    async def whole_entry(self, keys: str) -> Result:
        """The result of keys that a telephone switch has collected itself. It does not wait for any decoding."""
        began, grammar = time.monotonic(), self.recognizer.graph.grammar
        result = await asyncio.to_thread(whole_entry, _checked_keys(keys), grammar, self.config.endpointing)
        self._report(result, time.monotonic() - began, np.zeros(0))
        return result

    async def finish(self) -> list[Result]:
        return await self._decode(finishing=True)

    def forget(self) -> None:
        """Drop the utterance under way, with no result."""
        self.stream, self._held, self._tape, self._spoken_to = None, [], _Tape(), self.config.label

    @property
    def _rate(self) -> int:
        return self._pcm.rate if self._pcm else self.config.rate

    async def _decode(self, *, keys: str = "", finishing: bool = False) -> list[Result]:
        service, visit, config, rate, began = self._service, self._visit, self.config, self._rate, time.monotonic()
        frames, self._held = np.concatenate(self._held) if self._held else np.zeros((0, 1), np.float32), []
        if not (self.stream or len(frames) or keys):
            return []
        stream = self.stream = self.stream or Stream(self._task, rate, config.endpointing, None, config.alternatives)
        self._spoken_to = self._spoken_to if stream.speaking else config.label
        wants_partial = (self._partials or not stream.speaking) and not service.is_busy
        results, step = list[Result](), round(_MOST_SECONDS * rate)

        def feed(start: int) -> None:
            results.extend(stream.feed(frames[start : start + step]))
            if start + step < len(frames):
                return
            results.extend(stream.press(keys))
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
            self._report(result, latency, sound)
        return results

    def _report(self, result: Result, latency: float, sound: Array) -> None:
        grammar = (result.grammar or self._spoken_to).partition("?")[0]
        self._service.report(self._visit, grammar, result, latency, sound, self._rate)
        self._spoken_to = self.config.label

    def _task(self) -> Task:
        return self.recognizer.task


def _checked_keys(keys: object) -> str:
    if not (isinstance(keys, str) and len(keys) <= MOST_KEYS):
        raise AsrError(f'keys must be text, such as "1234#", within the limit of {MOST_KEYS:,}')
    return keys


@contextmanager
def _without_paths(name: str, served: ServedGrammar) -> Iterator[None]:
    """An error names the grammar as the client knows it, and not the server's folders."""
    try:
        yield
    except AsrError as error:
        if not error.place or not (error.place.file == served.files.source or os.path.exists(error.place.file)):
            raise
        shown = name if error.place.file == served.files.source else os.path.basename(error.place.file)
        raise type(error)(error.message, error.place._replace(file=shown)) from None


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
