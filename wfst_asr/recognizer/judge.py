"""From a finished search to a result: its readings, how far to trust them, and why not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.model.calibration import odds
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.evidence import doubts_about, hopeless, loop_ratios, verdict
from wfst_asr.result import Result, Word

_MOST_READINGS, _READING_BEAM = 12, 4.0
_SAME_SOUND = 0.05
"""In acoustic cost."""
_AMBIGUOUS_SHARE = 0.5
"""Of the best reading's chance, for one that sounds the same."""


class _Reading(NamedTuple):
    path: Path
    match: Match
    chance: float
    """Against the best's 1."""
    rank: int
    """Among the meanings of the same words."""

    @property
    def meaning(self) -> object:
        intent, slots, words = self.match.intent, self.match.slots, self.match.words
        if any(self.match.free):  # its words have confidences of their own
            return intent, self.rank, [word for word, free in zip(words, self.match.free, strict=True) if not free]
        return (intent, slots) if intent or slots else [word.lower() for word in words]


def judge(search: Search, nbest: int = 0) -> Result:
    search.close()
    start, end = search.seconds([0, search.decoder.frames])
    blank, grammar = Result("no-speech", start=start, end=end), search.engine.graph.grammar
    return _command(search, grammar, blank, nbest) if grammar else _dictation(search, blank, nbest)


def joined(results: Sequence[Result]) -> Result:
    """The dictation of a long recording, from that of its pieces."""
    if len(results) == 1:
        return results[0]
    words = tuple(word for result in results for word in result.words)
    return _transcript(Result("no-speech", start=results[0].start, end=results[-1].end), words)


def is_finished(search: Search) -> bool:
    """Whether the speech got to the end of a sentence, rather than being forced there."""
    finished, free = search.decoder.finish(), search.decoder.partial()
    return finished.complete and finished.cost - free.cost < search.engine.model.tuning.unfinished_cost


def free_words(grammar: Grammar, path: Path) -> list[bool] | None:
    """Which words are free speech. None if the search has passed through some with nothing said."""
    if not grammar.has_free_speech:
        return [False] * len(path.spans)
    return [slot is not None for slot in match.free] if (match := grammar.parse(path.words)).ok else None


def _dictation(search: Search, blank: Result, nbest: int) -> Result:
    paths, weights = search.lattice().nbest(max(nbest, 1)), search.engine.model.calibration.dictated_word
    if not paths or not paths[0].spans:
        return blank
    if not (paths[0].complete or search.engine.graph.language_model):  # another toolkit's graph may be a grammar
        return replace(blank, status="no-match", reason="unfinished", heard=" ".join(paths[0].words))
    paths = [path for path in paths if path.spans]
    chances = np.exp([paths[0].cost - path.cost for path in paths])
    best, *others = (
        _transcript(blank, _timed(search, path, path.words, 1 / (1 + odds(weights, loop_ratios(search, path).words))))
        for path in paths
    )
    others = [
        replace(other, confidence=min(other.confidence, round(float(chance / chances.sum()), 3)))
        for other, chance in zip(others, chances[1:], strict=True)
    ]
    return replace(best, alternatives=(best, *others)[:nbest])


def _transcript(blank: Result, words: Sequence[Word]) -> Result:
    confidence = round(sum(word.confidence for word in words) / max(len(words), 1), 3)
    written = " ".join(word.word for word in words)
    return replace(blank, status="ok" if words else "no-speech", words=words, confidence=confidence, written=written)


