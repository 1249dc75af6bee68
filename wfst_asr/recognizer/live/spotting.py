"""Finding a command among other talk."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.scorer import Scored
from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.graph.graph import Graph
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.judge import judge
from wfst_asr.recognizer.search import Search
from wfst_asr.result import Result

_PAUSE_SECONDS = 0.2
_NEGATION_SECONDS, _NEGATION_SLACK_SECONDS = 1.2, 0.15
_NEGATION_LASTS_SECONDS = 1.6
_FAINT = 10**-1.5
"""Of a command's peak power. One speaker's words are hardly ever so far apart."""

Peak = Callable[[float, float], float]
"""The greatest power between two times."""


class Negation(NamedTuple):
    """A word such as "don't" that speech has paused after. A command that soon follows is not to be obeyed."""

    word: str
    end: float
    is_masked: bool
    power: float

    def applied(self, result: Result, peak: Peak) -> Result:
        """In noise, a word that is faint beside the command is part of the noise."""
        if not (result.ok and result.words and result.words[0].start < self.end + _NEGATION_LASTS_SECONDS):
            return result
        if self.is_masked and self.power < _FAINT * peak(result.words[0].start, result.words[-1].end):
            return result
        return Result(
            "no-match", start=result.start, end=result.end, reason="negated", heard=f"{self.word} {result.text}"
        )


def with_talk(engine: Engine, graph: Graph, scores: Array) -> Array:
    """From a graph's columns and the phone loop's, the graph's alone: its last filler stands for any talk, at a price.

    With rejection turned off, the scores stay as they are.
    """
    own = scores[:, : len(graph.units)].copy()
    if engine.rejects:
        units, price = engine.model.acoustics.talk_units, max(engine.model.tuning.misfit / 2, 1.5)
        talk = np.flatnonzero((graph.units == np.asarray(units)[:, None]).any(axis=0))  # np.isin is slow for so few
        own[:, talk] = np.maximum(own[:, talk], scores[:, len(graph.units) :].max(axis=1, keepdims=True) - price)
    return own


def find_command(
    engine: Engine, scored: Scored, start: float, nbest: int, peak: Peak
) -> tuple[Result, Negation | None]:
    """The result for all the speech or, failing that, for a command that pauses set off from the rest.

    A wake phrase stands in for the first pause. Rejected speech comes with the negation that it ends in, if any.
    """
    search = Search(engine)
    search.consume(scored, start)
    whole = judge(search, nbest)
    if whole.ok or whole.reason == "ambiguous" or not engine.rejects:
        return whole, None
    speech, pause = engine.is_speech(search.loop_scores), round(_PAUSE_SECONDS * engine.frame_rate)
    path = _among_talk(engine, engine.graph, scored, 0, None)
    if path.complete and path.spans:
        woken = bool(engine.graph.grammar and engine.graph.grammar.wake)
        begin, end = path.spans[0].start, path.spans[-1].end
        low, high = max(begin - (0 if woken else pause), 0), end + pause
        apart = max(speech[low:begin].sum(), speech[end:high].sum()) <= pause // 4
        if apart and speech[:low].sum() + speech[high:].sum() > pause // 4:
            inner = Search(engine)
            inner.consume(
                lambda units, first=0, last=None: scored(
                    units, low + first, high if last is None else min(low + last, high)
                ),
                search.seconds(low),
            )
            found = judge(inner, nbest)
            if found.ok or found.reason == "ambiguous":
                negation = None if woken else last_negation(engine, scored, search.loop_scores, start, peak, low)
                return negation.applied(found, peak) if negation else found, None
    return whole, last_negation(engine, scored, search.loop_scores, start, peak)


def last_negation(
    engine: Engine, scored: Scored, loop_scores: Array, start: float, peak: Peak, before: int | None = None
) -> Negation | None:
    """The one that the speech ends with, or that `before` a frame. The frames begin at the time `start`."""
    if not (speech := engine.is_speech(loop_scores[:before])).any():
        return None
    last, slack = int(np.flatnonzero(speech)[-1]), round(_NEGATION_SLACK_SECONDS * engine.frame_rate)
    first = max(last - round(_NEGATION_SECONDS * engine.frame_rate), 0)
    path = _among_talk(engine, engine.verifier.negations, scored, first, last + slack)
    if not path.spans or speech[first + path.spans[-1].end :].sum() > slack:
        return None
    ratios = engine.loop_ratios(path, loop_scores[first:])
    if ratios.is_murmur:
        return None
    begin, end = (start + (first + frame) / engine.frame_rate for frame in (path.spans[-1].start, path.spans[-1].end))
    return Negation(path.words[-1], end, ratios.masking > 0, peak(begin, end))


def _among_talk(engine: Engine, graph: Graph, scored: Scored, start: int, end: int | None) -> Path:
    decoder = Decoder(graph, engine.following)
    for block in scored(np.r_[graph.units, engine.model.acoustics.plain_units], start, end):
        decoder.advance(with_talk(engine, graph, block))
    return decoder.finish()
