"""From passages to hits: a keyword is spotted in the states' costs, and weighed against what dictation heard there."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, combinations, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from wfst_asr.arrays import Array, offsets
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.keywords.index import COST_STEPS, Passage
from wfst_asr.keywords.spotting import aligned, frame_costs, spotted
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.model.calibration import Regression
from wfst_asr.model.model import Model
from wfst_asr.text.words import plain_words, word_key

WEIGHTS = Path(__file__).parents[1] / "models" / "keyword-weights.json"
_MOST_WAYS = 8
_SOUNDS_NEAR = 0.6
"""The share of a keyword's phones that may differ from those of the words heard, unless it fits very well."""

Way = tuple[tuple[int, ...], ...]
"""The phones of each word."""


@dataclass(frozen=True)
class Hit:
    id: str
    keyword: str
    start: float
    end: float
    """In seconds."""
    confidence: float
    """The probability that the keyword was said there."""


class Candidate(NamedTuple):
    keyword: int
    start: int
    end: int
    evidence: list[float]


class Finder:
    def __init__(self, phrases: Sequence[str], model: Model, pronouncer: Pronouncer) -> None:
        self._model, self._pronouncer, acoustics = model, pronouncer, model.acoustics
        self._columns = [acoustics.plain_units.searchsorted(hmm[hmm >= 0]).tolist() for hmm in acoustics.plain_hmms]
        self._pause = self._columns[acoustics.phones.silence][-1]
        self._phones_of = lru_cache(8_192)(self._look_up)
        self._keys = [[word_key(word) for word in plain_words(phrase)] for phrase in phrases]
        self.guessed: dict[str, list[str]] = {}
        self._ways = [(number, way) for number, phrase in enumerate(phrases) for way in self._ways_of(phrase)]
        rows = [self._row(way) for _, way in self._ways]
        self._first = offsets(np.array([len(states) for states, _ in rows]))
        self._states, self._optional = (np.concatenate(part) for part in zip(*rows, strict=True))

    def hits(self, passage: Passage, least: float) -> Iterator[tuple[int, float, float, float]]:
        """Each keyword's number, times and confidence, in order of time. Of two that overlap, only the better."""
        if not (found := list(self.candidates(passage))):
            return
        chances, kept = _regression().chance(np.array([one.evidence for one in found])), list[int]()
        taken: dict[int, list[Candidate]] = {}
        for at in np.argsort(-chances)[: (chances >= least).sum()].tolist():
            keyword, start, end, _ = found[at]
            if not any(one.start < end and start < one.end for one in taken.setdefault(keyword, [])):
                taken[keyword].append(found[at])
                kept.append(at)
        for at in sorted(kept, key=lambda at: found[at].start):
            start, end = (round(passage.start + frame / self._model.scorer.frame_rate, 3) for frame in found[at][1:3])
            yield found[at].keyword, start, end, round(float(chances[at]), 3)

    def candidates(self, passage: Passage) -> Iterator[Candidate]:
        for row, start, end, cost in spotted(
            passage.states, passage.costs, self._states, self._optional, self._first
        ).tolist():
            if evidence := self._evidence(passage, row, start, end, cost / COST_STEPS):
                yield Candidate(self._ways[row][0], start, end, evidence)

    def _evidence(self, passage: Passage, row: int, start: int, end: int, cost: float) -> list[float]:
        """Features that are each about 1. Empty for a candidate that is not worth them."""
        (keyword, way), times, frames = self._ways[row], passage.words, end - start
        shared = np.minimum(times[:, 1], end) - np.maximum(times[:, 0], start)
        under = np.flatnonzero(shared > np.minimum(0.5 * (times[:, 1] - times[:, 0]), 0.3 * frames))
        words = passage.text.split()[under[0] : under[-1] + 1] if len(under) else []
        heard, phones = tuple(filter(None, map(self._phones_of, words))), [*chain(*way)]
        distance = Levenshtein.distance(phones, [*chain(*heard)]) / len(phones)
        if distance > _SOUNDS_NEAR and cost > 0.35 * frames:
            return []
        low, high = (int(times[under[0], 0]), int(times[under[-1], 1])) if words else (start, end)
        own, states = self._path_costs(passage, way, start, end)
        lead = self._path_costs(passage, heard, low, high)[0].mean() if heard else 1.0
        worst = np.convolve(own, np.ones(8) / 8).max()
        keys = self._keys[keyword]
        is_heard, confidence = f" {' '.join(keys)} " in f" {' '.join(words)} ", times[under, 2].min(initial=1)
        spelling = Levenshtein.normalized_distance("".join(keys), "".join(words))
        before, after = (math.log1p(max(beyond, 0) / 8) for beyond in (start - low, high - end))
        hurried = (np.bincount(states) == 1).mean()
        of_sound = [own.mean(), worst / 2, own.mean() - lead, (own.mean() - lead) * frames / 40, cost / 25, hurried]
        of_words = [
            is_heard,
            is_heard * confidence,
            confidence,
            distance,
            spelling,
            before,
            after,
            math.log1p(len(words)),
        ]
        return [1.0, *of_sound, *of_words, math.log(len(phones) / 7), 4 / len(phones), is_heard * 4 / len(phones)]

    def _path_costs(self, passage: Passage, way: Way, start: int, end: int) -> tuple[Array, Array]:
        """The cost of each frame, in the model's `score_unit`, and its state."""
        (states, optional), frames = self._row(way), slice(start, max(end, start + 1))
        costs = frame_costs(passage.states[frames], passage.costs[frames], states)
        if not len(path := aligned(costs, optional) if len(costs) else ()):
            return np.ones(1), np.zeros(1, int)
        return costs[np.arange(len(path)), path] / COST_STEPS, np.asarray(path)

    def _row(self, way: Way) -> tuple[Array, Array]:
        """With an optional pause between words."""
        states = [state for word in way for state in (-1, *chain(*map(self._columns.__getitem__, word)))][1:]
        return np.where(optional := np.array(states) < 0, self._pause, states), optional

    def _ways_of(self, phrase: str) -> Iterator[Way]:
        words = plain_words(phrase)
        spoken, guessed = self._pronouncer.pronounce(words)
        self.guessed |= guessed
        yield from self._numbered(spoken)
        for start, end in combinations(range(len(words) + 1), 2) if self._pronouncer.phrases else ():
            if together := self._pronouncer.as_phrase(words[start:end]):
                yield from self._numbered([*spoken[:start], together, *spoken[end:]])

    def _numbered(self, spoken: Sequence[Sequence[Pronunciation]]) -> Iterator[Way]:
        phones = self._model.acoustics.phones
        numbered = ([tuple(phone_numbers([one], phones).tolist()) for one in ways] for ways in spoken)
        return islice(product(*numbered), _MOST_WAYS)

    def _look_up(self, word: str) -> tuple[int, ...]:
        return tuple(phone_numbers(self._pronouncer.lexicon.get(word, ())[:1], self._model.acoustics.phones).tolist())


@cache
def _regression() -> Regression:
    """As `tools/calibrate_keywords.py` fitted it."""
    return Regression(**json.loads(WEIGHTS.read_text(encoding="utf-8")))
