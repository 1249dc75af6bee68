"""Finding a command among other talk."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfst_asr.decoder.decoder import Decoder
from wfst_asr.kernels import Array
from wfst_asr.recognizer.engine import Engine
from wfst_asr.result import Result

_TALK_PENALTY = 1.5
_PAUSE_SECONDS = 0.2


def with_talk(engine: Engine, scores: Array) -> Array:
    """The graph's columns, changed so that the model's last filler can stand for any talk, at a price.

    A model that cannot reject would find commands everywhere, so its scores stay as they are.
    """
    units = engine.graph.units
    own = scores[:, : len(units)].copy()
    if engine.rejects:
        talk = engine.talk_columns
        own[:, talk] = np.maximum(own[:, talk], scores[:, len(units) :].max(axis=1, keepdims=True) - _TALK_PENALTY)
    return own


def find_command(engine: Engine, scores: Array, start: float, nbest: int) -> Result:
    """The result for all of `scores` or, failing that, for a command that pauses set off from the rest.

    Without the pauses, "don't turn on the light" would turn it on. A wake phrase stands in for the first.
    """
    whole = engine.recognise([scores], start, nbest)
    if whole.ok or not engine.rejects:
        return whole
    decoder = Decoder(engine.graph, replace(engine.options, lattice_beam=0))
    decoder.advance(with_talk(engine, scores))
    path, pause, speech = decoder.finish(), round(_PAUSE_SECONDS * engine.frame_rate), engine.speech_in(scores)
    if not (path.complete and path.spans):
        return whole
    woken = bool(engine.graph.grammar and engine.graph.grammar.wake)
    begin, end = path.spans[0].start, path.spans[-1].end
    low, high = max(begin - (0 if woken else pause), 0), end + pause
    if max(speech[low:begin].sum(), speech[end:high].sum()) > pause // 4:
        return whole
    found = engine.recognise([scores[low:high]], start + low / engine.frame_rate, nbest)
    return found if found.ok else whole
