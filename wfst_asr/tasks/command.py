"""A sentence of a grammar, and nothing else."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from wfst_asr.compiler.asides import aside_words
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.graph.graph import Graph
from wfst_asr.keypad.tones import Tones
from wfst_asr.rescore.decoder_costs import DecoderCosts
from wfst_asr.rescore.hypothesis import RULES_OUT, Hypothesis, Rescorer, rescored
from wfst_asr.rescore.ngrams import NGramRescorer, best_path
from wfst_asr.rescore.readings import Readings
from wfst_asr.rescore.rivals import Rivals
from wfst_asr.rescore.second_look import SecondLook, is_large
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.result import Result
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.endpoints import GrammarState
from wfst_asr.search.segment import Segment
from wfst_asr.search.tracker import Tracker
from wfst_asr.search.utterance import LiveUtterance
from wfst_asr.tasks.locating import joined, likeliest_command, one_of, set_apart
from wfst_asr.tasks.negations import Negation, last_negation
from wfst_asr.tasks.task import Stretches, Task, silence
from wfst_asr.tasks.verdict import Verdict
from wfst_asr.text.words import word_key

LONGEST_COMMAND_SECONDS = 600
"""A longer recording is searched only as a stream."""
_TOKENS_IN_NOISE = 600
_FINISHING_COST = 6.0
"""A live path is at the end of a sentence if finishing costs no more than this."""


@dataclass(frozen=True, eq=False)
class Command(Task):
    garbage_word = ""
    """What to report where GARBAGE matched."""

    @property
    def grammar(self) -> Grammar:
        assert self.searcher.graph.grammar
        return self.searcher.graph.grammar

    def meaning(self, match: Match) -> Hashable:
        """Equal for readings that an application would treat alike. Free words have confidences of their own."""
        if any(match.free):
            fixed = (word for word, free in zip(match.words, match.free, strict=True) if not free)
            return (
                match.grammar,
                match.intent,
                *fixed,
                repr([pair for pair in match.slots.items() if pair[0] not in match.free]),
            )
        if match.intent or match.slots:
            return repr((match.grammar, match.intent, sorted(match.slots.items())))
        return match.grammar, word_key(" ".join(match.words))

    def hypotheses(self, segment: Segment, nbest: int = 0) -> list[Hypothesis]:
        second_look = SecondLook(lambda again: self._look(again, nbest), lambda found: self.verdict(found).confidence)
        hypotheses = second_look(segment, self._look(segment, nbest))
        if self.policy.forces_choice and not any(one.match for one in hypotheses):
            unpruned = self.searcher.with_options(beam=np.inf)
            return self._look(segment.searched_by(unpruned), nbest) if segment.has_speech else hypotheses
        return hypotheses + self._passed_over(segment, hypotheses)

    def verdict(self, hypotheses: Sequence[Hypothesis]) -> Verdict:
        return Verdict(hypotheses, self.meaning)

    def decide(self, segment: Segment, hypotheses: Sequence[Hypothesis], nbest: int = 0) -> Result:
        blank = silence(segment)
        blank = replace(blank, status="no-match", reason="not in the grammar") if segment.has_speech else blank
        result = self.verdict(hypotheses).result(blank, self.policy, nbest, self.garbage_word)
        return self.writer.of_free_speech(result) if self.grammar.has_free_speech else result

    def of_recording(self, recording: Stretches, nbest: int, listen: Callable[[Stretches], list[Result]]) -> Result:
        """It is a stream that is fed at once. So if all its speech is one command, no endpoints need be found."""
        held, refusals = [], []
        for start, samples in recording:
            held.append((start, samples))
            if start > LONGEST_COMMAND_SECONDS:
                break
        else:
            tones = Tones(self.searcher.model.scorer.rate)
            if self.grammar.keypads and any(tones(samples) for _, samples in held):
                return only_command(listen(iter(held)))
            segment = self.segment(held)
            if _is_settled(whole := self.result(segment, nbest)) or not (inner := likeliest_command(segment)):
                return whole
            if both := joined(segment, inner, self._joiners, partial(self.result, nbest=nbest)):
                return only_command(both)
            if not (apart := set_apart(segment, inner, is_woken=bool(self.grammar.wake))):
                return whole
            if self.result(segment.part(*apart)).confidence < self.policy.surely_wrong:
                return whole
            refusals = [whole]
        return only_command(listen(chain(held, recording)), *refusals)

    def of_utterance(
        self, utterance: LiveUtterance, leave: int, nbest: int, is_clear: bool, negation: Negation | None
    ) -> tuple[list[Result], Negation | None]:
        start, samples, live = utterance.ended(leave)
        is_whole = utterance.state in (GrammarState.COULD_STOP, GrammarState.MUST_STOP)
        is_faint = utterance.is_faint and not (is_whole or is_clear)
        is_noise = not self.follow and (is_faint or self._is_noise(utterance.tracker))
        searcher = self.searcher
        if is_noise and not (searcher.graph.parts or is_large(searcher)):  # it would fill any beam
            searcher = searcher.with_options(max_active=min(searcher.options.max_active, _TOKENS_IN_NOISE))
        if live and not self.follow and (is_noise or not utterance.has_words or (is_clear and is_whole and not nbest)):
            segment = Segment(searcher, [live], is_live=True)
        else:
            segment = Segment.of_samples(searcher, samples, start)
        results = self._commands(segment, nbest, None if self.grammar.wake else negation)
        if self.grammar.wake or any(map(_is_settled, results)):
            return results, negation
        return results, last_negation(segment, self._negations) or negation

    def tracker(self, delay: float | None) -> Tracker:
        return Tracker(self.searcher, self.searcher.options.max_active, delay, among_talk=True)

    def state(self, tracker: Tracker) -> GrammarState:
        finished, grammar = tracker.decoder.finish(), self.grammar
        words = [word for word in tracker.path.words if not aside_words(word)]
        finishing = (finished.cost - tracker.path.cost) / self.searcher.model.tuning.cost_unit
        if not finished.complete or finished.words != tracker.path.words or finishing > _FINISHING_COST:
            return GrammarState.WOKEN if " ".join(words).lower() == grammar.wake.lower() else GrammarState.MID_COMMAND
        may_go_on = word_key(words[-1]) in grammar.language.number_words or grammar.may_continue(words)
        return GrammarState.COULD_STOP if may_go_on else GrammarState.MUST_STOP

    def warm_up(self) -> None:
        self._rivals.search.warm_up(self.searcher)

    def _look(self, segment: Segment, nbest: int) -> list[Hypothesis]:
        is_finished = segment.finishing_cost < self.policy.unfinished_cost
        hypotheses: list[Hypothesis] = []
        if is_finished or (segment.finished.complete and self.policy.forces_choice):
            best, wants_all = segment.finished, bool(nbest or self.rescorers or self.policy.forces_choice)
            paths: Rescorer = NGramRescorer(max(nbest, self.policy.readings))
            is_hurried = not (wants_all or self.searcher.model.tuning.is_large or self.searcher.model.english)
            if is_hurried and best.spans and BestSoundRatios(self.searcher, best, segment.best_scores).fits_badly:
                paths = best_path
            readings = Readings(
                self.grammar, self._sounds, np.inf if wants_all else self.policy.reading_beam, self.is_for_text
            )
            rivals = partial(self._rivals, least_confidence=self.policy.least_confidence(is_live=segment.is_live))
            rescorers: list[Rescorer] = [readings, self._free_speech, self._by_the_user, rivals]
            if self.searcher.model.tuning.decoder_weight:
                decoder = DecoderCosts(self.grammar.language)
                rescorers = [decoder.of_paths, *rescorers, decoder.of_rivals]
            hypotheses = rescored(segment, [paths, *rescorers])
        if not is_finished or (self.grammar.has_free_speech and not hypotheses):
            free = segment.decoder.partial()
            said = replace(free, spans=tuple(span for span in free.spans if not aside_words(span.word)))
            hypotheses.append(Hypothesis(segment, said, RULES_OUT, reason="unfinished"))
        return hypotheses

    def _by_the_user(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        """The user's rescorers get readings alone, and no sentence whose value is out of range."""
        readings = rescored(segment, self.rescorers, [one for one in hypotheses if one.match])
        return readings + [one for one in hypotheses if not one.match]

    def _passed_over(self, segment: Segment, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        """A large CTC model may take words at an edge for background. `en-us` hears a negation there."""
        is_asked = self.follow and self.searcher.model.acoustics.pieces and len(segment.samples)
        if not is_asked or self.verdict(hypotheses).confidence < self.policy.surely_wrong:
            return []
        light = self.follower
        found = light.hypotheses(heard := light.segment([(0.0, segment.samples)]))
        if light.decide(heard, found).reason != "negated":
            return []
        negated = min((one for one in found if one.reason == "negated"), key=lambda one: one.cost)
        return [Hypothesis(segment, negated.path, RULES_OUT, reason="negated")]

    def _free_speech(self, segment: Segment, readings: list[Hypothesis]) -> list[Hypothesis]:
        """A large model chooses the best reading's free words again."""
        if self.own_transcript and (best := min(readings, key=lambda one: one.cost, default=None)) and best.match:
            path = self.own_transcript.of_free_speech(segment, best) if any(best.match.free) else best.path
            if (
                path.words != best.words
                and (match := self.grammar.match(path.words)).ok
                and self.meaning(match) == self.meaning(best.match)
            ):
                return [replace(one, path=path, match=match) if one is best else one for one in readings]
        return readings

    def _commands(self, segment: Segment, nbest: int, negation: Negation | None) -> list[Result]:
        """The result of all the speech. Failing that, of commands joined by "and", or set apart by real pauses."""
        hypotheses = self.hypotheses(segment, nbest)
        whole, segment = self.decide(segment, hypotheses, nbest), hypotheses[0].segment if hypotheses else segment
        frames = None if _is_settled(whole) else likeliest_command(segment)
        found = [whole] * _is_settled(whole) or joined(
            segment, frames, self._joiners, partial(self.result, nbest=nbest)
        )
        if frames and not found and (apart := set_apart(segment, frames, is_woken=bool(self.grammar.wake))):
            inner = self.result(segment.part(*apart), nbest)
            whole = max(whole, inner, key=lambda one: one.confidence if one.reason == "unsure" else 0)
            only_negates = whole.reason == "negated" and len(whole.heard.split()) <= len(inner.words) + 2
            if _is_settled(inner) and not only_negates:
                before = None if self.grammar.wake else last_negation(segment, self._negations, apart[0])
                sides = segment.part(0, apart[0]), segment.part(apart[1], segment.frames)
                first, last = (
                    [one for one in self._commands(side, nbest, carried) if _is_settled(one)] if side.has_speech else []
                    for side, carried in zip(sides, (negation, None), strict=True)
                )
                negation = before or negation
                return [*first, negation.applied(inner, segment) if negation else inner, *last]
        if found and negation and (negated := negation.applied(found[0], segment)) is not found[0]:
            return [negated]
        return found or [whole]

    def _is_noise(self, tracker: Tracker) -> bool:
        """Whether even the best command that it can find, among any talk, is made of noise."""
        if not ((path := tracker.decoder.finish()).complete and path.spans):
            return False
        return BestSoundRatios(self.searcher, path, tracker.best_scores).is_plainly_noise

    @cached_property
    def _sounds(self) -> Sounds:
        return Sounds(self.searcher.graph, self.searcher.model)

    @cached_property
    def _rivals(self) -> Rivals:
        return Rivals(self.grammar, self.searcher.model, self._sounds, self.meaning)

    @cached_property
    def _negations(self) -> Graph:
        return one_of(self.grammar.language.leading_negations, self.searcher.model)

    @cached_property
    def _joiners(self) -> Graph:
        return one_of(self.grammar.language.joiners, self.searcher.model)


class WordBag(Command):
    """Vosk's phrase list: any of its words, in any order. They are a transcript, so none is an ambiguity."""

    garbage_word = "[unk]"

    def meaning(self, match: Match) -> Hashable:
        return None


def only_command(results: Sequence[Result], *refusals: Result) -> Result:
    """A stream's results as one. It refuses to pick among several commands."""
    commands = [one for one in results if _is_settled(one) or one.reason == "negated"]
    if len(commands) > 1:
        return Result("no-match", reason="several commands", alternatives=tuple(one for one in commands if one.ok))
    return max(commands or [*refusals, *results] or [Result("no-speech")], key=lambda one: one.confidence)


def _is_settled(result: Result) -> bool:
    """Whether the speech was a command, even one that cannot be carried out."""
    return result.status in ("ok", "error") or result.reason == "ambiguous"
