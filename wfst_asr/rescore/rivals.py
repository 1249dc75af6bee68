"""What else the speaker could have said, as hypotheses outside the grammar."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import compress

import numpy as np

from wfst_asr.compiler.asides import aside_symbol, aside_words
from wfst_asr.decoder.path import Span
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.evidence import RivalEvidence
from wfst_asr.rescore.hypothesis import RULES_OUT, Hypothesis
from wfst_asr.rescore.rival_search import Heard, RivalSearch
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.result import Reason
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment
from wfst_asr.text.words import word_key

_MOST_SEARCHES = 3
_USUAL_PHONE_SECONDS = 0.06


class Rivals:
    """A rescorer. It adds the rivals of the best reading, and the hypothesis that the sound was something else."""

    def __init__(self, grammar: Grammar, model: Model, sounds: Sounds, meaning: Callable[[Match], object]) -> None:
        self._grammar, self._language, self._model = grammar, grammar.language, model
        self._sounds, self._meaning = sounds, meaning
        self.search = RivalSearch(model, grammar.language, sounds)
        self._hesitations = {*grammar.language.hesitation_words}.difference(grammar.words)

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        if not ((best := min(hypotheses, key=lambda one: one.cost, default=None)) and best.match):
            return hypotheses
        marked = [*zip(best.path.spans, best.match.free, strict=True), *((span, None) for span in best.asides)]
        marked.sort(key=lambda pair: pair[0].start)
        spans = tuple(span._replace(word=word_key(span.word)) for span, _ in marked)
        sentence = Heard(replace(best.path, spans=spans), [slot is not None for _, slot in marked])
        other, ratios = self._other_sound(best, sentence)
        if ratios.may_be_noise and other.cost - best.cost < math.log(self._model.policy.surely_wrong):
            return [*hypotheses, other]
        for searches in range(1, _MOST_SEARCHES + 1):
            if (found := self.search(segment, sentence)) is None:
                return [*hypotheses, replace(other, costs=RULES_OUT)]
            if searches == _MOST_SEARCHES or not (fuller := self._explained(sentence, found)):
                break
            sentence = fuller
            other, ratios = self._other_sound(best, sentence)
        read = {tuple(map(word_key, one.words)) for one in hypotheses if one.match}
        return [*hypotheses, other, *self._rivals(best, sentence, found, ratios, read)]

    def _other_sound(self, best: Hypothesis, sentence: Heard) -> tuple[Hypothesis, BestSoundRatios]:
        segment, model, spans = best.segment, self._model, sentence.path.spans
        ratios = BestSoundRatios(segment.searcher, sentence.path, segment.best_scores)
        meaningful = np.array([self._is_meaningful(one.word) for one in spans]) & ~np.array(sentence.free)
        seconds = {one: (one.end - one.start) / model.scorer.frame_rate for one in compress(spans, meaningful)}
        paces = (length / min(map(len, self._sounds.of(one.word)), default=1) for one, length in seconds.items())
        hurry = max(1 - min(paces, default=np.inf) / _USUAL_PHONE_SECONDS, 0)
        evidence = np.array([*ratios.whole(meaningful, sentence.free), hurry, math.log1p(segment.finishing_cost)])
        costs = {**best.costs, "other_sound": float(model.calibration.other_sound(evidence))}
        if min(seconds.values(), default=np.inf) < model.policy.shortest_word:
            costs |= RULES_OUT
        path = replace(best.path, spans=())
        return Hypothesis(segment, path, costs, reason="not in the grammar", evidence=evidence), ratios

    def _explained(self, sentence: Heard, found: Sequence[Heard]) -> Heard | None:
        """The best change, if it only adds an aside or puts words to GARBAGE. It hides any other from the search."""
        if not found or found[0].gain < self._model.policy.restart_gain:
            return None
        best, words, language = found[0], self._words(sentence), self._language
        edit = Edit.between(words, self._words(best))
        added, free, spans = self._spans(best)[edit.at : edit.at + len(edit.new)], best.free, best.path.spans
        if set(edit.old) == {GARBAGE} and not edit.has_negation_at_an_edge(language):
            free = [one or span in added for span, one in zip(spans, free, strict=True)]
        elif not edit.old and (not edit.new or edit.is_aside(words, language)):
            close = (Edit.between(words, self._words(one)) for one in found[1:] if one.gain > best.gain - 1)
            if any(one.negates(language) or one.is_opposite(language) for one in close):  # "unlock" is not "uh, lock"
                return None
            added += [span for span in spans if span.word in self._hesitations]
            spans = tuple(span._replace(word=aside_symbol(span.word)) if span in added else span for span in spans)
        else:
            return None
        # The second search left out the quiet at each end, which the first one paid for.
        return Heard(replace(best.path, spans=spans, acoustic_cost=sentence.path.acoustic_cost - best.gain), free)

    def _rivals(
        self,
        best: Hypothesis,
        sentence: Heard,
        found: Sequence[Heard],
        ratios: BestSoundRatios,
        read: Set[object],
    ) -> Iterator[Hypothesis]:
        language, words, spans = self._language, self._words(sentence), self._spans(sentence)
        free = [one for span, one in zip(sentence.path.spans, sentence.free, strict=True) if span in spans]
        harmless, harmful = list[tuple[Edit, Heard]](), list[tuple[Edit, Heard]]()
        for heard in found:
            edit = Edit.between(words, said := self._words(heard))
            if said == words or tuple(said) not in read:
                (harmless if self._is_harmless(best, words, free, edit, said) else harmful).append((edit, heard))
        evidence_about = RivalEvidence(self._model, self._grammar, self._sounds, spans, ratios)
        for edit, heard in harmful:
            near = [one.gain for other, one in harmless if other.at <= edit.end and edit.at <= other.end]
            path = replace(heard.path, spans=tuple(self._spans(heard)))
            evidence = np.array(evidence_about(edit, path.spans, heard.gain, max([0, *near])))
            reason: Reason = "out of range" if edit.changes_number(words, language) else "not in the grammar"
            costs = {**best.costs, "rival": float(self._model.calibration.rival(evidence))}
            yield Hypothesis(best.segment, path, costs, None, "negated" if edit.negates(language) else reason, evidence)

    def _is_harmless(self, best: Hypothesis, words: list[str], free: list[bool], edit: Edit, said: list[str]) -> bool:
        """Whether an application would be right to act on `best`, if the speaker had said that."""
        grammar, language, around = self._grammar, self._language, slice(max(edit.at - 1, 0), edit.end + 1)
        if set(edit.old) <= {GARBAGE} and GARBAGE in words[around]:
            return not edit.has_negation_at_an_edge(language)
        is_free = all(free[edit.at : edit.end]) if edit.old else any(free[around])
        if (is_free or GARBAGE not in words) and best.match and grammar.accepts(said):
            return is_free or self._meaning(grammar.match(said)) == self._meaning(best.match)
        return edit.is_aside(words, language) or edit.is_slip(language) or self._sounds.are_same(edit.old, edit.new)

    def _is_meaningful(self, word: str) -> bool:
        return word != GARBAGE and word not in self._language.function_words and not aside_words(word)

    def _spans(self, heard: Heard) -> list[Span]:
        """Without its asides and hesitations."""
        return [span for span in heard.path.spans if not (aside_words(span.word) or span.word in self._hesitations)]

    def _words(self, heard: Heard) -> list[str]:
        return [span.word for span in self._spans(heard)]
