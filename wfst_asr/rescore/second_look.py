"""Hearing an utterance again, at more cost, when the first pass leaves doubt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.search.searcher import Searcher
from wfst_asr.search.segment import Segment

_LARGE_GRAPH = 5
"""In multiples of max-active. In a smaller graph, a search that has room for a path keeps it."""


@dataclass(frozen=True)
class SecondLook:
    """Live scores give way to those of the whole utterance, and a large grammar is searched with wider beams."""

    look: Callable[[Segment], list[Hypothesis]]
    confidence: Callable[[list[Hypothesis]], float]

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        searcher, policy = segment.searcher, segment.searcher.model.policy
        if segment.is_live and policy.worth_hearing_again <= self.confidence(hypotheses) < policy.surely_right:
            hypotheses = self.look(segment := Segment.of_samples(searcher, segment.samples, segment.times[0]))
        if is_large(searcher) and segment.has_speech and self.confidence(hypotheses) < 0.5:
            beam, most = searcher.options.beam, round(policy.wider_max_active * searcher.options.max_active)
            wider = segment.searched_by(searcher.with_options(beam=policy.wider_beam * beam, max_active=most))
            before, after = segment.finished, wider.finished
            if after.complete and (after.cost < before.cost - 0.1 or not before.complete):
                hypotheses = self.look(wider)
        return hypotheses


def is_large(searcher: Searcher) -> bool:
    rules = (one for one in (searcher.graph, *searcher.graph.parts.values()) if one.grammar)
    room = max(searcher.options.max_active, searcher.model.tuning.max_active)
    return sum(len(one.network.records) for one in rules) > _LARGE_GRAPH * room
