"""Finding a command among other talk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.decoder.decoder import Decoder
from wfst_asr.kernels import Array, offsets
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


def find_command(engine: Engine, blocks: Sequence[Array], start: float, nbest: int) -> Result:
    """The result for all the scores or, failing that, for a command that pauses set off from the rest.

    Without the pauses, "don't turn on the light" would turn it on. A wake phrase stands in for the first.
    """
    whole = engine.recognise(blocks, start, nbest)
    if whole.ok or not engine.rejects:
        return whole
    decoder = Decoder(engine.graph, replace(engine.options, lattice_beam=0))
    for block in blocks:
        decoder.advance(with_talk(engine, block))
    path, pause = decoder.finish(), round(_PAUSE_SECONDS * engine.frame_rate)
    if not (path.complete and path.spans):
        return whole
    speech = np.concatenate([engine.speech_in(block) for block in blocks])
    woken = bool(engine.graph.grammar and engine.graph.grammar.wake)
    begin, end = path.spans[0].start, path.spans[-1].end
    low, high = max(begin - (0 if woken else pause), 0), end + pause
    if max(speech[low:begin].sum(), speech[end:high].sum()) > pause // 4:
        return whole
    firsts = offsets(np.array([len(block) for block in blocks]))
    stretch = (block[max(low - first, 0) : max(high - first, 0)] for block, first in zip(blocks, firsts, strict=False))
    found = engine.recognise(stretch, start + low / engine.frame_rate, nbest)
    return found if found.ok else whole
