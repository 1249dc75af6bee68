"""From the hypotheses about a command to a result: how likely its best reading is, and if not likely enough, why."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from wfst_asr.grammar.matching import Match
from wfst_asr.model.policy import Policy
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.readings import SOUNDS_THE_SAME
from wfst_asr.result import Result, Word
from wfst_asr.tasks.task import timed_words, word_features


class Verdict:
    """Hypotheses exclude one another. Of the readings that mean the same, only the best counts."""

    def __init__(self, hypotheses: Sequence[Hypothesis], meaning: Callable[[Match], Hashable]) -> None:
        ranked = sorted(hypotheses, key=lambda one: one.cost)
        self.readings, self.outside = [one for one in ranked if one.match], [one for one in ranked if not one.match]
        self._meanings = {one: meaning(one.match) for one in self.readings if one.match}
        self._best_of = {self._meanings[one]: one for one in reversed(self.readings)}
        self.competitors = [one for one in ranked if not one.match or self._best_of[self._meanings[one]] is one]
        self._odds = {one: math.exp(ranked[0].cost - one.cost) for one in ranked}
        self._sum = sum(self._odds[one] for one in self.competitors)

    @property
    def confidence(self) -> float:
        """The probability of the best reading's meaning."""
        return self._chance(self.readings[0]) if self.readings else 0.0

    def result(self, blank: Result, policy: Policy, nbest: int, garbage_word: str) -> Result:
        """`blank` has the times, and the status to give if there is no command."""

        def shown(readings: Iterable[Hypothesis]) -> tuple[Result, ...]:
            usable = (one for one in readings if one.match and not one.match.error)
            return tuple(self._accepted(one, blank, garbage_word) for one in usable)

        confidence, readings, odds = self.confidence, self.readings, self._odds
        meanings = [one for one in self.competitors if one.match]
        alike = [one for one in meanings if SOUNDS_THE_SAME in one.costs]
        tied = [one for one in alike[1:] if odds[one] >= policy.ambiguous_share * odds[alike[0]]]
        is_tied = bool(tied) and not policy.forces_choice and alike[0] is readings[0]
        if readings and policy.accepts(confidence) and not is_tied:
            if (match := readings[0].match) and match.error:
                return replace(blank, status="error", error=str(match.error), confidence=round(confidence, 3))
            listed = shown(one for at, one in enumerate(readings) if at < nbest or (alike[1:] and one in alike))
            return replace(shown(readings[:1])[0], alternatives=listed)
        refusal = replace(blank, confidence=round(confidence, 3))
        if blank.status == "no-speech":
            return refusal
        if is_tied and sum(map(self._chance, alike)) >= policy.likely and (listed := shown(alike)):
            return replace(refusal, reason="ambiguous", heard=listed[0].text, alternatives=listed)
        likely = (one for one in meanings if self._chance(one) >= policy.surely_wrong)
        is_beaten = any(odds[one] > 2 * odds[best] for one in self.outside[:1] for best in readings[:1])
        if confidence >= policy.likely and not is_beaten and (listed := shown(likely)):
            return replace(refusal, reason="unsure", heard=listed[0].text, alternatives=listed)
        return self._explained(refusal)

    def _explained(self, refusal: Result) -> Result:
        """A rival that is likelier than the reading says more than that the sound fits badly."""
        odds, best = self._odds, self.readings[:1]
        if not (telling := [one for one in self.outside if one.words and all(odds[one] > odds[it] for it in best)]):
            return replace(refusal, heard=_made_out(best[0]) if best else "")
        specific = (one for one in telling if one.reason != refusal.reason and odds[one] > 0.05 * odds[telling[0]])
        if (cause := next(specific, telling[0])).reason != "unfinished":
            return replace(refusal, reason=cause.reason, heard=_elided(cause.words))
        heard = _made_out(cause)
        return replace(refusal, heard=heard, reason=refusal.reason if "…" in heard else cause.reason)

    def _chance(self, reading: Hypothesis) -> float:
        return self._odds[self._best_of[self._meanings[reading]]] / self._sum

    def _accepted(self, reading: Hypothesis, blank: Result, garbage_word: str) -> Result:
        match, features, calibration = reading.match, word_features(reading), reading.segment.searcher.model.calibration
        assert match
        fixed, free = calibration.command_word.chance(features), calibration.dictated_word.chance(features)
        chances, words = np.where([slot is None for slot in match.free], fixed, free), list[Word]()
        timed = timed_words(reading, match.words, chances, match.free)
        for is_garbage, (first, *rest) in groupby(timed, lambda word: word.word == GARBAGE):
            run = replace(first, word=garbage_word, end=[first, *rest][-1].end)
            words += [run] * bool(garbage_word) if is_garbage else [first, *rest]
        result = Result("ok", tuple(words), match.intent, match.slots, round(self._chance(reading), 3))
        result = replace(result, tags=tuple(match.tags), written=match.written, grammar=match.grammar)
        return replace(result, start=blank.start, end=blank.end)


def _made_out(one: Hypothesis) -> str:
    chances = one.segment.searcher.model.calibration.command_word.chance(word_features(one))
    return _elided([word if chance >= 0.5 else GARBAGE for word, chance in zip(one.words, chances, strict=True)])


def _elided(words: Sequence[str]) -> str:
    return " ".join("…" if is_garbage else " ".join(run) for is_garbage, run in groupby(words, GARBAGE.__eq__))
