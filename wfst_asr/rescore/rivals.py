"""What else the speaker could have said, as hypotheses outside the grammar."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.asides import aside_words
from wfst_asr.decoder.path import Span
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.evidence import RivalEvidence
from wfst_asr.rescore.hypothesis import RULES_OUT, Hypothesis
from wfst_asr.rescore.rival_search import Heard, RivalSearch, Role
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.result import Reason
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import Language
from wfst_asr.text.words import word_key

_MOST_SEARCHES = 3
_USUAL_PHONE_SECONDS, _PAUSE_SECONDS = 0.06, 0.05


class Change(NamedTuple):
    """A rival, beside the sentence. Hesitations are no part of its edit."""

    heard: Heard
    edit: Edit
    is_free: bool
    """Whether it changes free speech alone."""


class Rivals:
    """A rescorer. It adds the rivals of the best reading, and the hypothesis that the sound was something else."""

    def __init__(self, grammar: Grammar, model: Model, sounds: Sounds, meaning: Callable[[Match], object]) -> None:
        self._grammar, self._language, self._model = grammar, grammar.language, model
        self._sounds, self._meaning = sounds, meaning
        self.search = RivalSearch(model, grammar.language, sounds)
        self._hesitations = {*grammar.language.hesitation_words}.difference(grammar.words)

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis], least_confidence: float) -> list[Hypothesis]:
        readings = (one for one in hypotheses if one.match)
        if not ((best := min(readings, key=lambda one: one.cost, default=None)) and best.match):
            return hypotheses
        policy, language = self._model.policy, self._language
        other, ratios = self._other_sound(best, sentence := _sentence_of(best))
        is_unlike = ratios.may_be_noise or ratios.usual > policy.background  # and not only in the pauses, or in part
        if is_unlike and other.cost - best.cost < math.log(least_confidence):
            return [*hypotheses, replace(other, beside=())]  # with no rivals, no decoder may overrule it
        if GARBAGE in best.words:
            if not (filled := self.search.filled(segment, sentence)):
                return [*hypotheses, replace(other, beside=())]
            pairs = zip(filled.path.words, filled.roles, filled.roles[1:], strict=False)
            if any(word in language.leading_negations and roles == [Role.NEW, Role.FIXED] for word, *roles in pairs):
                return [*hypotheses, Hypothesis(segment, filled.path, RULES_OUT, reason="negated")]
            sentence = Heard(filled.path, [Role.FREE if role is Role.NEW else role for role in filled.roles])
            other, ratios = self._other_sound(best, sentence)
        read = {tuple(map(word_key, one.words)): self._meaning(one.match) for one in hypotheses if one.match}
        alike = [words for words, meaning in read.items() if meaning == self._meaning(best.match)][1:]
        for searches in range(1, _MOST_SEARCHES + 1):
            if (found := self.search(segment, sentence)) is None:
                return [*hypotheses, replace(other, costs=RULES_OUT)]
            harmless, harmful = list[Change](), list[Change]()
            for change in (self._change(segment, sentence, one) for one in found):
                is_harmless = self._is_harmless(best.match, sentence, change)
                is_harmless |= _adds_aside(alike, change.heard.path.words, language)
                (harmless if is_harmless or _is_background(segment, sentence, change) else harmful).append(change)
            # An aside that fits well hides any other change from the search, so it joins the sentence.
            fuller = max((one.heard for one in harmless if not one.is_free), key=lambda one: one.gain, default=sentence)
            if fuller.gain < policy.aside_gain or any(self._may_explain(sentence, fuller, one) for one in harmful):
                break
            if searches < _MOST_SEARCHES:
                other, ratios = self._other_sound(best, sentence := fuller)
        evidence = RivalEvidence(self._model, self._grammar, self._sounds, sentence, ratios)
        unread = (one for one in harmful if tuple(_meant(one.heard, one.edit)) not in read)
        rivals = sorted((self._rival(best, one, harmless, evidence, read) for one in unread), key=lambda one: -one.cost)
        by_sound = {tuple(tuple(self._sounds.of(word)[:1]) for word in one.words): one for one in rivals}
        return [*hypotheses, other, *by_sound.values()]

    def _other_sound(self, best: Hypothesis, sentence: Heard) -> tuple[Hypothesis, BestSoundRatios]:
        segment, model, spans = best.segment, self._model, sentence.path.spans
        ratios = BestSoundRatios(segment.searcher, sentence.path, segment.best_scores)
        fixed = np.array([role is Role.FIXED for role in sentence.roles])
        meaningful = fixed & [self._is_meaningful(one.word) for one in spans]
        seconds = {one: (one.end - one.start) / model.scorer.frame_rate for one in compress(spans, meaningful)}
        paces = (length / min(map(len, self._sounds.of(one.word)), default=1) for one, length in seconds.items())
        hurry = max(1 - min(paces, default=np.inf) / _USUAL_PHONE_SECONDS, 0)
        evidence = np.array([*ratios.whole(meaningful, fixed), hurry, math.log1p(segment.finishing_cost)])
        costs = {**best.costs, "other_sound": float(model.calibration.other_sound(evidence))}
        if min(seconds.values(), default=np.inf) < model.policy.shortest_word:
            costs |= RULES_OUT
        said, path = sentence.without_hesitations(), replace(best.path, spans=())
        beside = [(word, role is Role.FIXED) for word, role in zip(said.path.words, said.roles, strict=True)]
        return Hypothesis(segment, path, costs, reason="not in the grammar", evidence=evidence, beside=beside), ratios

    def _change(self, segment: Segment, sentence: Heard, heard: Heard) -> Change:
        """Its words get the roles that they would have if it were harmless."""
        spoken = [not self._is_hesitation(segment, sentence, heard, at) for at in range(len(heard.roles))]
        before = sentence.without_hesitations()
        edit = Edit.between(before.path.words, list(compress(heard.path.words, spoken)))
        old, around = before.roles[edit.at : edit.end], before.roles[max(edit.at - 1, 0) : edit.end + 1]
        is_free = set(old) == {Role.FREE} if old else bool(edit.new) and Role.FREE in around
        new = Role.FREE if is_free else Role.FIXED if Role.FIXED in old else Role.ASIDE
        roles = iter([*before.roles[: edit.at], *[new] * len(edit.new), *before.roles[edit.end :]])
        return Change(heard._replace(roles=[next(roles) if one else Role.HESITATION for one in spoken]), edit, is_free)

    def _is_hesitation(self, segment: Segment, sentence: Heard, heard: Heard, at: int) -> bool:
        """A model that knows only read speech hears "um" as "on" or "arm". Pauses on both sides give it away."""
        language, spans, (word, start, end, *_) = self._language, heard.path.spans, heard.path.spans[at]
        if heard.roles[at] is not Role.NEW or word in self._hesitations:
            return heard.roles[at] in (Role.NEW, Role.HESITATION)
        if at == len(spans) - 1 or not re.fullmatch(language.like_hesitations, word):
            return False
        pause, beside = segment.searcher.frames(_PAUSE_SECONDS), (spans[max(at - 1, 0)].word, spans[at + 1].word)
        if word == language.numerals.digit_zero:  # it is a number only among digits, so it needs no pauses
            pause *= bool(language.digit_words.intersection(beside))
        under = (one.word for one in sentence.path.spans if one.start < (start + end) / 2 < one.end)
        return (
            all((~segment.speech[max(edge - 2 * pause, 0) : edge + 2 * pause]).sum() >= pause for edge in (start, end))
            and not any(map(self._is_meaningful, under))
            and not (word in language.number_words and language.digit_words.intersection(beside))
        )

    def _is_harmless(self, match: Match, sentence: Heard, change: Change) -> bool:
        """Whether an application would be right to act on `match`, if the speaker had said that."""
        (heard, edit, is_free), grammar, language = change, self._grammar, self._language
        if not (meant := _meant(heard, edit)) or meant == _meant(sentence):
            return bool(meant)
        if grammar.accepts(meant):
            return is_free or self._meaning(grammar.match(meant)) == self._meaning(match)
        words = sentence.without_hesitations().path.words
        if self._sounds.are_same(edit.old, edit.new):  # though "four" is more than the aside "for"
            return heard.without_hesitations().roles[edit.at] is Role.FIXED or not edit.changes_number(words, language)
        return edit.is_aside(words, language) or edit.is_slip(language)

    def _may_explain(self, sentence: Heard, aside: Heard, rival: Change) -> bool:
        """Whether a contrast could be what was taken for the aside, as "unlock" is for "uh, lock"."""
        language, gain = self._language, rival.heard.gain
        if rival.edit.changes_number(sentence.without_hesitations().path.words, language):
            return gain > aside.gain / 2
        return gain > 0.75 * aside.gain and (rival.edit.negates(language) or rival.edit.is_opposite(language))

    def _rival(
        self,
        best: Hypothesis,
        change: Change,
        harmless: list[Change],
        about: RivalEvidence,
        read: Iterable[Sequence[str]],
    ) -> Hypothesis:
        heard, edit, language = change.heard.without_hesitations(), change.edit, self._language
        near = [one.heard.gain for one in harmless if one.edit.at <= edit.end and edit.at <= one.edit.end]
        evidence = np.array(about(edit, heard, max([0, *near])))
        reason: Reason = "out of range" if edit.changes_number(about.words, language) else "not in the grammar"
        reason = "negated" if edit.negates(language) else reason
        costs = {**best.costs, "rival": (cost := float(self._model.calibration.rival(evidence)))}
        policy, is_plain = self._model.policy, reason == "not in the grammar" and not edit.is_opposite(language)
        # The calibration has seen few of these three kinds, and errs on them.
        if edit.new and (heard.gain < policy.slight_gain if is_plain else edit.old and heard.gain <= 0):
            costs["fits no better"] = max(policy.benefit_of_doubt - cost, 0)
        elif heard.gain > 0 and edit.old and (share := about.choices(edit) / policy.long_list) > 1:
            costs["beside one name of many"] = -math.log(share) / 2
        if heard.gain > policy.aside_gain and (
            edit.only_negates(language)
            or _adds_aside(read, heard.path.words, language)
            or (Role.FREE in about.roles and reason == "negated" and heard.path.words[0] in language.leading_negations)
        ):
            costs["plainly said"] = min((policy.aside_gain - heard.gain) / 2 - cost, 0)
        return Hypothesis(best.segment, heard.path, costs, reason=reason, evidence=evidence)

    def _is_meaningful(self, word: str) -> bool:
        return word != GARBAGE and self._language.carries_meaning(word)


def _adds_aside(sentences: Iterable[Sequence[str]], words: Sequence[str], language: Language) -> bool:
    return any(Edit.between(one, words).is_aside(one, language) for one in sentences)


def _is_background(segment: Segment, sentence: Heard, change: Change) -> bool:
    """Whether it only adds words at an edge that are faint beside the command."""
    edit, spans = change.edit, sentence.without_hesitations().path.spans
    if edit.old or not edit.new or 0 < edit.at < len(spans):
        return False
    added = change.heard.without_hesitations().path.spans[edit.at : edit.at + len(edit.new)]
    return segment.hidden_by(added[0].start, added[-1].end) < segment.loudness(spans[0].start, spans[-1].end)


def _sentence_of(reading: Hypothesis) -> Heard:
    """With its asides, whose words share their time equally."""
    assert reading.match
    roles = (Role.FIXED if slot is None else Role.FREE for slot in reading.match.free)
    marked = list(zip(reading.path.spans, roles, strict=True))
    for span in reading.asides:
        role, words = (Role.ASIDE, words) if (words := aside_words(span.word)) else (Role.HESITATION, [span.word])
        frames = pairwise(np.linspace(span.start, span.end, len(words) + 1).astype(int).tolist())
        parts = (Span(word, *two, span.acoustic_cost / len(words)) for word, two in zip(words, frames, strict=True))
        marked += [(part, role) for part in parts]
    marked.sort(key=lambda pair: pair[0].start)
    spans = tuple(span._replace(word=word_key(span.word)) for span, _ in marked)
    return Heard(replace(reading.path, spans=spans), [role for _, role in marked])


def _meant(heard: Heard, edit: Edit | None = None) -> list[str]:
    """Its words without asides. Those that an edit has brought may be no asides, and stay."""
    heard, new = heard.without_hesitations(), range(edit.at, edit.at + len(edit.new)) if edit else ()
    return [word for at, word in enumerate(heard.path.words) if heard.roles[at] is not Role.ASIDE or at in new]
