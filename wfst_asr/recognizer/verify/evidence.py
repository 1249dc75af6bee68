"""All that speaks against a command, and the verdict that a calibration draws from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.model.calibration import Calibration, odds
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.phone_loop import LoopRatios
from wfst_asr.recognizer.verify.rivals import Change
from wfst_asr.recognizer.verify.verifier import Rival
from wfst_asr.result import Reason
from wfst_asr.text.words import word_key

_MARGIN_SECONDS = 0.3
_WORTH_PARSING = -7.0
_HOPELESS_SHARE = 0.1
_PLAUSIBILITY_RANGE = -10.0, 6.0
_MOST_SYNONYMS_TRIED = 30
_REASONS: dict[Change, Reason] = {Change.NUMBER: "out of range", Change.NEGATION: "negated"}


class Doubt(NamedTuple):
    regression: str
    """The field of `Calibration` that weighs it."""
    features: Array
    reason: Reason = "not in the grammar"
    heard: str = ""


class Verdict(NamedTuple):
    confidence: float
    reason: Reason
    heard: str


def verdict(doubts: Sequence[Doubt] | None, calibration: Calibration) -> Verdict:
    """The strongest doubt of each kind counts. They exclude one another, so their odds add."""
    if doubts is None:
        return Verdict(0.0, "not in the grammar", "")
    strongest: dict[str, tuple[float, Doubt]] = {}
    for doubt in doubts:
        against = float(np.nan_to_num(odds(getattr(calibration, doubt.regression), doubt.features), nan=1e30))
        if against > strongest.get(doubt.regression, (-1,))[0]:
            strongest[doubt.regression] = against, doubt
    # A rival that is likelier than not also explains why the phone loop did well, and says more.
    _, best = max(
        strongest.values(),
        key=lambda one: (one[0] > 1 and one[1].regression == "contrast", one[0] > 1 and bool(one[1].heard), one[0]),
    )
    return Verdict(1 / (1 + sum(against for against, _ in strongest.values())), best.reason, best.heard)


def loop_ratios(search: Search, path: Path) -> LoopRatios:
    return search.engine.loop_ratios(path, search.loop_scores)


def hopeless(search: Search) -> float | None:
    """The most confidence that the best path can have, if it is murmur and so far from enough that no rival matters."""
    engine, path = search.engine, search.decoder.finish()
    if not path.spans or not engine.graph.grammar or engine.graph.grammar.has_free_speech:
        return None
    if not (ratios := loop_ratios(search, path)).is_murmur:
        return None
    free = [False] * len(path.spans)
    against = odds(engine.model.calibration.other_sound, ratios.whole(_meaningful(search, path, free), free))
    most = float(1 / (1 + against))
    return most if most < _HOPELESS_SHARE * (1 - engine.sensitivity) else None


def doubts_about(search: Search, path: Path, free: Sequence[bool]) -> list[Doubt] | None:
    """None if the second search cannot find the sentence at all."""
    engine, grammar, ratios = search.engine, search.engine.graph.grammar, loop_ratios(search, path)
    assert grammar is not None
    # It covers the words, and any speech around them that the first search has passed over.
    speech, margin = np.flatnonzero(engine.is_speech(search.loop_scores)), round(_MARGIN_SECONDS * engine.frame_rate)
    edges = [path.spans[0].start, path.spans[-1].end, *speech[:1], *speech[-1:]]
    if (
        rivals := engine.verifier.rivals(
            path.words, free, search.scores, max(min(edges) - margin, 0), max(edges) + margin
        )
    ) is None:
        return None
    meaningful = _meaningful(search, path, free)
    doubts, masking, chances = (
        [Doubt("other_sound", ratios.whole(meaningful, free))],
        ratios.masking,
        np.log(max(sum(meaningful), 1)),
    )
    for rival in rivals:
        if rival.ratio > _WORTH_PARSING and not _is_harmless(rival, grammar):
            features = [rival.ratio, ratios.usual - ratios.of(rival.span), -ratios.usual, -masking, -chances]
            heard = " ".join("…" if word == GARBAGE else word for word in rival.words)
            if rival.change in (Change.NEIGHBOUR, Change.OMISSION):
                doubts.append(
                    Doubt("neighbour", np.r_[features, np.clip(rival.plausibility, *_PLAUSIBILITY_RANGE)], heard=heard)
                )
            else:
                doubts.append(
                    Doubt("contrast", np.array(features), _REASONS.get(rival.change, "not in the grammar"), heard)
                )
    return doubts


def _meaningful(search: Search, path: Path, free: Sequence[bool]) -> list[bool]:
    is_meaningful = search.engine.verifier.is_meaningful
    return [is_meaningful(word_key(word)) and not one for word, one in zip(path.words, free, strict=True)]


def _is_harmless(rival: Rival, grammar: Grammar) -> bool:
    """A rival inside the grammar has had its chance. And a word that has synonyms there only carries the others."""
    if grammar.accepts(rival.words):
        return True
    if rival.change is not Change.NEIGHBOUR or rival.ratio < -3 or not (meant := grammar.parse(rival.sentence)).slots:
        return False
    before, (word, *after) = rival.sentence[: rival.at], rival.sentence[rival.at :]
    others = [[], *([other] for other in grammar.next_words(before) if word_key(other) != word)][:_MOST_SYNONYMS_TRIED]
    matches = (grammar.parse(words) for other in others if grammar.accepts(words := [*before, *other, *after]))
    return any((match.intent, match.slots) == (meant.intent, meant.slots) for match in matches)
