"""The cheapest paths of a sentence through a tagged acceptor."""

from __future__ import annotations

import heapq
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from itertools import count, islice, product
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.errors import GrammarError
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import trimmed
from wfst_asr.grammar.meaning import meaning_of
from wfst_asr.grammar.rules import MAX_TOKEN
from wfst_asr.grammar.sisr import OutOfRange
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE
from wfst_asr.text.language import Language
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import plain_words, word_key

_MOST_PARSES, _PARSE_BEAM = 24, 4.0
_MOST_PLAIN_EPSILONS = 60_000
_MOST_TYPED_READINGS = 24
_PIECES = re.compile(r"(?:^\W*?[-−–.]{1,2})?[0-9]+(?:[.,][0-9]+)?|[^\W0-9]+(?:['’][^\W0-9]+)*|.")
"""A number, with any minus or point that leads it; a word; or a sign."""
_STATES_KEPT, _SETS_KEPT = 1 << 14, 1 << 9


_FREE_WORD_COST = 8.0
_NO_TAG, _FREE_TAG = Tag(Op.NONE), Tag(Op.PART)

_State = tuple[int, int, int]
"""The label of the part that it is in, or 0; the state to return to from that; and the state itself."""


class _Step(NamedTuple):
    before: _Reached
    tag: Tag
    word: str
    """Empty for none. GARBAGE is followed by the word that it matched."""
    cost: float
    """In all."""


@dataclass(slots=True, eq=False)
class _Reached:
    """A state after some of the words, with the ways there. The best is first."""

    cost: float
    steps: list[_Step]


_Paths = dict[_State, _Reached]
_Ways = Sequence[str]
_Reading = Sequence[_Ways]
"""The ways to say each part of a typed token, such as `[["5", "five"], ["%", "percent"]]`."""
_Begun = dict[frozenset[_State], list[str]]
"""Readings of the start of some typed text, each by the states that it leads to."""


def _arrive(paths: _Paths, state: _State, step: _Step) -> bool:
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
    free: Sequence[str | None] = ()
    """For each word that is free speech, the slot that it is in."""
    alternatives: Sequence[Match] = ()
    """Other meanings of the same words, cheapest first."""
    expected: Sequence[str] = ()
    """Where the match failed, the words that could have come next."""
    error: GrammarError | None = None
    """Why the sentence has no meaning: one of its tags failed."""
    is_out_of_range: bool = False
    """Whether it failed only because a tag refused its value."""
    grammar: str | None = None

    @property
    def ok(self) -> bool:
        return self.cost < math.inf


