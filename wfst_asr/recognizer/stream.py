"""Live recognition. What is decided, and when, depends on the audio alone, and not on how it arrives."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.features.steadiness import CHUNK_SECONDS
from wfst_asr.io.memory import release_free_memory
from wfst_asr.io.samples import Converter, sample_reader
from wfst_asr.keypad.entry import Entry, presses_of
from wfst_asr.keypad.tones import Press, Tones
from wfst_asr.result import Partial, Result
from wfst_asr.search.endpoints import Endpointing
from wfst_asr.search.gate import LEAD_IN_CHUNKS, Gate
from wfst_asr.search.utterance import LiveUtterance
from wfst_asr.tasks.negations import Negation
from wfst_asr.tasks.task import Task

_IDLE_CHUNKS, _LONG_CHUNKS = 25, 60


class Stream:
    """One source of audio; made by `Recognizer.stream`. Use each stream from one thread at a time.

    Quiet and noise are not scored. Speech is scored in steps of up to a second, and sooner where it may have ended.
    """

    def __init__(
        self,
        task: Callable[[], Task],
        rate: int,
        endpointing: Endpointing | None = None,
        delay: float | None = None,
        nbest: int = 0,
        encoding: str = "pcm16",
    ) -> None:
        if delay is not None and not 0 <= delay < 1e6:
            raise AsrError("the delay must be a number of seconds, not negative")
        self._endpointing, self._next_task, self._delay, self._nbest = endpointing or Endpointing(), task, delay, nbest
        self._rate, self.rate = task().searcher.model.scorer.rate, rate
        self._convert, self._gate = Converter(rate, self._rate), Gate(self._rate)
        self._encoding, self._pcm, self._waiting = encoding, sample_reader(encoding), np.zeros(0, np.float32)
        self._entry = Entry()
        self._tones: Tones | None = None
        """Only while the grammar takes keys."""
        self._begin(0)
        self._quiet_since = 0.0
        self._negation: Negation | None = None

    @property
    def endpointing(self) -> Endpointing:
        """It may be changed at any time, which starts the wait for `no_input` anew."""
        return self._endpointing

    @endpointing.setter
    def endpointing(self, rules: Endpointing) -> None:
        self._endpointing, self._quiet_since = rules, self._now

    @property
    def partial(self) -> Partial:
        """Up to the last 0.16 s. Reading it after each block adds half to the work, and changes no result."""
        return self.last_partial if self._entry.keys else self._utterance.preview()

    @property
    def last_partial(self) -> Partial:
        """As of the last step, or the last reading of `partial`. It costs nothing."""
        return Partial(keys, len(keys)) if (keys := self._entry.keys) else self._utterance.partial

    @property
    def speaking(self) -> bool:
        """Whether an utterance is under way, in the grammar or out of it, or an entry of keys."""
        return self._utterance.speaking or bool(self._entry.keys)

    def feed(self, audio: Array | bytes) -> list[Result]:
        """Take samples, or bytes in the stream's encoding. Returns the results of any utterances that ended."""
        if isinstance(audio, bytes | bytearray | memoryview):
            audio = self._pcm(bytes(audio))
        return self._take(self._convert(audio))

    def press(self, keys: str) -> list[Result]:
        """Take a telephone's keys that came as events. Their timeouts run as audio is fed."""
        if not (presses := presses_of(keys, self._now)):
            return []
        self._restart(0)
        return self._entered([presses])

    def finish(self) -> list[Result]:
        """End the utterance under way, and return the remaining results. The stream can then be fed again."""
        results = self._take(self._convert.finish())
        utterance, rest = self._utterance, self._waiting
        if (keyed := self._keyed(rest)) is None:
            utterance.chunks.append(rest)
        results += self._results() if keyed is None else keyed + self._entry.finish(self._now)
        self._convert, self._waiting = Converter(self.rate, self._rate), rest[:0]
        self._pcm = sample_reader(self._encoding)
        self._restart(0)
        self._tones = None
        self._quiet_since, self._negation = self._utterance.seconds(0), None
        return results

    @property
    def _now(self) -> float:
        return (self._utterance.first_sample + sum(map(len, self._utterance.chunks))) / self._rate

    @property
    def _is_key_held(self) -> bool:
        return bool(self._tones and self._tones.is_held)

    def _keyed(self, chunk: Array) -> list[Result] | None:
        """None if the chunk may be speech. A key cuts speech off, and none is heard until the entry is over."""
        was_keying, presses = bool(self._entry.keys) or self._is_key_held, []
        if (grammar := self._task.searcher.graph.grammar) and grammar.keypads:
            self._tones = self._tones or Tones(self._rate, self._now)
            presses = self._tones(chunk)
        else:
            self._tones = None
        if not (was_keying or presses):
            return None
        self._utterance.chunks.append(chunk)
        self._restart(0)
        return self._entered([[press] for press in presses])

    def _entered(self, groups: list[list[Press]]) -> list[Result]:
        grammar, self._quiet_since = self._task.searcher.graph.grammar, self._now
        self._entry.use(grammar.keypads if grammar else {})
        results = [result for together in groups for result in self._entry.press(together, self.endpointing)]
        return results + self._entry.wait(self._now, is_held=self._is_key_held)

    def _take(self, samples: Array) -> list[Result]:
        samples, size = np.concatenate([self._waiting, samples]), round(CHUNK_SECONDS * self._rate)
        whole = len(samples) // size * size
        self._waiting = samples[whole:].copy()
        return [
            result for start in range(0, whole, size) for result in self._hear(samples[start : start + size].copy())
        ]

    def _hear(self, chunk: Array) -> list[Result]:
        if not self._utterance.begun and self._next_task() is not self._task:
            self._restart(max(self._utterance.unheard, LEAD_IN_CHUNKS))
        if (keyed := self._keyed(chunk)) is not None:
            return keyed
        utterance, rules, gate = self._utterance, self.endpointing, self._gate
        gate.hear(chunk)
        stepped = utterance.add(chunk, gate, rules)
        if not utterance.begun:
            return self._wait(stepped)
        if stepped and rules.reached(utterance.state, pauses := utterance.pauses(gate)):
            if not utterance.has_words:  # a command may just be starting
                results, carried = self._results(), min(int(pauses.speech / CHUNK_SECONDS), LEAD_IN_CHUNKS)
            elif pauses.gap >= pauses.speech or pauses.speech < CHUNK_SECONDS:  # so may speech after the last word
                carried = int(pauses.word / CHUNK_SECONDS)
                results = self._results(leave=max(carried - LEAD_IN_CHUNKS + 1, 0))
            else:
                results, carried = self._results(), 1
        elif (len(utterance.chunks) - utterance.first_spoken_chunk) * CHUNK_SECONDS >= rules.max_length:
            carried = utterance.chunks_since_quietest()
            results = self._results(leave=carried)
        else:
            return []
        self._restart(carried)
        if len(utterance.chunks) > _LONG_CHUNKS:
            release_free_memory()
        if results:
            self._quiet_since = utterance.seconds(len(utterance.chunks))
        return results

    def _wait(self, stepped: bool) -> list[Result]:
        """No speech has begun."""
        utterance, no_input = self._utterance, self.endpointing.no_input
        now = utterance.seconds(len(utterance.chunks))
        if stepped and (self._gate.quiet_chunks >= LEAD_IN_CHUNKS or len(utterance.chunks) >= _IDLE_CHUNKS):
            self._restart(LEAD_IN_CHUNKS)
        if no_input is None or now - self._quiet_since < no_input:
            return []
        result, self._quiet_since = Result("no-speech", start=round(self._quiet_since, 3), end=round(now, 3)), now
        return [result]

    def _results(self, leave: int = 0) -> list[Result]:
        if self._task.follow and not (self._utterance.has_words or len(self._utterance.tracker.clear_speech)):
            return []  # the noise of a room is not worth a large model's time
        results, self._negation = self._task.of_utterance(
            self._utterance, leave, self._nbest, self._gate.is_clear, self._negation
        )
        return [result for result in results if result.status != "no-speech"]

    def _restart(self, carried: int) -> None:
        """Begin a new utterance with the last chunks of the old one."""
        old = self._utterance
        kept = max(len(old.chunks) - carried, 0)
        self._begin(old.first_sample + sum(map(len, old.chunks[:kept])))
        self._utterance.carry(old.chunks[kept:], has_sound=self._gate.quiet_chunks < carried)

    def _begin(self, first_sample: int) -> None:
        self._task = self._next_task()
        task = self._task.follower
        self._utterance = LiveUtterance(task.searcher, task.tracker(self._delay), task.state, first_sample)
