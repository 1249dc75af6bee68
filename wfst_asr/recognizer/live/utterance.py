"""One utterance of a stream: when to take the next step over it, where it stands, and its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.scorer import Scored, scored_anew
from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError
from wfst_asr.features.steadiness import CHUNK_SECONDS
from wfst_asr.io.pieces import LONGEST_SECONDS
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.live.endpoints import Endpointing, Standing
from wfst_asr.recognizer.live.gate import Gate
from wfst_asr.recognizer.live.spotting import Negation, find_command, last_negation
from wfst_asr.recognizer.live.tracker import Tracker
from wfst_asr.result import Partial, Result

LEAD_IN_CHUNKS = 3
_ONSET_CHUNKS, _STEP_CHUNKS, _CLEAR_STEP_CHUNKS = 2, 3, 6
_CONTENT_TO_STOP = 6.0
_SURELY, _SURELY_NOT = 0.95, 0.01


class Utterance:
    def __init__(self, engine: Engine, first_sample: int, delay: float | None) -> None:
        if delay is not None and not 0 <= delay < 1e6:
            raise AsrError("the delay must be a number of seconds, not negative")
        self.engine, self.first_sample = engine, first_sample
        self.chunks: list[Array] = []
        self.standing, self.begun, self.speaking, self.first_spoken_chunk = Standing.NO_WORDS, False, False, 0
        self._tracker = self._ahead = Tracker(engine, delay)
        """`_ahead` is a fork that has heard more, for a reader of partial results. Nothing is decided by it."""
        self._heard = self._previewed = self._settled = 0
        self._due = math.inf
        """The number of chunks at which to take a step. While all is quiet, there is none."""
        self._follows_quiet = True
        self._chunk_by_chunk = delay is not None or not self._tracker.can_fork

    @property
    def unheard(self) -> int:
        return len(self.chunks) - self._heard

    @property
    def has_words(self) -> bool:
        return self.standing is not Standing.NO_WORDS

    @property
    def partial(self) -> Partial:
        return Partial(tuple(word for word in self._ahead.path.words if word != GARBAGE), self._settled)

    def seconds(self, chunks: int) -> float:
        return self.first_sample / self.engine.model.scorer.rate + chunks * CHUNK_SECONDS

    def carry(self, chunks: Sequence[Array], *, has_sound: bool) -> None:
        self.chunks, self._due = list(chunks), len(chunks) + _ONSET_CHUNKS if has_sound else math.inf
        self._follows_quiet = not has_sound

    def add(self, chunk: Array, gate: Gate, rules: Endpointing) -> bool:
        """Whether a step was taken, over all the chunks since the last."""
        self.chunks.append(chunk)
        if self._due == math.inf and gate.quiet_chunks:
            if len(self.chunks) > LEAD_IN_CHUNKS:
                self.first_sample += len(self.chunks.pop(0))
            return False
        self._due = min(self._due, len(self.chunks) + (_ONSET_CHUNKS - 1 if not self._heard else math.inf))
        has_paused = self.begun and gate.quiet_chunks == math.ceil(
            min(rules.complete, rules.extensible) / CHUNK_SECONDS
        )
        can_wait = len(self.chunks) < self._due or (
            self.has_words and self.unheard < _CLEAR_STEP_CHUNKS and gate.is_loud
        )
        if can_wait and not (has_paused or self._chunk_by_chunk):
            return False
        self._step()
        since_word, since_speech = self.pauses()
        longest = _CLEAR_STEP_CHUNKS if self.has_words and gate.is_clear else _STEP_CHUNKS
        self._due = len(self.chunks) + next(
            (
                count
                for count in range(1, longest if self.begun else 0)
                if rules.reached(
                    self.standing, since_word + count * CHUNK_SECONDS, since_speech + count * CHUNK_SECONDS
                )
            ),
            longest,
        )
        return True

    def preview(self) -> Partial:
        if self._due < math.inf and self._previewed < len(self.chunks) and self._tracker.can_fork:
            self._ahead = self._tracker.fork() if self._ahead is self._tracker else self._ahead
            self._ahead.hear(np.concatenate(self.chunks[self._previewed :]))
            self._previewed = len(self.chunks)
            self._note_speaking()
        return self.partial

    def pauses(self) -> tuple[float, float]:
        """The seconds since the last word, and since the last speech of any kind."""
        tracker, rate = self._tracker, self.engine.frame_rate
        frames, last_word_end = tracker.decoder.frames, tracker.path.spans[-1].end if tracker.path.spans else 0
        return (frames - last_word_end) / rate, (frames - tracker.last_speech) / rate

    def peak(self, start: float, end: float) -> float:
        """The power of the loudest half chunk between these times."""
        halves = [half for chunk in self.chunks if len(chunk) > 1 for half in np.array_split(chunk, 2)]
        low, high = (int((time - self.seconds(0)) * 2 / CHUNK_SECONDS) for time in (start, end))
        return float(max((half.var() for half in halves[max(low, 0) : high + 1]), default=0))

    def chunks_since_quietest(self) -> int:
        """Where best to cut an utterance that has gone on too long."""
        recent = self.chunks[-max((len(self.chunks) - self.first_spoken_chunk) // 4, 1) :]
        return int(np.argmin([chunk.var() for chunk in reversed(recent)]))

    def result(self, nbest: int, leave: int, is_clear: bool) -> tuple[Result, Negation | None]:
        """From the live scores where those leave no doubt. Otherwise the utterance is scored again as a whole."""
        end = max(len(self.chunks) - leave, 1)  # the search may since have found a word before the first speech
        first = max(min(self.first_spoken_chunk, end) - LEAD_IN_CHUNKS - 1, 0)
        engine, scorer, start = self.engine, self.engine.model.scorer, self.seconds(first)
        brief = engine.graph.grammar and (end - first) * CHUNK_SECONDS <= LONGEST_SECONDS
        has_ended = is_clear and self.standing in (Standing.COULD_STOP, Standing.MUST_STOP)
        recall = getattr(self._tracker.score, "scored", None)
        low, high = (round(chunks * CHUNK_SECONDS * engine.frame_rate) for chunks in (first, end))
        if recall and brief and not self.unheard and self._tracker.hears_only_noise:
            return self._noise(recall(low, high), self._tracker.loop_scores[low:high], start)
        if recall and brief and not (self.unheard or nbest) and (has_ended or not self.has_words):
            result, negation = find_command(engine, recall(low, high), start, nbest, self.peak)
            if result.confidence >= _SURELY if has_ended else result.confidence < _SURELY_NOT and not result.ok:
                return result, negation
        samples = np.concatenate(self.chunks[first:end])
        scored = scorer.scored(samples) if brief else scored_anew(scorer, samples)
        return find_command(engine, scored, start, nbest, self.peak)

    def _noise(self, scored: Scored, loop_scores: Array, start: float) -> tuple[Result, Negation | None]:
        """It is not worth a search of its own, but it may end in a real "don't"."""
        result = Result(
            "no-speech", start=round(start, 3), end=round(start + len(loop_scores) / self.engine.frame_rate, 3)
        )
        if self.engine.has_speech(loop_scores):
            result = replace(result, status="no-match", reason="not in the grammar", heard="…")
        return result, last_negation(self.engine, scored, loop_scores, start, self.peak)

    def _step(self) -> None:
        tracker = self._ahead = self._tracker
        tracker.hear(np.concatenate(self.chunks[self._heard :]))
        self._heard = self._previewed = len(self.chunks)
        words, spoken = tracker.path.words, bool(self.partial.words)
        self._settled = sum(word != GARBAGE for word in words[: tracker.decoder.settled()]) if spoken else 0
        self.standing = self._standing(words) if spoken else Standing.NO_WORDS
        if not self.begun and (spoken or tracker.last_speech):
            first = min(tracker.first_speech, tracker.path.spans[0].start if spoken else math.inf)
            self.begun, self.first_spoken_chunk = True, int(first / self.engine.frame_rate / CHUNK_SECONDS)
        self._note_speaking()

    def _note_speaking(self) -> None:
        """This may stop a prompt, so where the background never rests it takes more than a likeness of speech."""
        if not self.speaking and (self._ahead.last_speech or self.partial.words):
            self.speaking = self._follows_quiet or self._ahead.hears_clear_speech

    def _standing(self, words: list[str]) -> Standing:
        if (grammar := self.engine.graph.grammar) is None:
            return Standing.COULD_STOP
        finished = self._tracker.decoder.finish()
        if (
            not finished.complete
            or finished.words != words
            or finished.cost - self._tracker.path.cost > _CONTENT_TO_STOP
        ):
            return Standing.WOKEN if " ".join(words).lower() == grammar.wake.lower() else Standing.MID_COMMAND
        return Standing.COULD_STOP if grammar.may_continue(words) else Standing.MUST_STOP
