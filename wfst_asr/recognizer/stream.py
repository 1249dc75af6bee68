"""Live recognition. Audio is searched in fixed chunks, so how it arrives changes nothing."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.live import live_scores
from wfst_asr.audio import Resampler, as_mono
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.errors import AsrError
from wfst_asr.kernels import Array
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.endpoints import Endpointing, Standing
from wfst_asr.recognizer.engine import Engine, spelled_out
from wfst_asr.recognizer.pieces import is_featureless
from wfst_asr.recognizer.spotting import find_command, with_talk
from wfst_asr.result import Partial, Result

CHUNK_SECONDS = 0.16
_IDLE_CHUNKS, _LEAD_IN_CHUNKS = 25, 3
_SPEECH_RUN_SECONDS = 0.06
_CONTENT_TO_STOP = 6.0
_HISS_RATIO = 4.0

# glibc would keep what the longest utterance needed, so memory would creep up with each longer one.
_release_free_memory = getattr(ctypes.CDLL(None), "malloc_trim", lambda _spare: 0)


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
        self._resample = Resampler(rate, self._rate)
        self._odd_byte, self._waiting = b"", np.zeros(0, np.float32)
        self._utterance = _Utterance(engine(), 0, delay)
        self._quiet_since = 0.0

    @property
    def partial(self) -> Partial:
        return self._utterance.partial

    def feed(self, audio: Array | bytes) -> list[Result]:
        """Take samples, or 16-bit little-endian PCM. Returns the results of any utterances that ended."""
        if isinstance(audio, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(audio)
            audio, self._odd_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        return self._take(self._resample(as_mono(audio)))

    def finish(self) -> list[Result]:
        """End the utterance under way, and return the remaining results. The stream can then be fed again."""
        results = self._take(self._resample(np.zeros(0, np.float32), last=True))
        utterance, rest = self._utterance, self._waiting
        utterance.chunks.append(rest)
        result = utterance.result(self._nbest)
        self._resample, self._odd_byte, self._waiting = Resampler(self._source_rate, self._rate), b"", rest[:0]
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
                result, carried = utterance.result(self._nbest), min(int(since_speech / CHUNK_SECONDS), _LEAD_IN_CHUNKS)
            else:  # speech after the last word may begin another command, so it is heard again
                carried = int(since_word / CHUNK_SECONDS) if since_speech < since_word / 2 else 1
                result = utterance.result(self._nbest, leave=max(carried - _LEAD_IN_CHUNKS + 1, 0))
        elif (len(utterance.chunks) - utterance.first_spoken_chunk) * CHUNK_SECONDS >= rules.max_length:
            carried = utterance.chunks_since_quietest()
            result = utterance.result(self._nbest, leave=carried)
        else:
            return None
        self._restart(carried)
        _release_free_memory(ctypes.c_size_t(0))
        if result.status == "no-speech":
            return None
        self._quiet_since = utterance.seconds(len(utterance.chunks))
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
        self._score = live_scores(engine.model.scorer, engine.columns)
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
        if self._only_hiss():
            scores = np.tile(self.engine.silence, (len(scores), 1))
        self._note_speech(self.engine.speech_in(scores) & chunk.any())
        self._decoder.advance(with_talk(self.engine, scores))
        path = self._decoder.partial()
        spoken = [span.word for span in spelled_out(path.spans) if span.word != GARBAGE]
        settled = [
            span
            for span in spelled_out(path.spans[: self._decoder.settled()], whole_words=True)
            if span.word != GARBAGE
        ]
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

    def result(self, nbest: int, leave: int = 0) -> Result:
        first = max(self.first_spoken_chunk - _LEAD_IN_CHUNKS - 1, 0)
        samples = np.concatenate(self.chunks[first : len(self.chunks) - leave])
        if is_featureless(samples, self.engine.model.scorer.rate):
            return Result("no-speech")
        return find_command(self.engine, list(self.engine.scores(samples)), self.seconds(first), nbest)

    def _only_hiss(self) -> bool:
        """A classical scorer takes out the mean and the volume, so until it has heard speech, hiss looks like it."""
        scorer = self.engine.model.scorer
        return (
            isinstance(scorer, ClassicalScorer)
            and not self.begun
            and is_featureless(np.concatenate(self.chunks), scorer.rate, _HISS_RATIO)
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
            self._open_ended = {key: grammar.parse(words).open_ended}
        return Standing.COULD_STOP if self._open_ended[key] else Standing.MUST_STOP
