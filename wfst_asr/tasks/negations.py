"""A word such as "don't" that speech has paused after. A command that soon follows it is not to be obeyed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.model.model import Model
from wfst_asr.rescore.any_words import small_network
from wfst_asr.result import Result
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment

_SEARCHED_SECONDS, _SLACK_SECONDS = 1.2, 0.15


class Negation(NamedTuple):
    word: str
    end: float
    """In seconds."""
    is_masked: bool
    loudness: float

    def applied(self, result: Result, segment: Segment) -> Result:
        """To a result from that segment."""
        policy, words = segment.searcher.model.policy, result.words
        if not (words and words[0].start < self.end + policy.negation_lasts):
            return result
        command = segment.loudness(*segment.times.searchsorted([words[0].start, words[-1].end]))
        if self.is_masked and self.loudness < command - policy.faint_negation:
            return result
        return Result(
            "no-match", start=result.start, end=result.end, reason="negated", heard=f"{self.word} {result.text}"
        )


def one_of(listed: Sequence[str], model: Model) -> Graph:
    """One of these words, or nothing."""
    words, labels = ["", *listed], np.arange(1, len(listed) + 1)
    cost = model.policy.spotting_cost
    g = ArcTable.build(start=0, final=[0, 0], source=0 * labels, target=0 * labels + 1, input=labels, cost=cost)
    return Graph(small_network(model, g, words, [(), *(model.lexicon.get(word, ()) for word in listed)]), words)


def last_negation(segment: Segment, negations: Graph, before: int | None = None) -> Negation | None:
    """The one that the segment's speech ends with, or its speech `before` a frame."""
    searcher, speech = segment.searcher, segment.speech[:before]
    if not speech.any():
        return None
    last, slack = int(np.flatnonzero(speech)[-1]), searcher.frames(_SLACK_SECONDS)
    first = max(last - searcher.frames(_SEARCHED_SECONDS), 0)
    path = among_talk(segment, negations, first, last + slack)
    if not path.spans or speech[first + path.spans[-1].end :].sum() > slack:
        return None
    if (ratios := BestSoundRatios(searcher, path, segment.best_scores[first:])).may_be_noise:
        return None
    start, end = first + path.spans[-1].start, min(first + path.spans[-1].end, segment.frames)
    return Negation(path.words[-1], float(segment.times[end]), ratios.masking > 0, segment.loudness(start, end))


def among_talk(segment: Segment, graph: Graph, start: int = 0, end: int | None = None) -> Path:
    """The graph's best path, where any other talk may stand around its words."""
    searcher = segment.searcher
    decoder = Decoder(graph, searcher.narrow)
    for block in segment.scores(np.r_[graph.units, searcher.model.acoustics.plain_units], start, end):
        decoder.advance(searcher.with_talk(graph, block))
    return decoder.finish()
