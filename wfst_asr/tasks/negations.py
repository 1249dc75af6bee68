"""A word such as "don't" that speech has paused after. A command that soon follows it is not to be obeyed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.graph.graph import Graph
from wfst_asr.result import Result
from wfst_asr.search.best_sounds import BestSoundRatios
from wfst_asr.search.segment import Segment
from wfst_asr.tasks.locating import among_talk

_SEARCHED_SECONDS, _SLACK_SECONDS = 1.2, 0.15


class Negation(NamedTuple):
    word: str
    end: float
    """In seconds."""
    hidden_by: float
    """See `Segment.hidden_by`."""

    def applied(self, result: Result, segment: Segment) -> Result:
        """To a result from that segment."""
        policy, words = segment.searcher.model.policy, result.words
        if not (words and words[0].start < self.end + policy.negation_lasts):
            return result
        command = segment.loudness(*segment.times.searchsorted([words[0].start, words[-1].end]))
        if self.hidden_by < command:
            return result
        return Result(
            "no-match", start=result.start, end=result.end, reason="negated", heard=f"{self.word} {result.text}"
        )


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
    if BestSoundRatios(searcher, path, segment.best_scores[first:]).may_be_noise:
        return None
    start, end = first + path.spans[-1].start, min(first + path.spans[-1].end, segment.frames)
    return Negation(path.words[-1], float(segment.times[end]), segment.hidden_by(start, end))