class Matcher:
    def __init__(
        self,
        table: ArcTable,
        words: Sequence[str],
        tags: Sequence[Tag],
        parts: Mapping[int, Matcher | None],
        language: Language,
    ) -> None:
        """`parts` has the matcher for each label that stands for a list, and None for free speech."""
        self._table, self._words, self._tags, self._language = table, words, tags, language
        self._inputs = np.ascontiguousarray(table.arcs["input"])
        self._is_tangled = np.count_nonzero(self._inputs == 0) > _MOST_PLAIN_EPSILONS
        self._glues = any(tag.op == Op.GLUE for tag in tags)
        self._matchers: dict[int, Matcher | None] = {0: self, **parts}
        self._calls: dict[int, list[tuple[int, int, float, int]]] = {}
        calling = np.isin(self._inputs, list(parts))
        for state, arc in zip(table.sources[calling].tolist(), table.arcs[calling].tolist(), strict=True):
            self._calls.setdefault(state, []).append(arc)
        self._labels: dict[str, list[int]] = {}
        for label, word in enumerate(words[1:], 1):
            self._labels.setdefault(word_key(word), []).append(label)
        self._wordless_moves = lru_cache(_STATES_KEPT)(lambda state: list(self._find_wordless_moves(*state)))
        self._moves = lru_cache(_STATES_KEPT)(self._find_moves)
        self._after = lru_cache(_SETS_KEPT)(self._find_after)

    def words_of(self, text: str) -> list[str]:
        """Typed text in the grammar's own words. Each token is read in whichever way the sentence can go on from."""
        tokens = [self._language.keyable(token) for token in text.split()]
        if self._is_tangled:
            offered = (word for token in tokens for one in self._readings(token) for word in _words_in(one))
            narrowed = self._within([*tokens, *offered])
            words = narrowed._read(tokens)
            if words and narrowed._can_end(narrowed._states_after(words)):
                return words
        return self._read(tokens)

    def _read(self, tokens: Sequence[str]) -> list[str]:
        begun: _Begun = {self._states_after(()): []}
        for at, token in enumerate(tokens):
            longer: _Begun = {}
            for reading in self._readings(token):
                for states, words in self._continued(begun, reading).items():
                    longer.setdefault(states, words)
            if not longer:
                return [*next(iter(begun.values())), *(word for rest in tokens[at:] for word in plain_words(rest))]
            begun = dict(islice(longer.items(), _MOST_TYPED_READINGS))
        whole = [words for states, words in begun.items() if self._can_end(states)]
        if len(whole) > 1:
            return min(whole, key=self._cost)
        return whole[0] if whole else next(iter(begun.values()))

    def _readings(self, token: str) -> Iterator[_Reading]:
        """The nearest to what was typed is first."""
        plain = plain_words(token)
        if self._has(token):  # free speech takes a word without its punctuation
            yield _one_way([token])
        yield _one_way(plain)
        if len(token) > MAX_TOKEN:
            return
        yield _as_said(token, self._language)
        yield _one_way([part for word in plain for part in self._language.numerals.parted(word)])
        yield [_typed_or_said(piece, self._language) for piece in _PIECES.findall(token)]
        if self._glues:  # as `l'{name}` and `{area}verlichting` do
            yield [[f"{word[:cut]} {word[cut:]}" for cut in range(len(word))] for word in plain]

    def _continued(self, begun: _Begun, reading: _Reading) -> _Begun:
        """After one of the ways to say each part of a token."""
        for part in reading:
            longer: _Begun = {}
            for (states, words), way in product(begun.items(), part):
                if reached := reduce(self._after, way.split(), states):
                    longer.setdefault(reached, [*words, *way.split()])
            begun = dict(islice(longer.items(), _MOST_TYPED_READINGS))
        return begun

    def _cost(self, words: Sequence[str]) -> float:
        return end.cost if (end := self._end(self._follow(words)[0])) else math.inf

    def _can_end(self, states: Iterable[_State]) -> bool:
        return any(not part and self._table.final[state] < math.inf for part, _, state in states)

    def match(self, words: Sequence[str]) -> Match:
        if self._is_tangled and (found := self._within(words)._match(words)).ok:
            return found
        return self._match(words)

    def _within(self, words: Sequence[str]) -> Matcher:
        """For the sentences that have no other words. A large grammar has thousands of ways to begin, and these few."""
        parts = {label: one for label, one in self._matchers.items() if label}
        is_kept = np.zeros(len(self._words), bool)
        is_kept[[0, *(at for word in (*map(word_key, words), GARBAGE) for at in self._labels.get(word, ()))]] = True
        is_kept[list(parts)] = True
        table = trimmed(self._table.only(is_kept[self._inputs]))
        return Matcher(table.sorted_by(table.arcs["input"]), self._words, self._tags, parts, self._language)

    def _match(self, words: Sequence[str]) -> Match:
        paths, matched = self._follow(words)
        if not (end := self._end(paths)) or matched < len(words):
            return Match(words, matched, expected=self._next_words(paths))
        readings: list[Match] = []
        tried = set()
        for cost, steps in islice(_parses(end), _MOST_PARSES):
            events: list[Tag | str] = [
                event
                for step in steps
                for event in (step.tag, step.word)
                if event and (isinstance(event, str) or event.op)
            ]
            if (key := tuple(one if isinstance(one, str) else id(one) for one in events)) not in tried:
                tried.add(key)
                said = [step for step in steps if step.word]
                spelled = [step.word.removeprefix(GARBAGE) or GARBAGE for step in said]
                try:
                    meaning = meaning_of(
                        (one for one in events if not (isinstance(one, str) and one.startswith(GARBAGE))),
                        self._language.numerals,
                    )
                except OutOfRange:
                    continue
                except GrammarError as error:
                    readings.append(Match(spelled, matched, cost, free=[None] * len(said), error=error))
                    break  # each further try could take a script's whole time
                intent, slots, tags, written, free_slots, grammar = meaning
                if all((grammar, intent, slots) != (other.grammar, other.intent, other.slots) for other in readings):
                    in_turn = iter(free_slots)
                    free = [next(in_turn) if step.tag is _FREE_TAG else None for step in said]
                    readings.append(Match(spelled, matched, cost, intent, slots, tags, written, free, grammar=grammar))
        if not readings:
            return Match(words, matched, is_out_of_range=True)
        return replace(readings[0], alternatives=readings[1:])

    def can_end_or_go_on(self, words: Sequence[str]) -> tuple[bool, bool]:
        """Whether this is a sentence, and whether a longer one starts with it. No tag is run."""
        states = self._states_after(words)
        within = ((self._matchers[part], state) for part, _, state in states)
        can_go_on = any(not one or one._table.leaving(state)["input"][-1:].any() for one, state in within)
        return self._can_end(states), can_go_on

    def next_words(self, words: Sequence[str]) -> list[str]:
        return self._next_words(self._states_after(words))

    def choices(self, words: Sequence[str]) -> int:
        """About how many words could come next. It is quick, however long a list is."""
        within = ((self._matchers[part], state) for part, _, state in self._states_after(words))
        return sum(len(one._table.leaving(state)) for one, state in within if one)

    def _states_after(self, words: Sequence[str]) -> frozenset[_State]:
        """The subset construction, made as far as it is needed. It keeps no paths, and so is quick."""
        states = self._after(None, "")
        for word in words:
            states = self._after(states, word)
        return states

    def _find_after(self, states: frozenset[_State] | None, word: str) -> frozenset[_State]:
        start = [(0, 0, self._table.start)]
        pending = start if states is None else [move[0] for state in states for move in self._moves(state, word)]
        reached = set(pending)
        for state in pending:  # grows
            fresh = {target for target, _, _ in self._wordless_moves(state)} - reached
            reached |= fresh
            pending += fresh
        return frozenset(reached)

    def _follow(self, words: Sequence[str]) -> tuple[_Paths, int]:
        """Where the words lead, and how many of them lead anywhere."""
        paths = self._closure({(0, 0, self._table.start): _Reached(0.0, [])})
        for position, word in enumerate(words):
            moved: _Paths = {}
            for state, reached in paths.items():
                for target, tag, spelling, cost in self._moves(state, word):
                    _arrive(moved, target, _Step(reached, tag, spelling, reached.cost + cost))
            if not moved:
                return paths, position
            paths = self._closure(moved)
        return paths, len(words)

    def _find_moves(self, source: _State, word: str) -> list[tuple[_State, Tag, str, float]]:
        part, back, state = source
        if (one := self._matchers[part]) is None:  # free speech is in state 1 once it has a word
            return [((part, back, 1), _FREE_TAG, word, _FREE_WORD_COST)]
        moves = []
        for label in one._labels.get(word_key(word), []) + one._labels.get(GARBAGE, []) * (word != GARBAGE):
            # A word that fits exactly as typed wins a tie; any word fits garbage.
            spelling = GARBAGE + word if one._words[label] == GARBAGE else one._words[label]
            for _, tag, cost, target in one._arcs(state, label):
                moves.append(((part, back, target), one._tags[tag], spelling, cost + 1e-6 * (spelling != word)))
        return moves

    def _end(self, paths: _Paths) -> _Reached | None:
        ends: _Paths = {}
        for (part, _, state), reached in paths.items():
            if not part and (cost := float(self._table.final[state])) < math.inf:
                _arrive(ends, (0, 0, 0), _Step(reached, _NO_TAG, "", reached.cost + cost))
        return ends.get((0, 0, 0))

    def _has(self, word: str) -> bool:
        return any(word_key(word) in one._labels for one in self._matchers.values() if one)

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
                for target, tag, arc_cost in self._wordless_moves(state):
                    if _arrive(paths, target, _Step(paths[state], tag, "", cost + arc_cost)):
                        heapq.heappush(queue, (cost + arc_cost, target))
        return paths

    def _find_wordless_moves(self, part: int, back: int, state: int) -> Iterator[tuple[_State, Tag, float]]:
        """Epsilon arcs, calls and returns."""
        if one := self._matchers[part]:
            yield from (((part, back, target), one._tags[tag], cost) for _, tag, cost, target in one._arcs(state, 0))
        if not part:
            for label, _, cost, target in self._calls.get(state, ()):
                yield (label, target, called._table.start if (called := self._matchers[label]) else 0), _NO_TAG, cost
        elif (cost := float(one._table.final[state]) if one else 0.0 if state else math.inf) < math.inf:
            yield (0, 0, back), _NO_TAG, cost

    def _next_words(self, states: Iterable[_State]) -> list[str]:
        words = set()
        for part, _, state in states:
            if (one := self._matchers[part]) is None:
                words.add("any word")
                continue
            arcs = one._table.leaving(state).tolist()
            words |= {
                one._words[label]
                for label, tag, _, _ in arcs
                if label and one._tags[tag].op not in (Op.WRITTEN, Op.PART)
            }
        return sorted(words)


def _one_way(words: Sequence[str]) -> _Reading:
    return [[" ".join(words)]]


def _as_said(text: str, language: Language) -> _Reading:
    parts = spoken_parts(text, language)
    return _one_way([text]) if parts is None else parts


def _typed_or_said(piece: str, language: Language) -> _Ways:
    said = islice(product(*_as_said(piece, language)), _MOST_TYPED_READINGS)
    return [piece, *map(" ".join, said)]


def _words_in(reading: _Reading) -> list[str]:
    return [word for part in reading for way in part for word in way.split()]


def _parses(end: _Reached) -> Iterator[tuple[float, list[_Step]]]:
    """The ways to `end` in order of cost. Each leaves an earlier one at some step, for the best way back."""
    order = count()
    queue: list[tuple[float, int, list[_Step], int, _Step]] = [
        (end.cost, next(order), [], 0, _Step(end, _NO_TAG, "", end.cost))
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
