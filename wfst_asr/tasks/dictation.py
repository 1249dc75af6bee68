"""Any words, weighted by an n-gram model or by another toolkit's graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.rescore.hypothesis import Hypothesis, rescored
from wfst_asr.rescore.ngrams import NGramRescorer
from wfst_asr.result import Result, Word
from wfst_asr.search.endpoints import GrammarState
from wfst_asr.search.segment import Segment
from wfst_asr.search.tracker import Tracker
from wfst_asr.search.utterance import LiveUtterance
from wfst_asr.tasks.negations import Negation
from wfst_asr.tasks.task import Stretches, Task, silence, timed_words, word_features
from wfst_asr.writing.writer import text_of

_TRACKED_TOKENS = 1_000


class Dictation(Task):
    def hypotheses(self, segment: Segment, nbest: int = 0) -> list[Hypothesis]:
        rescorers = [*([self.own_transcript.of_dictation] if self.own_transcript else ()), *self.rescorers]
        return rescored(segment, [NGramRescorer(max(nbest, self.policy.readings if rescorers else 1)), *rescorers])

    def decide(self, segment: Segment, hypotheses: Sequence[Hypothesis], nbest: int = 0) -> Result:
        ranked, blank = sorted(hypotheses, key=lambda one: one.cost), silence(segment)
        if not (ranked and ranked[0].words):
            return blank
        if not (ranked[0].path.complete or self.searcher.graph.language_model):  # another toolkit's may be a grammar
            return replace(blank, status="no-match", reason="unfinished", heard=" ".join(ranked[0].words))
        ranked = [one for one in ranked if one.words][: max(nbest, 1)]
        costs = np.array([one.cost for one in ranked])
        shares = (np.exp(costs[0] - costs) / np.exp(costs[0] - costs).sum()).round(3).tolist()
        best, *others = (self._transcript(blank, self._words(one)) for one in ranked)
        others = [
            replace(one, confidence=min(one.confidence, share)) for one, share in zip(others, shares[1:], strict=True)
        ]
        return replace(best, alternatives=(best, *others)[:nbest])

    def of_recording(self, recording: Stretches, nbest: int, listen: Callable[[Stretches], list[Result]]) -> Result:
        """Its cuts serve as endpoints, so no search need follow the speech to find them."""
        heard = iter(self.segment([one], keep=False) for one in recording)
        hypotheses = self.hypotheses(segment := next(heard), nbest)
        first, words = self.decide(segment, hypotheses, nbest), self._best_words(hypotheses)
        for segment in () if first.reason else heard:
            first, words = replace(first, alternatives=()), words + self._best_words(self.hypotheses(segment))
        return first if first.reason or len(words) == len(first.words) else self._transcript(first, words)

    def of_utterance(
        self, utterance: LiveUtterance, leave: int, nbest: int, is_clear: bool, negation: Negation | None
    ) -> tuple[list[Result], Negation | None]:
        start, samples, _ = utterance.ended(leave)
        return [self.result(Segment.of_samples(self.searcher, samples, start, keep=False), nbest)], None

    def tracker(self, delay: float | None) -> Tracker:
        return Tracker(self.searcher, min(self.searcher.options.max_active, _TRACKED_TOKENS), delay, among_talk=False)

    def state(self, tracker: Tracker) -> GrammarState:
        return GrammarState.COULD_STOP

    def _words(self, one: Hypothesis) -> list[Word]:
        return timed_words(one, one.words, self.searcher.model.calibration.dictated_word.chance(word_features(one)))

    def _best_words(self, hypotheses: Sequence[Hypothesis]) -> list[Word]:
        best = min(hypotheses, key=lambda one: one.cost, default=None)
        return self._words(best) if best and best.words else []

    def _transcript(self, blank: Result, words: Sequence[Word]) -> Result:
        confidence, written = round(sum(word.confidence for word in words) / len(words), 3), tuple(self.writer(words))
        return Result("ok", written, None, {}, confidence, blank.start, blank.end, written=text_of(written))
