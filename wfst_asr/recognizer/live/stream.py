"""Live recognition. Audio is searched in fixed chunks, so how it arrives changes nothing."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.scorer import scored_anew
from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.errors import AsrError
from wfst_asr.io.pieces import LONGEST_SECONDS
from wfst_asr.io.samples import Converter
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.live.endpoints import Endpointing, Standing
from wfst_asr.recognizer.live.spotting import Negation, find_command, with_talk
from wfst_asr.result import Partial, Result

CHUNK_SECONDS = 0.16
_IDLE_CHUNKS, _LEAD_IN_CHUNKS = 25, 3
_SPEECH_RUN_SECONDS = 0.06
_CONTENT_TO_STOP = 6.0

# glibc would keep what the longest utterance needed, so memory would creep up with each longer one.
_release_free_memory = getattr(sys.platform == "linux" and ctypes.CDLL(None), "malloc_trim", lambda _spare: 0)


class Stream:
    """One source of audio; made by `Recognizer.stream`. Use each stream from one thread at a time.

    Chunked scores give `partial` and the endpoints. Each final result comes from scoring its whole utterance.
    """

    def __init__(
        self,
        engine: Callable[[], Engine],
        rate: int,
        endpointing: Endpointing | None = None,
        delay: float | None = None,
        nbest: int = 0,
    ) -> None:
        self._engine, self._endpointing, self._delay, self._nbest = engine, endpointing or Endpointing(), delay, nbest
        self._rate, self._source_rate = engine().model.scorer.rate, rate
        self._convert = Converter(rate, self._rate)
        self._odd_byte, self._waiting = b"", np.zeros(0, np.float32)
        self._utterance = _Utterance(engine(), 0, delay)
        self._quiet_since = 0.0
        self._negation: Negation | None = None

    @property
    def partial(self) -> Partial:
        return self._utterance.partial

    def feed(self, audio: Array | bytes) -> list[Result]:
        """Take samples, or 16-bit little-endian PCM. Returns the results of any utterances that ended."""
        if isinstance(audio, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(audio)
            audio, self._odd_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        return self._take(self._convert(audio))

    def finish(self) -> list[Result]:
        """End the utterance under way, and return the remaining results. The stream can then be fed again."""
        results = self._take(self._convert.finish())
        utterance, rest = self._utterance, self._waiting
        utterance.chunks.append(rest)
        result = self._result()
        self._convert, self._odd_byte, self._waiting = Converter(self._source_rate, self._rate), b"", rest[:0]
        self._utterance = _Utterance(
            self._engine(), utterance.first_sample + sum(map(len, utterance.chunks)), self._delay
        )
        self._quiet_since = self._utterance.seconds(0)
        return [*results, result] if result.status != "no-speech" else results

    def _take(self, samples: Array) -> list[Result]:
        samples, size = np.concatenate([self._waiting, samples]), round(CHUNK_SECONDS * self._rate)
        whole = len(samples) // size * size
        self._waiting = samples[whole:].copy()
        results = (self._hear(samples[start : start + size].copy()) for start in range(0, whole, size))
        return [result for result in results if result]

    def _hear(self, chunk: Array) -> Result | None:
        if not self._utterance.begun and self._engine() is not self._utterance.engine:
            self._restart(_LEAD_IN_CHUNKS)
        utterance, rules = self._utterance, self._endpointing
        utterance.hear(chunk)
        if not utterance.begun:
            now = utterance.seconds(len(utterance.chunks))
            if len(utterance.chunks) >= _IDLE_CHUNKS:
                self._restart(_LEAD_IN_CHUNKS)
            if rules.no_input is None or now - self._quiet_since < rules.no_input:
                return None
            result = Result("no-speech", start=round(self._quiet_since, 3), end=round(now, 3))
            self._quiet_since = now
            return result
        since_word, since_speech = utterance.pauses()
        if rules.reached(utterance.standing, since_word, since_speech):
            if not utterance.partial.words:  # a command may just be starting
                result, carried = self._result(), min(int(since_speech / CHUNK_SECONDS), _LEAD_IN_CHUNKS)
            else:  # speech after the last word may begin another command, so it is heard again
                carried = int(since_word / CHUNK_SECONDS) if since_speech < since_word / 2 else 1
                result = self._result(leave=max(carried - _LEAD_IN_CHUNKS + 1, 0))
        elif (len(utterance.chunks) - utterance.first_spoken_chunk) * CHUNK_SECONDS >= rules.max_length:
            carried = utterance.chunks_since_quietest()
            result = self._result(leave=carried)
        else:
            return None
        self._restart(carried)
        _release_free_memory(ctypes.c_size_t(0))
        if result.status == "no-speech":
            return None
        self._quiet_since = utterance.seconds(len(utterance.chunks))
        return result

    def _result(self, leave: int = 0) -> Result:
        result, negation = self._utterance.result(self._nbest, leave)
        grammar = self._utterance.engine.graph.grammar
        result = self._negation.applied(result) if self._negation and grammar and not grammar.wake else result
        self._negation = negation or self._negation
        return result

    def _restart(self, carried: int) -> None:
        """Begin a new utterance with the last chunks of the old one."""
        old = self._utterance
        kept = max(len(old.chunks) - carried, 0)
        self._utterance = _Utterance(self._engine(), old.first_sample + sum(map(len, old.chunks[:kept])), self._delay)
        for chunk in old.chunks[kept:]:
            self._utterance.hear(chunk)


class _Utterance:
    def __init__(self, engine: Engine, first_sample: int, delay: float | None) -> None:
        if delay is not None and not 0 <= delay < 1e6:
            raise AsrError("the delay must be a number of seconds, not negative")
        self.engine, self.first_sample = engine, first_sample
        self.chunks: list[Array] = []
        self.partial, self.standing = Partial(), Standing.NO_WORDS
        self.begun, self.first_spoken_chunk = False, 0
        self._score = engine.model.scorer.live(engine.columns)
        frames = None if delay is None else round(delay * engine.frame_rate)
        self._decoder = Decoder(engine.graph, replace(engine.options, lattice_beam=0, delay=frames))
        self._recent_speech, self._first_speech = np.zeros(0, bool), math.inf
        self._last_speech = self._last_word_end = 0
        self._open_ended: dict[tuple[str, ...], bool] = {}

    def seconds(self, chunks: int) -> float:
        return self.first_sample / self.engine.model.scorer.rate + chunks * CHUNK_SECONDS

    def hear(self, chunk: Array) -> None:
        self.chunks.append(chunk)
        if not len(scores := self._score(chunk)):
            return
        self._note_speech(self.engine.is_speech(self.engine.loop_scores(scores)) & chunk.any())
        self._decoder.advance(with_talk(self.engine, self.engine.graph, scores))
        path = self._decoder.partial()
        spoken = [span.word for span in path.spans if span.word != GARBAGE]
        settled = [word for word in path.words[: self._decoder.settled()] if word != GARBAGE]
        self.partial = Partial(tuple(spoken), len(settled))
        self._last_word_end = path.spans[-1].end if path.spans else 0
        self.standing = self._standing(path.words, path.cost) if spoken else Standing.NO_WORDS
        if not self.begun and (spoken or self._last_speech):
            first = min(self._first_speech, path.spans[0].start if spoken else math.inf)
            self.begun, self.first_spoken_chunk = True, int(first / self.engine.frame_rate / CHUNK_SECONDS)

    def pauses(self) -> tuple[float, float]:
        """The seconds since the last word, and since the last speech of any kind."""
        frames, rate = self._decoder.frames, self.engine.frame_rate
        return (frames - self._last_word_end) / rate, (frames - self._last_speech) / rate

    def chunks_since_quietest(self) -> int:
        """Where best to cut an utterance that has gone on too long."""
        recent = self.chunks[-max((len(self.chunks) - self.first_spoken_chunk) // 4, 1) :]
        return int(np.argmin([chunk.var() for chunk in reversed(recent)]))

    def result(self, nbest: int, leave: int) -> tuple[Result, Negation | None]:
        end = max(len(self.chunks) - leave, 1)  # the search may since have found a word before the first speech
        first = max(min(self.first_spoken_chunk, end) - _LEAD_IN_CHUNKS - 1, 0)
        samples = np.concatenate(self.chunks[first:end])
        engine, scorer = self.engine, self.engine.model.scorer
        brief = engine.graph.grammar and len(samples) <= LONGEST_SECONDS * scorer.rate
        return find_command(
            engine, scorer.scored(samples) if brief else scored_anew(scorer, samples), self.seconds(first), nbest
        )

    def _note_speech(self, speech: Array) -> None:
        """Note the first frame of speech, and the one after the last run of it too long to be a click."""
        run = 1 if self.engine.options.blank is not None else round(_SPEECH_RUN_SECONDS * self.engine.frame_rate)
        first = self._decoder.frames - len(self._recent_speech)
        speech = np.concatenate([self._recent_speech, speech])
        self._recent_speech = speech[-run:]
        if speech.any():
            self._first_speech = min(self._first_speech, first + int(speech.argmax()))
            if len(ends := np.flatnonzero(np.convolve(speech, np.ones(run, int)) == run)):
                self._last_speech = first + int(ends[-1]) + 1

    def _standing(self, words: list[str], cost: float) -> Standing:
        if (grammar := self.engine.graph.grammar) is None:
            return Standing.COULD_STOP
        finished = self._decoder.finish()
        if not finished.complete or finished.words != words or finished.cost - cost > _CONTENT_TO_STOP:
            return Standing.WOKEN if " ".join(words).lower() == grammar.wake.lower() else Standing.MID_COMMAND
        if (key := tuple(words)) not in self._open_ended:
            self._open_ended = {key: grammar.may_continue(words)}
        return Standing.COULD_STOP if self._open_ended[key] else Standing.MUST_STOP
