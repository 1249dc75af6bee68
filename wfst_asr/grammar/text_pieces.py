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
GLUE = Tag(Op.GLUE)
_FIRST_WORD = re.compile(r"\S*\s+(?=\S+\s)")
_REPEATED_STOPS = re.compile(r"[.,;:!?…-]+(?=[.,;:!?…-]$)")


class TextArc(NamedTuple):
    target: int
    text: str | Callable[[], Expansion]
    """Or what makes the expansion of a list, which is whole words."""
    cost: float
    place: Place


class TextAcceptor:
    """Its paths run from START to END.

    With `keeps_signs`, a sign that is not said is still written, for a reader that will look for it in the text.
    `spell` gives the expansion of each finished token.
    """

    def __init__(self, *, keeps_signs: bool = False, spell: Callable[[str], Expansion] = lambda token: token) -> None:
        self._leaving: list[list[TextArc]] = [[], []]
        self._keeps_signs, self._spell = keeps_signs, spell

    def state(self, place: Place) -> int:
        _check_states(len(self._leaving), place)
        self._leaving.append([])
        return len(self._leaving) - 1

    def add(self, source: int, arc: TextArc) -> None:
        """Only the first word of a text depends on what came before, so the rest gets an arc of its own."""
        if isinstance(arc.text, str) and (first := _FIRST_WORD.match(arc.text)):
            middle = self.state(arc.place)
            self._leaving[middle].append(arc._replace(text=arc.text[first.end() :], cost=0.0))
            arc = arc._replace(target=middle, text=first[0])
        self._leaving[source].append(arc)

    def as_words(self) -> Automaton:
        """A state is one of the text's, the letters of the word under way, and whether a list has just ended."""
        number = {(START, "", False): 0, (-1, "", False): 1}
        pending, arcs = [(START, "", False)], list[tuple[int, int, Expansion, float]]()
        while pending:  # depth first, so that a loop inside a word soon shows as a word with no end
            at, letters, after_list = source = pending.pop()
            for target, text, cost, place in [TextArc(-1, " ", 0.0, Place(""))] if at == END else self._leaving[at]:
                said: list[Expansion] = []
                if isinstance(text, str):
                    *ended, rest = words = re.split(r"\s+", letters + text)
                    _check_length(max(words, key=len), place)
                    for index, word in enumerate(ended):
                        said += self._token(word, is_glued=after_list and not index)
                    reached = target, self._under_way(rest), after_list and not ended
                else:
                    said += self._token(letters, is_glued=after_list)
                    said += [GLUE, text()] if said or after_list else [text()]
                    reached = target, "", True
                if reached not in number:
                    _check_states(len(number), place)
                    number[reached] = len(number)
                    pending.append(reached)
                arcs.append((number[source], number[reached], Series(said) if said else NULL, cost))
        return Automaton(len(number), arcs)

    def _token(self, word: str, *, is_glued: bool) -> list[Expansion]:
        if not word or not (self._keeps_signs or can_be_said(word)):
            return []
        if not is_glued:
            return [self._spell(word)]
        if word.startswith("-") and can_be_said(word[1:]):  # there it is a hyphen, and no minus
            return [GLUE, "-", GLUE, self._spell(word[1:])]
        return [GLUE, self._spell(word)]

    def _under_way(self, letters: str) -> str:
        """Punctuation may loop, as in `[.!]*`, so only the last of a run is remembered."""
        if self._keeps_signs or letters == "-.":  # that may begin a number
            return letters
        return _REPEATED_STOPS.sub("", letters) if can_be_said(letters) else letters[-1:]


def _check_length(word: str, place: Place) -> None:
    if len(word) > MAX_TOKEN:
        start = "".join(filter(str.isprintable, word))[:12]
        raise GrammarError(f"this spells words with no end, such as '{start}…'; put a space between them", place)


def _check_states(states: int, place: Place) -> None:
    if states > MOST_STATES:
        raise GrammarError(f"the ways to put this text together are past the limit of {MOST_STATES:,} states", place)
