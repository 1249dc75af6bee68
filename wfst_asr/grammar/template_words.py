"""From a template, whose brackets may cut through words as in `light[s]` and `never[ ]mind`, to whole words."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from itertools import combinations

import hassil

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import NULL, Automaton, Expansion, Series, check_nesting
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.spoken import can_be_said

MOST_STATES = 200_000
MOST_PERMUTED = 8

_Piece = str | hassil.ListReference
_GLUE = Tag(Op.GLUE)


def as_words(
    template: hassil.Expression,
    rules: Mapping[str, hassil.Sentence],
    slot: Callable[[hassil.ListReference], Expansion],
    place: Place,
) -> Expansion:
    """A state is a place in the template, the letters of the word under way, and whether a list has just ended."""
    pieces = _Pieces(rules, place)
    pieces.lay(template, 0, 1, 0.0, 0)
    number = {(0, "", False): 0, (-1, "", False): 1}
    states, arcs = list(number), list[tuple[int, int, Expansion, float]]()
    for source, (at, letters, after_list) in enumerate(states):
        for target, piece, cost in [(-1, " ", 0.0)] if at == 1 else pieces.leaving[at] if at >= 0 else ():
            said: list[Expansion] = []
            if isinstance(piece, str):
                *ended, rest = re.split(r"\s+", letters + piece)
                for index, word in enumerate(ended):
                    said += [_GLUE] * (after_list and not index) + [word] if can_be_said(word) else []
                reached = target, rest, after_list and not ended
            else:
                said += (
                    [letters] * can_be_said(letters) + [_GLUE] * (can_be_said(letters) or after_list) + [slot(piece)]
                )
                reached = target, "", True
            if reached not in number:
                number[reached] = len(states)
                states.append(reached)
            arcs.append((source, number[reached], Series(said) if said else NULL, cost))
        pieces.check(len(states))
    return Automaton(len(states), arcs)


class _Pieces:
    """The template as an acceptor of pieces of text, from state 0 to state 1."""

    def __init__(self, rules: Mapping[str, hassil.Sentence], place: Place) -> None:
        self._rules, self._place = rules, place
        self.leaving: list[list[tuple[int, _Piece, float]]] = [[], []]

    def check(self, states: int) -> None:
        if states > MOST_STATES:
            raise GrammarError(f"a template expands past the limit of {MOST_STATES:,} states", self._place)

    def lay(self, template: hassil.Expression, source: int, target: int, cost: float, depth: int) -> None:
        check_nesting(depth, self._place)
        match template:
            case hassil.TextChunk():
                self.leaving[source].append((target, template.original_text, cost))
            case hassil.ListReference():
                self.leaving[source].append((target, template, cost))
            case hassil.RuleReference():
                if template.rule_name not in self._rules:
                    raise GrammarError(f"there is no expansion rule <{template.rule_name}>", self._place)
                self.lay(self._rules[template.rule_name].expression, source, target, cost, depth + 1)
            case hassil.Alternative():
                choices = max(len(template.items) - template.is_optional, 1)
                for item in template.items:
                    self.lay(item, source, target, cost + math.log(choices), depth + 1)
            case hassil.Permutation():
                self._lay_permutation(template.items, source, target, cost, depth + 1)
            case hassil.Group():
                for item in template.items:
                    self.lay(item, source, source := self._state(), cost, depth + 1)
                    cost = 0.0
                self.leaving[source].append((target, "", cost))

    def _lay_permutation(
        self, items: list[hassil.Expression], source: int, target: int, cost: float, depth: int
    ) -> None:
        """A state for each set of items that has been said."""
        if len(items) > MOST_PERMUTED:
            raise GrammarError(f"a permutation is past the limit of {MOST_PERMUTED} items", self._place)
        everything = range(len(items))
        state = {
            frozenset(said): self._state() for size in range(len(items) + 1) for said in combinations(everything, size)
        }
        self.leaving[source].append((state[frozenset()], " ", cost))
        self.leaving[state[frozenset(everything)]].append((target, "", 0.0))
        for said, at in state.items():
            for item in set(everything) - said:
                self.lay(items[item], at, end := self._state(), 0.0, depth)
                self.leaving[end].append((state[said | {item}], " ", 0.0))

    def _state(self) -> int:
        self.check(len(self.leaving))
        self.leaving.append([])
        return len(self.leaving) - 1
