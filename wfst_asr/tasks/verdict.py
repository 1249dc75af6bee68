"""From the hypotheses about a command to a result: how likely its best reading is, and if not likely enough, why."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.grammar.matching import Match
from wfst_asr.model.calibration import Calibration, chance_of_right
from wfst_asr.model.policy import Policy
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.readings import SOUNDS_THE_SAME
from wfst_asr.result import Result, Word
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.tasks.task import timed_words


class Verdict:
    """Hypotheses exclude one another. Of the readings that mean the same, only the best counts."""

    def __init__(
        self, hypotheses: Sequence[Hypothesis], calibration: Calibration, meaning: Callable[[Match], Hashable]
    ) -> None:
        self._calibration, self._meaning = calibration, meaning
        ranked = sorted(hypotheses, key=lambda one: calibration.total(one.costs))
        self.readings, self.outside = [one for one in ranked if one.match], [one for one in ranked if not one.match]
        self._best_of = {meaning(one.match): one for one in reversed(self.readings) if one.match}
        self.competitors = [*reversed(self._best_of.values()), *self.outside]
        self._least = calibration.total(ranked[0].costs) if ranked else 0.0
        self._sum = sum(map(self._odds, self.competitors))

    @property
    def confidence(self) -> float:
        """The probability of the best reading's meaning."""
        return self._chance(self.readings[0]) if self.readings else 0.0

    def result(self, blank: Result, policy: Policy, nbest: int, garbage_word: str) -> Result:
        """`blank` has the times, and the status to give if there is no command."""

        def shown(readings: Sequence[Hypothesis]) -> tuple[Result, ...]:
            return tuple(
                self._accepted(one, blank, garbage_word) for one in readings if one.match and not one.match.error
            )

        confidence, readings = self.confidence, self.readings
        meanings = [one for one in readings if one in self.competitors]
        alike = [one for one in meanings if SOUNDS_THE_SAME in one.costs]
        tied = [one for one in alike[1:] if self._odds(one) >= policy.ambiguous_share * self._odds(alike[0])]
        is_tied = bool(tied and policy.least_confidence) and alike[0] is readings[0]
        if readings and policy.sensitivity and confidence >= policy.least_confidence and not is_tied:
            if (match := readings[0].match) and match.error:
                return replace(blank, status="error", error=str(match.error), confidence=round(confidence, 3))
            listed = shown([one for at, one in enumerate(readings) if at < nbest or (alike[1:] and one in alike)])
            return replace(shown(readings[:1])[0], alternatives=listed)
        refusal = replace(blank, confidence=round(confidence, 3))
        if blank.status == "no-speech":
            return refusal
        if is_tied and sum(map(self._chance, alike)) >= min(policy.least_confidence, 0.5) and (listed := shown(alike)):
            return replace(refusal, reason="ambiguous", heard=listed[0].text, alternatives=listed)
        if confidence >= policy.likely and (
            listed := shown([one for one in meanings if self._chance(one) >= policy.surely_wrong])
        ):
            return replace(refusal, reason="unsure", heard=listed[0].text, alternatives=listed)
        # A rival that is likelier than the reading also explains why the sound fits badly, and says more.
        telling = [
            one for one in self.outside if one.words and (not readings or self._odds(one) > self._odds(readings[0]))
        ]
        if not telling:
            return replace(refusal, heard=self._made_out(readings[0]) if readings else "")
        cause = next(
            (
                one
                for one in telling
                if one.reason != "not in the grammar" and self._odds(one) > 0.05 * self._odds(telling[0])
            ),
            telling[0],
        )
        heard = self._made_out(cause) if cause.reason == "unfinished" else _elided(cause.words)
        return replace(
            refusal,
            reason=refusal.reason if "…" in heard and cause.reason == "unfinished" else cause.reason,
            heard=heard,
        )

    def _odds(self, one: Hypothesis) -> float:
        return math.exp(self._least - self._calibration.total(one.costs))

    def _chance(self, reading: Hypothesis) -> float:
        assert reading.match
        return self._odds(self._best_of[self._meaning(reading.match)]) / self._sum

    def _accepted(self, reading: Hypothesis, blank: Result, garbage_word: str) -> Result:
        match, features, calibration = reading.match, _word_features(reading), self._calibration
        assert match
        fixed, free = (chance_of_right(one, features) for one in (calibration.command_word, calibration.dictated_word))
        timed = timed_words(
            reading, match.words, np.where([slot is None for slot in match.free], fixed, free), match.free
        )
        words: list[Word] = []
        for is_garbage, (first, *rest) in groupby(timed, lambda word: word.word == GARBAGE):
            run = replace(first, word=garbage_word, end=[first, *rest][-1].end)
            words += [run] * bool(garbage_word) if is_garbage else [first, *rest]
        meaning = {"intent": match.intent, "slots": match.slots, "tags": tuple(match.tags), "written": match.written}
        return Result(
            "ok", tuple(words), confidence=round(self._chance(reading), 3), start=blank.start, end=blank.end, **meaning
        )  # type: ignore[arg-type]

    def _made_out(self, one: Hypothesis) -> str:
        chances = chance_of_right(self._calibration.command_word, _word_features(one))
        return _elided([word if chance >= 0.5 else GARBAGE for word, chance in zip(one.words, chances, strict=True)])


def _word_features(one: Hypothesis) -> Array:
    return BestSoundRatios(one.segment.searcher, one.path, one.segment.best_scores).words


def _elided(words: Sequence[str]) -> str:
    return " ".join("…" if is_garbage else " ".join(run) for is_garbage, run in groupby(words, GARBAGE.__eq__))
