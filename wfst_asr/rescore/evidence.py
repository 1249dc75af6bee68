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

_COMMON_COST, _RARE_COST = 7.0, 16.0
_MOST_CHOICES = 20
"""No sentence of the trials has more at one place. `Policy.long_list` stands for the rest."""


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
        # Beside free speech, the language has chosen the sentence's words too, and they vouch for nothing.
        by_free = Role.FREE in self.roles[max(edit.at - 1, 0) : edit.end + 1]
        negates = edit.negates(language) if by_free else edit.only_negates(language)
        contrasts = [negates, edit.is_opposite(language), edit.changes_number(words, language)]
        of_sound = [tempered, gain / 50, math.log1p(harmless_gain / 10), ratios.of(new) if new else ratios.usual]
        of_words = [cost / 10 for cost in self._language_costs(edit, heard.path.words)]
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
        choices = math.log1p(min(self.choices(edit), _MOST_CHOICES) / 10) / 2
        of_sentence = [ratios.usual, ratios.masking, length, len(words) == 1, choices]
        stretched = math.tanh(3 * (_frames(rival) - _frames(self.sentence)) / rate)
        of_free = [by_free, by_free * (of_words[0] - of_words[1]), by_free * tempered]
        for_aside = any(one.start < middle < one.end for one in new for middle in self._asides)
        of_aside = [for_aside, for_aside * any(contrasts)]
        of_contrast = [*contrasts, tempered * any(contrasts)]
        # A digit that fits between two others at no loss was probably said.
        close, adds_number = math.tanh(gain / 4), contrasts[2] and not old
        of_close = [close, close * any(contrasts), adds_number, adds_number * close]
        groups = of_sound, of_words, of_contrast, of_edit, of_sentence, [stretched], of_free, of_aside, of_close
        return [1, *chain.from_iterable(groups)]

    def choices(self, edit: Edit) -> int:
        """How many words the grammar allows where the edit starts."""
        pairs = zip(self.words[: edit.at], self.roles, strict=False)
        return self.grammar.choices([word for word, role in pairs if role is not Role.ASIDE])

    def _language_costs(self, edit: Edit, rival: Sequence[str]) -> list[float]:
        """Of the new words and the old: in context, with the two words after them; and alone."""
        if not (trigram := self.model.trigram):  # the sentence's words pass for common, and any others for rare
            new, old = _RARE_COST * len(edit.new), _COMMON_COST * len(edit.old)
            return [new + _COMMON_COST, old + _COMMON_COST, new, old]
        in_context = []
        for words, count in (("<s>", *rival, "</s>"), len(edit.new)), (("<s>", *self.words, "</s>"), len(edit.old)):
            places = range(edit.at + 1, min(edit.at + count + 3, len(words)))
            in_context.append(sum(trigram.cost(words[max(at - 2, 0) : at + 1]) for at in places))
        alone = (unigram_costs(one, self.model, self.grammar.language).sum() for one in (edit.new, edit.old))
        return [*in_context, *alone]


def _frames(spans: Sequence[Span]) -> int:
    return sum(span.end - span.start for span in spans)
