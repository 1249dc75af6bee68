"""The features that a calibration weighs. Each is scaled to be about 1; to change one, fit the calibrations again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Span
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.any_words import unigram_costs
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.search.best_sounds import BestSoundRatios


def of_readings(readings: Sequence[Hypothesis], *, has_free_speech: bool) -> Array:
    """A row for each, from the best of the search on. In noise a lead means less, and short sentences gain one."""
    best, searcher = readings[0], readings[0].segment.searcher
    ratios = BestSoundRatios(searcher, best.path, best.segment.best_scores)
    clarity = [1, math.exp(-4 * max(ratios.usual, 0)), math.exp(-2 * max(ratios.masking, 0))]
    rows = []
    for one in readings:
        spans = [span for span in one.path.spans if span.word != GARBAGE and not has_free_speech]
        seconds = sum(span.end - span.start for span in spans) / searcher.frame_rate
        behind = one.cost / searcher.model.tuning.cost_unit
        rows.append(np.outer([behind / 2, len(spans), 3 * seconds], clarity).ravel())
    return np.array(rows)


@dataclass(frozen=True)
class RivalEvidence:
    """About the rivals of one sentence."""

    model: Model
    grammar: Grammar
    sounds: Sounds
    sentence: Sequence[Span]
    ratios: BestSoundRatios

    def __call__(self, edit: Edit, rival: Sequence[Span], gain: float, harmless_gain: float) -> list[float]:
        """`gain` is how much better the rival fits. A harmless change at the same place has `harmless_gain`."""
        language, rate, ratios = self.grammar.language, self.model.scorer.frame_rate, self.ratios
        new, old = rival[edit.at : edit.at + len(edit.new)], self.sentence[edit.at : edit.end]
        words, both, changed = [span.word for span in self.sentence], [*new, *old], new or old

        tempered = math.copysign(math.log1p(abs(gain) / 10), gain)
        contrasts = [edit.negates(language), edit.is_opposite(language), edit.changes_number(words, language)]
        of_sound = [tempered, gain / 50, math.log1p(harmless_gain / 10), ratios.of(new) if new else ratios.usual]
        of_words = [
            self._trigram_cost([span.word for span in rival], edit.at, edit.at + len(edit.new)) / 10,
            self._trigram_cost(words, edit.at, edit.end) / 10,
            *(unigram_costs(one, self.model, language).sum() / 10 for one in (edit.new, edit.old)),
        ]
        phones = [[phone for word in one for phone in (self.sounds.of(word) or [()])[0]] for one in edit[1:]]
        gaps = (max(one.start - changed[-1].end, changed[0].start - one.end) for one in self.sentence if one not in old)
        of_edit = [
            math.log1p(Levenshtein.distance(*phones)),
            *(math.log1p(len(one)) for one in (phones[0], new, old)),
            not new,
            not old,
            math.log1p(3 * (max(one.end for one in both) - min(one.start for one in both)) / rate),
            min(3 * max(min(gaps, default=0), 0) / rate, 2),
        ]
        length = math.log(max(sum(word not in language.function_words for word in words), 1))
        choices = math.log1p(self.grammar.choices(words[: edit.at]) / 10) / 2
        of_sentence = [ratios.usual, ratios.masking, length, len(words) == 1, choices]
        return [1, *of_sound, *of_words, *contrasts, tempered * any(contrasts), *of_edit, *of_sentence]

    def _trigram_cost(self, words: Sequence[str], start: int, end: int) -> float:
        """Of those words, and of the two after them."""
        if not (trigram := self.model.trigram):
            return float(unigram_costs(words[start:end], self.model, self.grammar.language).sum())
        padded = ("<s>", *words, "</s>")
        return sum(trigram.cost(padded[max(at - 2, 0) : at + 1]) for at in range(start + 1, min(end + 3, len(padded))))
