"""What the paths of a grammar's graph mean."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from wfst_asr.compiler.asides import aside_words
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.evidence import of_reading
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment
from wfst_asr.text.words import word_key

SOUNDS_THE_SAME = "the grammar's weights"
"""The only cost of a reading that sounds the same as the best."""


@dataclass(frozen=True)
class Readings:
    """A rescorer. In place of each path, it gives a hypothesis for each meaning that the path's words have."""

    grammar: Grammar
    sounds: Sounds

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        distinct: dict[tuple[str, ...], Hypothesis] = {}
        for one in map(self._without_asides, hypotheses):
            distinct.setdefault(tuple(map(word_key, one.words)), one)
        if not next(iter(distinct), None) or not self.grammar.accepts(best := next(iter(distinct))):
            return []  # free speech may have been passed through with nothing said
        return list(self._read(distinct, best))

    def _read(self, distinct: dict[tuple[str, ...], Hypothesis], best: tuple[str, ...]) -> Iterator[Hypothesis]:
        first, ratios = None, None
        for words, one in distinct.items():
            if not (words and (match := self.grammar.match(one.words)).ok):
                continue
            first, edit, searcher = first or match, Edit.between(best, words), one.segment.searcher
            is_alike = words == best or (not any(match.free) and self.sounds.are_same(edit.old, edit.new))
            for meaning in match, *match.alternatives:
                if is_alike:
                    yield replace(one, costs={SOUNDS_THE_SAME: meaning.cost - first.cost}, match=meaning)
                    continue
                ratios = ratios or BestSoundRatios(searcher, distinct[best].path, one.segment.best_scores)
                evidence = of_reading(one.cost / searcher.model.tuning.cost_unit + meaning.cost - match.cost, ratios)
                cost = max(float(searcher.model.calibration.reading(evidence)), 1e-3 * (1 + one.cost))  # never ahead
                yield replace(one, costs={"reading": cost}, match=meaning, evidence=evidence)
            if match.error:  # each further try could take a script's whole time
                return

    def _without_asides(self, one: Hypothesis) -> Hypothesis:
        asides = [span for span in one.path.spans if aside_words(span.word)]
        if self.grammar.has_free_speech:
            hesitations = [span for span in one.path.spans if span.word in self.grammar.language.hesitation_words]
            rest = [span.word for span in one.path.spans if span not in (*asides, *hesitations)]
            asides += hesitations if hesitations and self.grammar.accepts(rest) else ()
        spans = tuple(span for span in one.path.spans if span not in asides)
        return replace(one, path=replace(one.path, spans=spans), asides=asides) if asides else one
