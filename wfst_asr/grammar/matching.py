"""The cheapest path of a sentence through a tagged acceptor."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.spoken import spoken_parts
from wfst_asr.grammar.tags import Op, Tag, meaning_of
from wfst_asr.phones import GARBAGE
from wfst_asr.words import plain_words, word_key

_Step = tuple[Any, int, str]
"""The step before, then a tag and a word."""
_Paths = dict[int, tuple[float, _Step | None]]


@dataclass(frozen=True)
class Match:
    words: Sequence[str]
    """As the grammar spells them, as far as they matched."""
    matched: int
    """How many of the words some sentence of the grammar starts with."""
    cost: float = math.inf
    intent: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    expected: Sequence[str] = ()
    """Where the match failed, the words that could have come next."""
    open_ended: bool = False
    """Whether a longer sentence starts with this one."""

    @property
    def ok(self) -> bool:
        return self.cost < math.inf


class Matcher:
    def __init__(self, table: ArcTable, words: Sequence[str], tags: Sequence[Tag]) -> None:
        self._table, self._words, self._tags = table, words, tags
        self._inputs = np.ascontiguousarray(table.arcs["input"])
        self._labels: dict[str, list[int]] = {}
        for label, word in enumerate(words[1:], 1):
            self._labels.setdefault(word_key(word), []).append(label)

    def words_of(self, text: str) -> list[str]:
        """Typed text in the grammar's own words, where dropping punctuation or spelling out digits gets there."""
        words = []
        for token in text.split():
            spoken = [
                next((way for way in ways if all(map(self._has, way.split()))), "?")
                for ways in spoken_parts(token) or [()]
            ]
            readings = [token], plain_words(token), " ".join(spoken).split()
            words += next((reading for reading in readings if all(map(self._has, reading))), readings[1])
        return words

    def match(self, words: Sequence[str]) -> Match:
        paths = self._closure({self._table.start: (0.0, None)})
        for position, word in enumerate(words):
            moved: _Paths = {}
            for label in self._labels.get(word_key(word), []) + self._labels.get(GARBAGE, []) * (word != GARBAGE):
                # A word that fits exactly as typed wins a tie; any word fits garbage.
                spelling = word if self._words[label] == GARBAGE else self._words[label]
                for state, (cost, step) in paths.items():
                    for _, tag, arc_cost, target in self._arcs(state, label):
                        total = cost + arc_cost + 1e-6 * (spelling != word)
                        if total < moved.get(target, (math.inf,))[0]:
                            moved[target] = total, (step, tag, spelling)
            if not moved:
                return Match(words, position, expected=self._next_words(paths))
            paths = self._closure(moved)
        cost, step = min(
            ((cost + float(self._table.final[state]), step) for state, (cost, step) in paths.items()),
            key=lambda end: end[0],
        )
        if cost == math.inf:
            return Match(words, len(words), expected=self._next_words(paths))
        events = list(self._events(step))[::-1]
        intent, slots = meaning_of(event for event in events if event != GARBAGE)
        open_ended = any(self._table.leaving(state)["input"][-1:].any() for state in paths)
        return Match(
            [event for event in events if isinstance(event, str)], len(words), cost, intent, slots, (), open_ended
        )

    def _has(self, word: str) -> bool:
        return word_key(word) in self._labels

    def _arcs(self, state: int, label: int) -> list[tuple[int, int, float, int]]:
        first, end = self._table.first[state : state + 2].tolist()
        low, high = self._inputs[first:end].searchsorted(np.array((label, label + 1), np.int32)).tolist()
        arcs: list[tuple[int, int, float, int]] = self._table.arcs[first + low : first + high].tolist()
        return arcs

    def _closure(self, paths: _Paths) -> _Paths:
        queue = sorted((cost, state) for state, (cost, _) in paths.items())
        while queue:
            cost, state = heapq.heappop(queue)
            if cost == paths[state][0]:
                for _, tag, arc_cost, target in self._arcs(state, 0):
                    if cost + arc_cost < paths.get(target, (math.inf,))[0]:
                        paths[target] = cost + arc_cost, (paths[state][1], tag, "")
                        heapq.heappush(queue, (cost + arc_cost, target))
        return paths

    def _events(self, step: _Step | None) -> Iterator[Tag | str]:
        while step is not None:
            step, tag, word = step
            if word:
                yield word
            if tag:
                yield self._tags[tag]

    def _next_words(self, paths: _Paths) -> list[str]:
        arcs = [arc for state in paths for arc in self._table.leaving(state).tolist()]
        return sorted({self._words[label] for label, tag, _, _ in arcs if label and self._tags[tag].op != Op.WRITTEN})
