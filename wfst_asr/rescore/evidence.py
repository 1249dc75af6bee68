"""The features that a calibration weighs. Each is scaled to be about 1; to change one, fit the calibrations again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain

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
from wfst_asr.rescore.rival_search import Heard, Role
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.search.best_sounds import BestSoundRatios


def of_readings(readings: Sequence[Hypothesis], *, has_free_speech: bool) -> Array:
    """A row for each, from the search's best on. Noise makes a lead mean less, and stretches a few words over many."""
    best, searcher = readings[0], readings[0].segment.searcher
    clarity = math.exp(-2 * max(BestSoundRatios(searcher, best.path, best.segment.best_scores).masking, 0))
    rows = []
    for one in readings:
        spans = [span for span in one.path.spans if span.word != GARBAGE and not has_free_speech]
        behind = one.cost / searcher.model.tuning.cost_unit / 2
        rows.append([behind, behind * clarity, len(spans), 3 * _frames(spans) / searcher.frame_rate])
    return np.array(rows)


class RivalEvidence:
    """About the rivals of one sentence."""

    def __init__(self, model: Model, grammar: Grammar, sounds: Sounds, heard: Heard, ratios: BestSoundRatios) -> None:
        self.model, self.grammar, self.sounds, self.ratios = model, grammar, sounds, ratios
        pairs = zip(heard.path.spans, heard.roles, strict=True)
        self._asides = [(one.start + one.end) / 2 for one, role in pairs if role in (Role.ASIDE, Role.HESITATION)]
        path, self.roles, _ = heard.without_hesitations()
        self.sentence, self.words = path.spans, path.words

    def __call__(self, edit: Edit, heard: Heard, harmless_gain: float) -> list[float]:
        """A harmless change at the same place has `harmless_gain`."""
        language, rate, ratios, words = self.grammar.language, self.model.scorer.frame_rate, self.ratios, self.words
        rival, gain = heard.path.spans, heard.gain
        new, old = rival[edit.at : edit.at + len(edit.new)], self.sentence[edit.at : edit.end]
        both, changed = [*new, *old], new or old

        tempered = math.copysign(math.log1p(abs(gain) / 10), gain)
        contrasts = [edit.only_negates(language), edit.is_opposite(language), edit.changes_number(words, language)]
        of_sound = [tempered, gain / 50, math.log1p(harmless_gain / 10), ratios.of(new) if new else ratios.usual]
        of_words = [
            self._trigram_cost(heard.path.words, edit.at, edit.at + len(edit.new)) / 10,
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
        before = [word for word, role in zip(words[: edit.at], self.roles, strict=False) if role is not Role.ASIDE]
        choices = math.log1p(self.grammar.choices(before) / 10) / 2
        of_sentence = [ratios.usual, ratios.masking, length, len(words) == 1, choices]
        stretched = math.tanh(3 * (_frames(rival) - _frames(self.sentence)) / rate)
        # Beside free speech, the language has chosen the sentence's words too.
        by_free = Role.FREE in self.roles[max(edit.at - 1, 0) : edit.end + 1]
        of_free = [by_free, by_free * (of_words[0] - of_words[1]), by_free * tempered]
        for_aside = any(one.start < middle < one.end for one in new for middle in self._asides)
        of_aside = [for_aside, for_aside * any(contrasts)]
        of_contrast = [*contrasts, tempered * any(contrasts)]
        # A digit that fits between two others at no loss was probably said.
        close, adds_number = math.tanh(gain / 4), contrasts[2] and not old
        of_close = [close, close * any(contrasts), adds_number, adds_number * close]
        groups = of_sound, of_words, of_contrast, of_edit, of_sentence, [stretched], of_free, of_aside, of_close
        return [1, *chain.from_iterable(groups)]

    def _trigram_cost(self, words: Sequence[str], start: int, end: int) -> float:
        """Of those words, and of the two after them."""
        if not (trigram := self.model.trigram):
            return float(unigram_costs(words[start:end], self.model, self.grammar.language).sum())
        padded = ("<s>", *words, "</s>")
        return sum(trigram.cost(padded[max(at - 2, 0) : at + 1]) for at in range(start + 1, min(end + 3, len(padded))))


def _frames(spans: Sequence[Span]) -> int:
    return sum(span.end - span.start for span in spans)
