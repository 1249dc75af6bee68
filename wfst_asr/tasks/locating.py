"""Finding a command, or a word, in a segment that has other speech too."""

from __future__ import annotations

from collections.abc import Callable, Sequence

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

Frames = tuple[int, int]

_JOINER_SECONDS, _OVERLAP_SECONDS, _SHORTEST_COMMAND_SECONDS = 0.8, 0.1, 0.2
_PIECE_SECONDS = 0.5
"""A model of word pieces marks one frame of each, and the rest of the word looks like a pause."""


def one_of(listed: Sequence[str], model: Model) -> Graph:
    """One of these words, or nothing."""
    words, labels = ["", *listed], np.arange(1, len(listed) + 1)
    cost = model.policy.spotting_cost
    g = ArcTable.build(start=0, final=[0, 0], source=0 * labels, target=0 * labels + 1, input=labels, cost=cost)
    return Graph(small_network(model, g, words, [(), *(model.lexicon.get(word, ()) for word in listed)]), words)


def among_talk(segment: Segment, graph: Graph, start: int = 0, end: int | None = None) -> Path:
    """The graph's best path, where any other talk may stand around its words."""
    searcher = segment.searcher
    decoder = Decoder(graph, searcher.narrow)
    for block in segment.scores(np.r_[graph.units, searcher.model.acoustics.plain_units], start, end):
        decoder.advance(searcher.with_talk(graph, block))
    return decoder.finish()


def likeliest_command(segment: Segment) -> Frames | None:
    """If it is more than noise, and there is other speech beside it."""
    searcher, speech = segment.searcher, segment.speech
    spoken = np.flatnonzero(speech)  # a command and a pause, or two commands, take longer than this
    is_long = len(spoken) and spoken[-1] - spoken[0] > searcher.frames(_SHORTEST_COMMAND_SECONDS * 3)
    if not (is_long and (path := among_talk(segment, searcher.graph)).complete and path.spans):
        return None
    begin, end = path.spans[0].start, path.spans[-1].end
    if speech[:begin].sum() + speech[end:].sum() <= searcher.frames(searcher.model.policy.shortest_speech):
        return None
    return None if BestSoundRatios(searcher, path, segment.best_scores).is_plainly_noise else (begin, end)


def set_apart(segment: Segment, command: Frames, *, is_woken: bool) -> Frames | None:
    """With the pause on each side of it, if it has both. A wake phrase stands in for the first."""
    (begin, end), speech, policy = command, segment.speech, segment.searcher.model.policy
    pieces = segment.searcher.model.acoustics.pieces
    unmarked = _PIECE_SECONDS if pieces and not pieces.delimiter else 0.0
    pause, stray = map(segment.searcher.frames, (policy.real_pause + unmarked, policy.shortest_speech))
    low, high = max(begin - pause * (not is_woken), 0), min(end + pause, segment.frames)
    is_apart = max(speech[low:begin].sum(), speech[end:high].sum()) <= stray
    return (low, high) if is_apart and speech[:low].sum() + speech[high:].sum() > stray else None


def joined(
    segment: Segment, command: Frames | None, joiners: Graph, result: Callable[[Segment], Result]
) -> list[Result]:
    """All the commands on both sides of an "and" that is next to that one, or none."""
    near, overlap, least = map(segment.searcher.frames, (_JOINER_SECONDS, _OVERLAP_SECONDS, _SHORTEST_COMMAND_SECONDS))

    def commands(side: Segment) -> list[Result]:
        return [whole] if (whole := result(side)).ok else joined(side, likeliest_command(side), joiners, result)

    for low in (max(command[1] - overlap, 0), max(command[0] + overlap - near, 0)) if command else ():
        for _, start, end, *_ in among_talk(segment, joiners, low, low + near).spans:
            if min(segment.speech[: low + start].sum(), segment.speech[low + end :].sum()) > least:
                before = commands(segment.part(0, low + start))
                after = before and commands(segment.part(low + end, segment.frames))
                return after and before + after
    return []
