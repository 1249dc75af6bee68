"""All that speaks against a command, and the verdict that a calibration draws from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path
from wfst_asr.model.calibration import Calibration
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.phone_loop import LoopRatios
from wfst_asr.recognizer.verify.verifier import Rival
from wfst_asr.result import Reason
from wfst_asr.text.words import word_key

_MARGIN_SECONDS = 0.3
_WORTH_PARSING = -4.0
_NO_RIVAL = -9.0


class Verdict(NamedTuple):
    confidence: float
    reason: Reason
    heard: str


@dataclass(frozen=True, eq=False)
class Evidence:
    loop: Array
    """The features of `Calibration.other_sound`."""
    usual: float
    rivals: Sequence[Rival] | None
    """Those outside the grammar. None if the second search could not find the sentence at all."""
    words: int

    def verdict(self, calibration: Calibration) -> Verdict:
        return Verdict(1.0, "not in the grammar", "")


def loop_ratios(search: Search, path: Path) -> LoopRatios:
    engine = search.engine
    return LoopRatios(path, search.loop_scores, engine.options.acoustic_scale, engine.model.tuning)


def weigh(search: Search, path: Path) -> Evidence:
    engine, grammar = search.engine, search.engine.graph.grammar
    assert grammar is not None
    # The second search covers the words, and any speech around them that the first has passed over.
    speech = np.flatnonzero(engine.is_speech(search.loop_scores))
    margin, edges = (
        round(_MARGIN_SECONDS * engine.frame_rate),
        [path.spans[0].start, path.spans[-1].end, *speech[:1], *speech[-1:]],
    )
    rivals = engine.verifier.rivals(path.words, search.scores, max(min(edges) - margin, 0), max(edges) + margin)
    if rivals:  # those inside the grammar have had their chance, at the weights that its author gave them
        rivals = [one for one in rivals if one.ratio < _WORTH_PARSING or not grammar.accepts(one.words)]
    ratios = loop_ratios(search, path)
    meaningful = [engine.verifier.is_meaningful(word_key(word)) for word in path.words]
    return Evidence(ratios.whole(meaningful), ratios.usual, rivals, sum(meaningful))
