"""The cheapest paths of a sentence through a tagged acceptor."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.meaning import meaning_of
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import plain_words, word_key

_MOST_PARSES, _PARSE_BEAM = 24, 4.0


class _Step(NamedTuple):
    before: _Reached
    tag: int
    word: str
    """Empty for none. GARBAGE is followed by the word that it matched."""
    cost: float
    """In all."""


@dataclass(slots=True, eq=False)
class _Reached:
    """A state after some of the words, with the ways there. The best is first."""

    cost: float
    steps: list[_Step]


_Paths = dict[int, _Reached]


def _arrive(paths: _Paths, state: int, step: _Step) -> bool:
    """Whether it is the best way yet."""
    if (reached := paths.get(state)) is None:
        paths[state] = _Reached(step.cost, [step])
    elif step.cost < reached.cost:
        reached.cost = step.cost
        reached.steps.insert(0, step)
    else:
        reached.steps += [step] * bool(reached.steps)
        return False
    return True


@dataclass(frozen=True)
class Match:
    words: Sequence[str]
    """As the grammar spells them, as far as they matched."""
    matched: int
    """How many of the words some sentence of the grammar starts with."""
    cost: float = math.inf
    intent: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()
    written: str = ""
    alternatives: Sequence[Match] = ()
    """Other meanings of the same words, cheapest first."""
    expected: Sequence[str] = ()
    """Where the match failed, the words that could have come next."""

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
        paths, matched = self._follow(words)
        if not (end := self._end(paths)) or matched < len(words):
            return Match(words, matched, expected=self._next_words(paths))
        readings: list[Match] = []
        tried = set()
        for cost, steps in islice(_parses(end), _MOST_PARSES):
            events = tuple(event for step in steps for event in (step.tag, step.word) if event)
            if events not in tried:
                tried.add(events)
                meaning = meaning_of(
                    self._tags[one] if isinstance(one, int) else one
                    for one in events
                    if not str(one).startswith(GARBAGE)
                )
                if all((meaning.intent, meaning.slots) != (other.intent, other.slots) for other in readings):
                    spelled = [step.word.removeprefix(GARBAGE) for step in steps if step.word]
                    readings.append(Match(spelled, matched, cost, *meaning))
        return replace(readings[0], alternatives=readings[1:])

    def standing(self, words: Sequence[str]) -> tuple[bool, bool]:
        """Whether this is a sentence, and whether a longer one starts with it. No tag is run."""
        paths, matched = self._follow(words)
        if matched < len(words):
            return False, False
        return bool(self._end(paths)), any(self._table.leaving(state)["input"][-1:].any() for state in paths)

    def next_words(self, words: Sequence[str]) -> list[str]:
        paths, matched = self._follow(words)
        return self._next_words(paths) if matched == len(words) else []

    def _follow(self, words: Sequence[str]) -> tuple[_Paths, int]:
        """Where the words lead, and how many of them lead anywhere."""
        paths = self._closure({self._table.start: _Reached(0.0, [])})
        for position, word in enumerate(words):
            moved: _Paths = {}
            for label in self._labels.get(word_key(word), []) + self._labels.get(GARBAGE, []) * (word != GARBAGE):
                # A word that fits exactly as typed wins a tie; any word fits garbage.
                spelling = GARBAGE + word if self._words[label] == GARBAGE else self._words[label]
                for state, reached in paths.items():
                    for _, tag, cost, target in self._arcs(state, label):
                        _arrive(
                            moved,
                            target,
                            _Step(reached, tag, spelling, reached.cost + cost + 1e-6 * (spelling != word)),
                        )
            if not moved:
                return paths, position
            paths = self._closure(moved)
        return paths, len(words)

    def _end(self, paths: _Paths) -> _Reached | None:
        ends: _Paths = {}
        for state, reached in paths.items():
            if (cost := float(self._table.final[state])) < math.inf:
                _arrive(ends, 0, _Step(reached, 0, "", reached.cost + cost))
        return ends.get(0)

    def _has(self, word: str) -> bool:
        return word_key(word) in self._labels

    def _arcs(self, state: int, label: int) -> list[tuple[int, int, float, int]]:
        first, end = self._table.first[state : state + 2].tolist()
        low, high = self._inputs[first:end].searchsorted(np.array((label, label + 1), np.int32)).tolist()
        arcs: list[tuple[int, int, float, int]] = self._table.arcs[first + low : first + high].tolist()
        return arcs

    def _closure(self, paths: _Paths) -> _Paths:
        queue = sorted((reached.cost, state) for state, reached in paths.items())
        while queue:
            cost, state = heapq.heappop(queue)
            if cost == paths[state].cost:
                for _, tag, arc_cost, target in self._arcs(state, 0):
                    if _arrive(paths, target, _Step(paths[state], tag, "", cost + arc_cost)):
                        heapq.heappush(queue, (cost + arc_cost, target))
        return paths

    def _next_words(self, paths: _Paths) -> list[str]:
        arcs = [arc for state in paths for arc in self._table.leaving(state).tolist()]
        return sorted({self._words[label] for label, tag, _, _ in arcs if label and self._tags[tag].op != Op.WRITTEN})


def _parses(end: _Reached) -> Iterator[tuple[float, list[_Step]]]:
    """The ways to `end` in order of cost. Each leaves an earlier one at some step, for the best way back."""
    order = count()
    queue: list[tuple[float, int, list[_Step], int, _Step]] = [
        (end.cost, next(order), [], 0, _Step(end, 0, "", end.cost))
    ]
    while queue:
        cost, _, earlier, shared, step = heapq.heappop(queue)
        steps = [*earlier[:shared], step]
        passed = {other.before for other in steps}
        while (reached := steps[-1].before).steps:
            for other in reached.steps[1:]:
                # Going round a loop that matches no word is no other reading.
                if cost + other.cost - reached.cost < end.cost + _PARSE_BEAM and not _loops(other, passed):
                    heapq.heappush(queue, (cost + other.cost - reached.cost, next(order), steps, len(steps), other))
            steps.append(reached.steps[0])
            passed.add(steps[-1].before)
        yield cost, steps[::-1]


def _loops(step: _Step, later: set[_Reached]) -> bool:
    while not step.word:
        if step.before in later:
            return True
        if not step.before.steps:
            break
        step = step.before.steps[0]
    return False
