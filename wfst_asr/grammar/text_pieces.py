"""From an acceptor of pieces of text, which may cut through words as in `light[s]`, to one of whole words."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import MAX_TOKEN, NULL, Automaton, Expansion, Series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.spoken import can_be_said

MOST_STATES = 200_000
START, END = 0, 1
_GLUE = Tag(Op.GLUE)


class TextArc(NamedTuple):
    target: int
    text: str | Callable[[], Expansion]
    """Or what makes the expansion of a list, which is whole words."""
    cost: float
    place: Place


class TextAcceptor:
    """Its paths run from START to END."""

    def __init__(self) -> None:
        self.leaving: list[list[TextArc]] = [[], []]

    def state(self, place: Place) -> int:
        _check(len(self.leaving), "", place)
        self.leaving.append([])
        return len(self.leaving) - 1

    def as_words(self) -> Automaton:
        """A state is one of the text's, the letters of the word under way, and whether a list has just ended."""
        number = {(START, "", False): 0, (-1, "", False): 1}
        pending, arcs = [(START, "", False)], list[tuple[int, int, Expansion, float]]()
        while pending:  # depth first, so that a loop inside a word soon shows as a word with no end
            at, letters, after_list = source = pending.pop()
            for target, text, cost, place in [TextArc(-1, " ", 0.0, Place(""))] if at == END else self.leaving[at]:
                said: list[Expansion] = []
                if isinstance(text, str):
                    *ended, rest = re.split(r"\s+", letters + text)
                    for index, word in enumerate(ended):
                        said += [_GLUE] * (after_list and not index) + [word] if can_be_said(word) else []
                    reached = target, rest if can_be_said(rest) else rest[-1:], after_list and not ended
                else:
                    said += [letters] * can_be_said(letters) + [_GLUE] * (can_be_said(letters) or after_list) + [text()]
                    reached = target, "", True
                if reached not in number:
                    _check(len(number), reached[1], place)
                    number[reached] = len(number)
                    pending.append(reached)
                arcs.append((number[source], number[reached], Series(said) if said else NULL, cost))
        return Automaton(len(number), arcs)


def _check(states: int, letters: str, place: Place) -> None:
    if len(letters) > MAX_TOKEN:
        raise GrammarError(f"this spells words with no end, such as '{letters[:12]}…'; put a space between them", place)
    if states > MOST_STATES:
        raise GrammarError(f"the ways to put this text together are past the limit of {MOST_STATES:,} states", place)
