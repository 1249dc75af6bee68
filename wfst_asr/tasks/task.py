"""What every task does, for files and streams alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from wfst_asr.arrays import Array
from wfst_asr.features.steadiness import sounding_span
from wfst_asr.model.policy import Policy
from wfst_asr.rescore.hypothesis import Hypothesis, Rescorer
from wfst_asr.rescore.own_transcript import OwnTranscript
from wfst_asr.result import Result, Word
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.endpoints import GrammarState
from wfst_asr.search.searcher import Searcher
from wfst_asr.search.segment import Segment
from wfst_asr.search.tracker import Tracker
from wfst_asr.search.utterance import LiveUtterance
from wfst_asr.tasks.negations import Negation
from wfst_asr.text.language import language_of
from wfst_asr.writing.writer import Writer

Stretches = Iterator[tuple[float, Array]]
"""A recording, cut at pauses: the start and the samples of each stretch."""


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """Immutable, so threads and streams share it."""

    searcher: Searcher
    policy: Policy
    rescorers: Sequence[Rescorer] = ()
    """The user's own."""
    is_for_text: bool = False
    """Whether the listener finds the meaning itself, so that the same words cannot be ambiguous."""
    writer: Writer = field(default_factory=lambda: Writer(language_of()))
    own_transcript: OwnTranscript | None = None
    follow: Callable[[], Task] | None = None
    """For a large model: makes the same task with `en-us`."""

    @property
    def follower(self) -> Task:
        """The task that follows a stream, for its partial results and endpoints."""
        return self.follow() if self.follow else self

    @abstractmethod
    def hypotheses(self, segment: Segment, nbest: int = 0) -> list[Hypothesis]:
        """After every rescorer."""

    @abstractmethod
    def decide(self, segment: Segment, hypotheses: Sequence[Hypothesis], nbest: int = 0) -> Result:
        """The only way from hypotheses to a result."""

    def result(self, segment: Segment, nbest: int = 0) -> Result:
        """Of all the segment's speech, as one utterance."""
        return self.decide(segment, self.hypotheses(segment, nbest), nbest)

    @abstractmethod
    def of_recording(self, recording: Stretches, nbest: int, listen: Callable[[Stretches], list[Result]]) -> Result:
        """`listen` feeds audio to a new stream."""

    @abstractmethod
    def of_utterance(
        self, utterance: LiveUtterance, leave: int, nbest: int, is_clear: bool, negation: Negation | None
    ) -> tuple[list[Result], Negation | None]:
        """The results of one that has ended, less its last `leave` chunks. A negation carries over to the next."""

    @abstractmethod
    def tracker(self, delay: float | None) -> Tracker:
        """The search that follows a stream."""

    @abstractmethod
    def state(self, tracker: Tracker) -> GrammarState:
        """Where its path stands, once that has words."""

    def with_sensitivity(self, sensitivity: float) -> Task:
        other = replace(self, policy=replace(self.policy, sensitivity=sensitivity))
        vars(other).update(vars(self) | vars(other))  # with all that it has looked up
        return other

    def warm_up(self) -> None:  # noqa: B027
        """Load what only real speech would make it load."""

    def segment(self, recording: Iterable[tuple[float, Array]], *, keep: bool = True) -> Segment:
        """Without the quiet at the ends of each stretch, which a stream would not score either."""
        rate = self.searcher.model.scorer.rate
        spans = ((start, samples, *sounding_span(samples, rate)) for start, samples in recording)
        return Segment.of(self.searcher, [(at + low / rate, one[low:high]) for at, one, low, high in spans], keep=keep)


def silence(segment: Segment) -> Result:
    return Result("no-speech", start=float(segment.times[0]), end=float(segment.times[-1]))


def word_features(one: Hypothesis) -> Array:
    return BestSoundRatios(one.segment.searcher, one.path, one.segment.best_scores).words


def timed_words(
    one: Hypothesis, spellings: Sequence[str], chances: Array, slots: Sequence[str | None] = ()
) -> list[Word]:
    """After a pause, a word's first state may have taken frames that silence fits better. Those are left out."""
    best, times, words, last = one.segment.best_scores, one.segment.times, [], -1
    silent = best[:, 1] > best[:, 0]
    for (_, start, end, *_), spelling, chance, slot, written in zip_longest(
        one.path.spans, spellings, chances.round(3).tolist(), slots, one.written
    ):
        start += int(silent[start:end].argmin()) if last < start < end else 0
        words.append(Word(spelling, float(times[start]), float(times[last := end]), chance, slot, written))
    return words
