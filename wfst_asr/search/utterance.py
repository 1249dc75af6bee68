"""An utterance that is still arriving: when to take the next step over it, and how far it has got."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.features.steadiness import CHUNK_SECONDS
from wfst_asr.io.stretches import LONGEST_SECONDS
from wfst_asr.result import Partial
from wfst_asr.search.endpoints import Endpointing, GrammarState, Pauses
from wfst_asr.search.gate import LEAD_IN_CHUNKS, Gate
from wfst_asr.search.searcher import Searcher
from wfst_asr.search.segment import Stretch
from wfst_asr.search.tracker import Tracker

_ONSET_CHUNKS, _STEP_CHUNKS, _CLEAR_STEP_CHUNKS = 2, 3, 6
_FAINT_SHARE, _FAINT_CHUNKS = 0.3, 8


class LiveUtterance:
    def __init__(
        self, searcher: Searcher, tracker: Tracker, state_of: Callable[[Tracker], GrammarState], first_sample: int
    ) -> None:
        self.first_sample, self._searcher, self._state_of = first_sample, searcher, state_of
        self.chunks: list[Array] = []
        self.state, self.begun, self.speaking, self.first_spoken_chunk = GrammarState.NO_WORDS, False, False, 0
        self.tracker = self._ahead = tracker
        """`_ahead` is a fork that has heard more, for a reader of partial results. Nothing is decided by it."""
        self._heard = self._previewed = self._settled = 0
        self._due = math.inf
        """The number of chunks at which to take a step. While all is quiet, there is none."""
        self._follows_quiet, self._voiced_chunks = True, 0
        self._chunk_by_chunk = tracker.decoder.options.delay is not None or not tracker.score.fork()

    @property
    def unheard(self) -> int:
        return len(self.chunks) - self._heard

    @property
    def has_words(self) -> bool:
        return self.state is not GrammarState.NO_WORDS

    @property
    def is_faint(self) -> bool:
        """Whether it is seldom surely a voice. Most such are the noise of a room."""
        return self._voiced_chunks < min(_FAINT_SHARE * len(self.chunks), _FAINT_CHUNKS)

    @property
    def partial(self) -> Partial:
        return Partial(self._ahead.words(), self._settled)

    def seconds(self, chunks: int) -> float:
        return self.first_sample / self._searcher.model.scorer.rate + chunks * CHUNK_SECONDS

    def carry(self, chunks: Sequence[Array], *, has_sound: bool) -> None:
        self.chunks, self._due = list(chunks), len(chunks) + _ONSET_CHUNKS if has_sound else math.inf
        self._follows_quiet = not has_sound

    def add(self, chunk: Array, gate: Gate, rules: Endpointing) -> bool:
        """Whether a step was taken, over all the chunks since the last."""
        self.chunks.append(chunk)
        self._voiced_chunks += gate.is_surely_voice
        if self._due == math.inf and gate.quiet_chunks:
            while len(self.chunks) > gate.lead_in:
                self.first_sample += len(self.chunks.pop(0))
            return False
        self._due = min(self._due, len(self.chunks) + (_ONSET_CHUNKS - 1 if not self._heard else math.inf))
        shortest_pause = math.ceil(min(rules.complete, rules.extensible) / CHUNK_SECONDS)
        is_mid_speech = self.begun and self.unheard < _CLEAR_STEP_CHUNKS and gate.is_mid_speech
        can_wait = len(self.chunks) < self._due or is_mid_speech
        if can_wait and not ((self.begun and gate.quiet_chunks == shortest_pause) or self._chunk_by_chunk):
            return False
        self._step()
        is_plain = (self.has_words and gate.is_clear) or (self.begun and gate.is_voiceless)
        pauses, longest = self.pauses(gate), _CLEAR_STEP_CHUNKS if is_plain else _STEP_CHUNKS
        waits = range(1, longest if self.begun else 0)
        could_end = (count for count in waits if rules.reached(self.state, pauses.after(count * CHUNK_SECONDS)))
        self._due = len(self.chunks) + next(could_end, longest)
        return True

    def preview(self) -> Partial:
        has_more = self._due < math.inf and self._previewed < len(self.chunks)
        if has_more and (ahead := self.tracker.fork() if self._ahead is self.tracker else self._ahead):
            ahead.hear(np.concatenate(self.chunks[self._previewed :]))
            self._ahead, self._previewed = ahead, len(self.chunks)
            self._note_speaking()
        return self.partial

    def pauses(self, gate: Gate) -> Pauses:
        tracker, rate, policy = self.tracker, self._searcher.frame_rate, self._searcher.model.policy
        now, word = tracker.decoder.frames, tracker.path.spans[-1].end if tracker.path.spans else 0
        speaker = tracker.speech if gate.is_clear else tracker.clear_speech[: None if policy.clear_speech else 0]
        later = tracker.speech[tracker.speech > word + 2 * policy.shortest_speech * rate]
        gap = (later[0] - word) / rate - policy.shortest_speech if len(later) else 0.0
        since = (now - np.array([word, tracker.speech.max(initial=0), speaker.max(initial=0)])) / rate
        return Pauses(since[0], since[1], since[2], gap if gap >= policy.real_pause else 0.0)

    def chunks_since_quietest(self) -> int:
        """Where best to cut an utterance that has gone on too long."""
        recent = self.chunks[-max((len(self.chunks) - self.first_spoken_chunk) // 4, 1) :]
        return int(np.argmin([chunk.var() for chunk in reversed(recent)]))

    def ended(self, leave: int) -> tuple[float, Array, Stretch | None]:
        """The start and the samples of its speech, less the last chunks; and its live scores, if they cover that."""
        end = max(len(self.chunks) - leave, 1)  # the search may since have found a word before the first speech
        first = max(min(self.first_spoken_chunk, end) - LEAD_IN_CHUNKS - 1, 0)
        start, samples = self.seconds(first), np.concatenate(self.chunks[first:end])
        frames = (self._searcher.frames(chunks * CHUNK_SECONDS) for chunks in (first, end))
        covered = not self.unheard and (end - first) * CHUNK_SECONDS <= LONGEST_SECONDS
        scored = self.tracker.score.scored(*frames) if covered else None
        return start, samples, Stretch(start, scored, samples) if scored else None

    def _step(self) -> None:
        tracker = self._ahead = self.tracker
        tracker.hear(np.concatenate(self.chunks[self._heard :]))
        self._heard = self._previewed = len(self.chunks)
        spoken = bool(tracker.words())
        self._settled = len(tracker.words(tracker.decoder.settled())) if spoken else 0
        self.state = self._state_of(tracker) if spoken else GrammarState.NO_WORDS
        if not self.begun and (spoken or len(tracker.speech)):
            frames = np.flatnonzero(self._searcher.is_speech(tracker.best_scores))[:1]
            first = min([*frames, *(span.start for span in tracker.path.spans[:1])])
            self.begun, self.first_spoken_chunk = True, int(first / self._searcher.frame_rate / CHUNK_SECONDS)
        self._note_speaking()

    def _note_speaking(self) -> None:
        """This may stop a prompt, so where the background never rests it takes more than a likeness of speech."""
        if not self.speaking and (len(self._ahead.speech) or self.partial.words):
            self.speaking = self._follows_quiet or bool(len(self._ahead.clear_speech))
