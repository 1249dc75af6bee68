"""What else the speaker could have said, as hypotheses outside the grammar."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from wfst_asr.compiler.asides import aside_symbol, aside_words
from wfst_asr.decoder.path import Span
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.model.calibration import OTHER_SOUND
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.any_words import unigram_costs
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.rival_search import Heard, RivalSearch
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.result import Reason
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment
from wfst_asr.text.words import word_key

_MOST_SEARCHES = 3
_MOST_SYNONYMS_TRIED = 30


class Rivals:
    """A rescorer. It adds the rivals of the best reading, and the hypothesis that the sound was something else."""

    def __init__(self, grammar: Grammar, model: Model, sounds: Sounds, meaning: Callable[[Match], object]) -> None:
        self._grammar, self._language, self._model = grammar, grammar.language, model
        self._sounds, self._meaning = sounds, meaning
        self.search = RivalSearch(model, grammar.language, sounds)
        self._has_synonym = lru_cache(256)(self._find_synonym)

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        total, policy = self._model.calibration.total, self._model.policy
        best = min(hypotheses, key=lambda one: total(one.costs), default=None)
        if not (best and best.match):
            return hypotheses
        marked = [*zip(best.path.spans, best.match.free, strict=True), *((span, None) for span in best.asides)]
        marked.sort(key=lambda pair: pair[0].start)
        spans = tuple(span._replace(word=word_key(span.word)) for span, _ in marked)
        sentence = Heard(replace(best.path, spans=spans), [slot is not None for _, slot in marked])
        other, ratios = self._other_sound(best, sentence)
        if ratios.may_be_noise and math.exp(min(total(other.costs) - total(best.costs), 0)) < policy.surely_wrong:
            return [*hypotheses, other]
        for searches in range(1, _MOST_SEARCHES + 1):
            if (found := self.search(segment, sentence)) is None:
                return [*hypotheses, Hypothesis(segment, best.path, {"ruled out": -30}, reason="not in the grammar")]
            if searches == _MOST_SEARCHES or not (fuller := self._explained(sentence, found)):
                break
            sentence = fuller
            other, ratios = self._other_sound(best, sentence)
        read = {tuple(map(word_key, one.words)) for one in hypotheses if one.match}
        return [*hypotheses, other, *self._rivals(best, sentence, found, ratios, read)]

    def _other_sound(self, best: Hypothesis, sentence: Heard) -> tuple[Hypothesis, BestSoundRatios]:
        segment, policy, spans = best.segment, self._model.policy, sentence.path.spans
        ratios = BestSoundRatios(segment.searcher, sentence.path, segment.best_scores)
        meaningful = [
            self._is_meaningful(span.word) and not free for span, free in zip(spans, sentence.free, strict=True)
        ]
        chosen = [
            (span.word, (span.end - span.start) / segment.searcher.frame_rate)
            for span, one in zip(spans, meaningful, strict=True)
            if one
        ]
        pace = min((seconds / min(map(len, self._sounds.of(word)), default=1) for word, seconds in chosen), default=0.1)
        finishing = (segment.decoder.finish().cost - segment.decoder.partial().cost) / self._model.tuning.cost_unit
        features = [*ratios.whole(meaningful, sentence.free), max(1 - pace / 0.06, 0), math.log1p(max(finishing, 0))]
        costs = dict(zip(OTHER_SOUND, features, strict=True))
        if any(seconds < policy.shortest_word for _, seconds in chosen):
            costs["ruled out"] = -30
        return Hypothesis(
            segment, replace(best.path, spans=()), {**best.costs, **costs}, reason="not in the grammar"
        ), ratios

    def _explained(self, sentence: Heard, found: Sequence[Heard]) -> Heard | None:
        """The best change, if it adds only an aside or puts words to GARBAGE. It would hide any other from the search."""
        if not found or found[0].gain < self._model.policy.aside_cost + 2:
            return None
        best, words, language = found[0], self._words(sentence), self._language
        edit, hesitations = self._edit(sentence, best), language.hesitation_words
        if GARBAGE in edit.old and set(edit.old) == {GARBAGE} and not self._negates_beside_garbage(edit):
            added = self._spans(best)[edit.at : edit.at + len(edit.new)]
            free = [one or span in added for span, one in zip(best.path.spans, best.free, strict=True)]
            return self._whole(sentence, Heard(best.path, free))
        if edit.old or (edit.new and not edit.is_aside(words, language)):
            return None
        close = (self._edit(sentence, one) for one in found[1:] if one.gain > best.gain - 1)
        if any(one.negates(language) or one.is_opposite(language) for one in close):  # "unlock" is not "uh, lock"
            return None
        added = self._spans(best)[edit.at : edit.at + len(edit.new)]
        spans = tuple(
            span._replace(word=aside_symbol(span.word))
            if span in added or (span.word in hesitations and span.word not in words)
            else span
            for span in best.path.spans
        )
        return self._whole(sentence, Heard(replace(best.path, spans=spans), best.free))

    def _whole(self, sentence: Heard, fuller: Heard) -> Heard:
        """The second search left out the quiet at each end, which the first one paid for."""
        return fuller._replace(path=replace(fuller.path, acoustic_cost=sentence.path.acoustic_cost - fuller.gain))

    def _rivals(
        self,
        best: Hypothesis,
        sentence: Heard,
        found: Sequence[Heard],
        ratios: BestSoundRatios,
        read: set[tuple[str, ...]],
    ) -> Iterator[Hypothesis]:
        assert best.match
        segment, language, grammar = best.segment, self._language, self._grammar
        words, spans = self._words(sentence), self._spans(sentence)
        free = [one for span, one in zip(sentence.path.spans, sentence.free, strict=True) if span in spans]
        harmless, harmful = list[tuple[Edit, float]](), list[tuple[Edit, Heard, bool]]()
        for heard in found:
            edit, said = self._edit(sentence, heard), self._words(heard)
            touched = free[edit.at : edit.end] if edit.old else [any(free[max(edit.at - 1, 0) : edit.at + 1])]
            if tuple(said) in read and (edit.old or edit.new):
                continue
            if accepted := not all(touched) and GARBAGE not in words and grammar.accepts(said):
                is_harmless = self._meaning(grammar.match(said)) == self._meaning(best.match)
            elif (
                GARBAGE in words and set(edit.old) <= {GARBAGE} and GARBAGE in words[max(edit.at - 1, 0) : edit.end + 1]
            ):
                is_harmless = not self._negates_beside_garbage(edit)
            else:
                is_harmless = (
                    (all(touched) and grammar.accepts(said))
                    or edit.is_aside(words, language)
                    or edit.is_slip(language)
                    or self._sounds.are_same(edit.old, edit.new)
                )
            if is_harmless:
                harmless.append((edit, heard.gain))
            else:
                harmful.append((edit, heard, accepted))
        loudest, count = segment.loudness(spans[0].start, spans[-1].end), max(sum(map(self._is_meaningful, words)), 1)
        for edit, heard, accepted in harmful:
            new, old = self._spans(heard)[edit.at : edit.at + len(edit.new)], spans[edit.at : edit.end]
            negates, number = edit.negates(language), edit.changes_number(language)
            changed = new or old
            near = [gain for other, gain in harmless if other.at <= edit.end and edit.at <= other.end]
            beside = [span.word in language.number_words for span in spans[max(edit.at - 1, 0) : edit.end + 1]]
            start, end = min(one.start for one in (*new, *old)), max(one.end for one in (*new, *old))
            costs = {
                "rival": 1.0,
                "gain": heard.gain,
                "harmless": max([*near, 0]),
                "seconds": (end - start) / segment.searcher.frame_rate,
                "usual": ratios.usual,
                "mask": ratios.masking,
                "fit_new": ratios.of(new) if new else ratios.usual,
                "fit_old": ratios.of(old) if old else ratios.usual,
                "loud": segment.loudness(changed[0].start, changed[-1].end) - loudest,
                "n_new": len(edit.new),
                "n_old": len(edit.old),
                "m_new": sum(map(self._is_meaningful, edit.new)),
                "m_old": sum(map(self._is_meaningful, edit.old)),
                "count": count,
                "words": len(words),
                "first": edit.at == 0,
                "last": edit.end == len(words),
                "negates": negates,
                "number": number,
                "by_number": any(beside),
                "opposite": edit.is_opposite(language),
                "accepted": accepted,
                "synonym": bool(best.slots)
                and len(edit.old) == 1
                and heard.gain > 0
                and self._has_synonym(tuple(words), edit.at),
                "uni_new": float(unigram_costs(edit.new, self._model, language).sum()),
                "uni_old": float(unigram_costs(edit.old, self._model, language).sum()),
                "tri_new": self._trigram_cost(self._words(heard), edit.at, edit.at + len(edit.new)),
                "tri_old": self._trigram_cost(words, edit.at, edit.end),
                "uni_after": float(
                    unigram_costs([*words, "</s>"][edit.end : edit.end + 2], self._model, language).sum()
                ),
                "distance": _distance(
                    *(sum((self._sounds.of(w)[0] for w in ws if self._sounds.of(w)), ()) for ws in (edit.old, edit.new))
                ),
                "phones": sum(len(self._sounds.of(w)[0]) for w in edit.old if self._sounds.of(w)),
                "gap": min(
                    [max(a.start - changed[-1].end, changed[0].start - a.end, 0) for a in spans if a not in old] or [0]
                )
                / segment.searcher.frame_rate,
            }
            reason: Reason = (
                "negated" if negates else "out of range" if number and any(beside) else "not in the grammar"
            )
            path = replace(heard.path, spans=tuple(self._spans(heard)))
            yield Hypothesis(segment, path, {**best.costs, **costs}, reason=reason)

    def _trigram_cost(self, words: Sequence[str], start: int, end: int) -> float:
        """Of those words, and of the two after them."""
        if not (trigram := self._model.trigram):
            return float(unigram_costs(words[start:end], self._model, self._language).sum())
        padded = ["<s>", *words, "</s>"]
        return sum(trigram.cost(padded[: at + 1]) for at in range(start + 1, min(end + 3, len(padded))))

    def _is_meaningful(self, word: str) -> bool:
        return word != GARBAGE and word not in self._language.function_words and not aside_words(word)

    def _negates_beside_garbage(self, edit: Edit) -> bool:
        return any(word in self._language.leading_negations for word in (*edit.new[:1], *edit.new[-1:]))

    def _spans(self, heard: Heard) -> list[Span]:
        """Without its asides and hesitations."""
        hesitations = self._hesitations
        return [span for span in heard.path.spans if not (aside_words(span.word) or span.word in hesitations)]

    @property
    def _hesitations(self) -> set[str]:
        return {*self._language.hesitation_words}.difference(self._grammar.words)

    def _words(self, heard: Heard) -> list[str]:
        return [span.word for span in self._spans(heard)]

    def _edit(self, sentence: Heard, other: Heard) -> Edit:
        return Edit.between(self._words(sentence), self._words(other))

    def _find_synonym(self, words: Sequence[str], at: int) -> bool:
        """Whether the word only carries the others: the grammar means the same with another, or with none."""
        grammar, before, after = self._grammar, words[:at], words[at + 1 :]
        others = [[], *([other] for other in grammar.next_words(before) if word_key(other) != words[at])]
        sentences = ([*before, *other, *after] for other in others[:_MOST_SYNONYMS_TRIED])
        meant = self._meaning(grammar.match(words))
        return any(grammar.accepts(one) and self._meaning(grammar.match(one)) == meant for one in sentences)


def _distance(a, b):
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(a, b)
