"""What the paths of a grammar's graph mean."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.compiler.asides import aside_words
from wfst_asr.decoder.path import Span
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.evidence import of_readings
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.search.segment import Segment
from wfst_asr.text.words import word_key

SOUNDS_THE_SAME = "the grammar's weights"
"""The only cost of a reading that sounds the same as the best."""


@dataclass(frozen=True)
class Readings:
    """A rescorer. In place of each path, it gives a hypothesis for each meaning that the path's words have."""

    grammar: Grammar
    sounds: Sounds
    beam: float
    first_parse_only: bool = False

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        distinct: dict[tuple[str, ...], Hypothesis] = {}
        for one in map(self._without_asides, hypotheses):
            distinct.setdefault(tuple(map(word_key, one.words)), one)
        if not (best := next(iter(distinct), ())) or (self.grammar.has_free_speech and not self.grammar.accepts(best)):
            return []  # free speech may have been passed through with nothing said
        return list(self._read(segment, [one for words, one in distinct.items() if words]))

    def _read(self, segment: Segment, sentences: Sequence[Hypothesis]) -> Iterator[Hypothesis]:
        evidence = of_readings(sentences, has_free_speech=self.grammar.has_free_speech)
        costs = segment.searcher.model.calibration.reading(evidence)
        order, first = np.argsort(costs, kind="stable").tolist(), None
        best = [word_key(word) for word in sentences[order[0]].words]
        for at in order:
            if costs[at] - costs[order[0]] > self.beam:
                continue
            if not (match := self.grammar.match((one := sentences[at]).words)).ok:
                if match.is_out_of_range:
                    yield replace(one, costs={"reading": float(costs[at] - costs[order[0]])}, reason="out of range")
                continue
            first, edit = first or match, Edit.between(best, [word_key(word) for word in one.words])
            is_alike = at == order[0] or (not any(match.free) and self.sounds.are_same(edit.old, edit.new))
            for meaning in [match] if self.first_parse_only else (match, *match.alternatives):
                if is_alike:
                    yield replace(one, costs={SOUNDS_THE_SAME: meaning.cost - first.cost}, match=meaning)
                else:
                    own = {"reading": float(costs[at] - costs[order[0]]), "another parse": meaning.cost - match.cost}
                    yield replace(one, costs=own, match=meaning, evidence=evidence[at] - evidence[order[0]])
            if match.error:  # each further try could take a script's whole time
                return

    def _without_asides(self, one: Hypothesis) -> Hypothesis:
        asides = [span for span in one.path.spans if aside_words(span.word)]
        if self.grammar.has_free_speech:
            hesitations = self._hesitations([span for span in one.path.spans if span not in asides])
            rest = [span.word for span in one.path.spans if span not in (*asides, *hesitations)]
            asides += hesitations if hesitations and self.grammar.accepts(rest) else ()
        spans = tuple(span for span in one.path.spans if span not in asides)
        return replace(one, path=replace(one.path, spans=spans), asides=asides) if asides else one

    def _hesitations(self, spans: Sequence[Span]) -> list[Span]:
        """Free speech that is only "on the" was "um, the"."""
        language, found = self.grammar.language, list[Span]()
        alike = [bool(re.fullmatch(language.like_hesitations, span.word)) for span in spans[:-1]]
        if any(alike) and (match := self.grammar.match([span.word for span in spans])).ok:
            free = [at for at, slot in enumerate(match.free) if slot is not None]
            meaningful = [at for at in free if language.carries_meaning(spans[at].word)]
            found = [spans[at] for at in meaningful if meaningful == free[:1] and alike[at : at + 1] == [True]]
        return found or [span for span in spans if span.word in language.hesitation_words]