def _command(search: Search, grammar: Grammar, blank: Result, nbest: int) -> Result:
    engine, refusal = (
        search.engine,
        replace(blank, status="no-match", reason="not in the grammar") if search.has_speech() else blank,
    )
    if not is_finished(search):
        path = search.decoder.partial()
        if not (path.spans and refusal.reason):
            return refusal
        heard = _made_out(search, path)
        return replace(refusal, reason=refusal.reason if "…" in heard else "unfinished", heard=heard)
    if (confidence := hopeless(search)) is not None:
        heard = _made_out(search, search.decoder.finish())
        return replace(refusal, confidence=round(confidence, 3), heard=heard if refusal.reason else "")
    paths = search.lattice().nbest(max(nbest, _MOST_READINGS))
    if not paths or not paths[0].spans:
        return refusal
    free = free_words(grammar, paths[0])
    if free is None:
        return replace(refusal, reason="unfinished", heard=_made_out(search, paths[0])) if refusal.reason else refusal
    trust, least = verdict(doubts_about(search, paths[0], free), engine.model.calibration), 1 - engine.sensitivity
    if trust.confidence < least or not engine.sensitivity:
        reason, heard = trust.reason, trust.heard or _made_out(search, paths[0])
        refusal = replace(refusal, confidence=round(trust.confidence, 3))
        return replace(refusal, reason=reason, heard=heard) if refusal.reason else refusal

    readings = _readings(grammar, paths, nbest)
    best, total = readings[0], sum(reading.chance for reading in readings)
    shares = [sum(other.chance for other in readings if other.meaning == one.meaning) / total for one in readings]
    alike = [
        number
        for number, one in enumerate(readings)
        if abs(one.path.acoustic_cost - best.path.acoustic_cost) < _SAME_SOUND
        and all(one.meaning != earlier.meaning for earlier in readings[:number])
        and not (engine.transcribes and number)
    ]
    if engine.transcribes:
        shares[0] = 1.0

    def result(number: int) -> Result:
        path, match, *_ = readings[number]
        features, calibration = loop_ratios(search, path).words, engine.model.calibration
        fixed, dictated = (odds(weights, features) for weights in (calibration.command_word, calibration.dictated_word))
        chances = 1 / (1 + np.where([slot is None for slot in match.free], fixed, dictated))
        return replace(
            blank,
            status="ok",
            words=_timed(search, path, match.words, chances, match.free),
            intent=match.intent,
            slots=match.slots,
            tags=tuple(match.tags),
            written=match.written,
            confidence=round(min(trust.confidence, shares[number]), 3),
        )

    chosen, tied = result(0), any(shares[number] >= _AMBIGUOUS_SHARE * shares[0] for number in alike[1:])
    undecided = least > 0 and (tied or shares[0] < least)
    listed = {
        *range(len(readings))[: _MOST_READINGS if undecided and not tied else nbest],
        *(alike if alike[1:] else ()),
    }
    alternatives = tuple(result(number) if number else chosen for number in sorted(listed))
    if undecided:
        return replace(
            blank,
            status="no-match",
            reason="ambiguous",
            heard=chosen.text,
            confidence=chosen.confidence,
            alternatives=alternatives,
        )
    return replace(chosen, alternatives=alternatives)


def _readings(grammar: Grammar, paths: Sequence[Path], nbest: int) -> list[_Reading]:
    """Each meaning of each likely path, likeliest first."""
    readings = []
    for number, path in enumerate(paths):
        if path.spans and (number < nbest or path.cost < paths[0].cost + _READING_BEAM):
            match = grammar.parse(path.words)
            readings += [
                _Reading(path, one, float(np.exp(paths[0].cost - path.cost + match.cost - one.cost)), rank)
                for rank, one in enumerate((match, *match.alternatives))
                if one.ok
            ]
    return sorted(readings, key=lambda reading: -reading.chance)


def _made_out(search: Search, path: Path) -> str:
    doubts = odds(search.engine.model.calibration.command_word, loop_ratios(search, path).words)
    words = ["…" if doubt > 1 or word == GARBAGE else word for word, doubt in zip(path.words, doubts, strict=True)]
    return " ".join(word for word, before in zip(words, ["", *words], strict=False) if word != "…" or before != "…")


def _timed(
    search: Search, path: Path, spellings: Sequence[str], chances: Array, slots: Sequence[str | None] = ()
) -> tuple[Word, ...]:
    """A run of GARBAGE is one word, or none."""
    words: list[Word] = []
    times = search.seconds(_audible(search, path))
    for spelling, (start, end), chance, slot in zip_longest(spellings, times, chances.round(3).tolist(), slots):
        word = Word(search.engine.garbage_word if spelling == GARBAGE else spelling, start, end, chance, slot)
        if spelling == GARBAGE and words and words[-1].word == word.word:
            word = replace(word, start=words.pop().start)
        words += [word] * bool(word.word)
    return tuple(words)


def _audible(search: Search, path: Path) -> list[tuple[int, int]]:
    """Each word's frames. After a pause, its first state may have taken frames that silence fits better."""
    silent, spans = search.loop_scores[:, 1] > search.loop_scores[:, 0], list[tuple[int, int]]()
    for _, start, end, *_ in path.spans:
        after_pause = not spans or spans[-1][1] < start
        spans.append((start + (int(silent[start:end].argmin()) if after_pause and start < end else 0), end))
    return spans
