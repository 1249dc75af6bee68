"""What a model's attention decoder makes of the readings and the rivals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.acoustic.scorer import Transcriber
from wfst_asr.arrays import Array
from wfst_asr.compiler.asides import aside_words
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import Language
from wfst_asr.text.words import word_key

_WORDS_AFTER = 2
"""A change also alters the cost of what follows it, but mostly of the next few words."""


def costs_of_edits(transcriber: Transcriber, sentence: Sequence[str], edits: Sequence[Edit]) -> tuple[Array, Array]:
    """The cost of each word of the sentence and of its end; and what each edit would add to their sum."""
    whole = [*sentence, ""]
    changed = ([*whole[: one.at], *one.new, *whole[one.end : one.end + _WORDS_AFTER]] for one in edits)
    own, *others = transcriber.costs([whole, *changed])
    pairs = zip(edits, others, strict=True)
    return own, np.array([costs.sum() - own[: one.end + _WORDS_AFTER].sum() for one, costs in pairs])


@dataclass(frozen=True)
class DecoderCosts:
    """Two rescorers. They pass over a command that is too long for one window, or that has unknown words in it."""

    language: Language

    def of_paths(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        sentences = [[word for symbol in one.words for word in aside_words(symbol) or [symbol]] for one in hypotheses]
        if len(sentences) < 2 or not (transcriber := self._transcriber(segment, sentences[0])):
            return hypotheses
        known = [[word_key(word) for word in words if word != GARBAGE] for words in sentences]
        _, added = costs_of_edits(transcriber, known[0], [Edit.between(known[0], words) for words in known])
        costs = (segment.searcher.model.tuning.decoder_weight * added).tolist()
        return sorted(map(Hypothesis.with_cost, hypotheses, ["decoder"] * len(costs), costs), key=lambda one: one.cost)

    def of_rivals(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        calibration, other = segment.searcher.model.calibration, next((one for one in hypotheses if one.beside), None)
        if not (other and calibration.decoder_rival and calibration.decoder_other_sound):
            return hypotheses
        words, fixed = zip(*other.beside, strict=True)
        if not (transcriber := self._transcriber(segment, words)):
            return hypotheses
        least = min(one.cost for one in hypotheses if one.match)
        rivals = [
            one
            for one in hypotheses
            if "rival" in one.costs and one.cost - least < segment.searcher.model.policy.decoder_beam
        ]
        edits = [Edit.between(words, one.words) for one in rivals]
        own, added = costs_of_edits(transcriber, words, edits)
        meaningful = np.array(fixed) & [self.language.carries_meaning(word) for word in words]
        judged = own[:-1][meaningful if meaningful.any() else slice(None)]
        of_sentence = np.log1p([judged.max(), judged.mean(), np.median(judged), own[-1]]).tolist()

        def weighed(one: Hypothesis, name: str, features: list[float]) -> Hypothesis:
            first = float(np.clip(one.cost - least, -30, 30))
            evidence = np.r_[one.evidence, first / 5, math.tanh(first / 3), of_sentence, features]
            return replace(one.with_cost(name, float(getattr(calibration, name)(evidence))), evidence=evidence)

        changed = {other: weighed(other, "decoder_other_sound", [])}
        for one, edit, cost in zip(rivals, edits, added.tolist(), strict=True):
            tempered, old = math.copysign(math.log1p(abs(cost) / 2), cost), own[edit.at : edit.end + 1].sum()
            is_contrast = one.reason != "not in the grammar" or edit.is_opposite(self.language)
            features = [tempered, math.tanh(cost / 2), cost / 20, tempered * is_contrast, tempered / len(words)]
            changed[one] = weighed(one, "decoder_rival", [*features, math.log1p(old), math.log1p(max(old + cost, 0))])
        return [changed.get(one, one) for one in hypotheses]

    def _transcriber(self, segment: Segment, words: Sequence[str]) -> Transcriber | None:
        transcribers = segment.transcribers(self.language) if words and GARBAGE not in words else ()
        return transcribers[0][1] if len(transcribers) == 1 else None
