"""The transducer of rivals: a recognised sentence, and every way to change it once that a speaker might have meant.

before:  0 ──turn──▶ 1 ──on──▶ 2 ──the──▶ …     the sentence itself
         │don't      ╲off ╲in  │not
after:   0'──turn──▶ 1'──on──▶ 2'──the──▶ …     the rest of it, once a change has been made
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.rules import GARBAGE_COST
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.text.language import Language

Phones = tuple[int, ...]

_NEIGHBOURS_IN_ALL, _FEWEST_NEIGHBOURS = 160, 24
_COST_OF_A_PHONE_AWAY = 3.5
"""Against the unigram's cost, in choosing the neighbours worth a search."""


class Change(Enum):
    NUMBER = "number"
    OPPOSITE = "opposite"
    NEGATION = "negation"
    NEIGHBOUR = "neighbour"
    OMISSION = "omission"


PRIOR_COSTS = {
    Change.NUMBER: 1.0,
    Change.OPPOSITE: 1.0,
    Change.NEGATION: 2.0,
    Change.NEIGHBOUR: 8.0,
    Change.OMISSION: 4.0,
}


class Said(NamedTuple):
    """One arc: a word, and the change that it makes, if it does."""

    word: str
    spoken: Sequence[Pronunciation]
    change: Change | None = None
    at: int = 0
    """The recognised word that the change touches."""


class Rivals(NamedTuple):
    g: ArcTable
    said: Sequence[Said]
    """By label."""
    unchanged: int
    """The label that only the sentence itself has."""


class RivalMaker:
    def __init__(self, model: Model, language: Language, pronounce: Callable[[str], Sequence[Phones]]) -> None:
        """`pronounce` says how the graph has a word."""
        self._model, self._language, self._names = model, language, model.acoustics.phones.names
        self._own = lru_cache(4_096)(lambda word: [self._named(phones) for phones in pronounce(word) if phones])
        self._substitutes = lru_cache(4_096)(self._find_substitutes)
        self.lexical = lru_cache(4_096)(self._look_up)

    def is_meaningful(self, word: str) -> bool:
        return word != GARBAGE and word not in self._language.function_words

    def can_say(self, word: str, free: bool = False) -> bool:
        return word == GARBAGE or bool((self.lexical if free else self._own)(word))

    def rivals(self, words: Sequence[str], free: Sequence[bool], first: int = 0) -> Rivals:
        """`words` are keys, with one GARBAGE for a run of it. Those before `first` are a wake phrase.

        Free speech has had all of the language for rivals, and gets no more.
        """
        count, language = len(words), self._language
        after, states = count + 1, 2 * count + 2
        arcs: list[tuple[int, int, float, Said]] = []

        def add(source: int, target: int, said: Said, cost: float = 0.0) -> None:
            if said.spoken or said.word == GARBAGE:
                arcs.append((source, target, cost + (PRIOR_COSTS[said.change] if said.change else 0), said))

        own = [
            Said(word, () if word == GARBAGE else (self.lexical if one else self._own)(word))
            for word, one in zip(words, free, strict=True)
        ]
        for shift in after, 0:
            for at, said in enumerate(own):
                if said.word == GARBAGE:
                    add(shift + at + 1, shift + at + 1, said, GARBAGE_COST)
                add(shift + at, shift + at + 1, said, GARBAGE_COST * (said.word == GARBAGE))
        unchanged = len(arcs)

        neighbours = max(_NEIGHBOURS_IN_ALL // max(sum(map(self.is_meaningful, words)), 1), _FEWEST_NEIGHBOURS)
        is_number = [
            False,
            *(word in language.numerals.words and not one for word, one in zip(words, free, strict=True)),
            False,
        ]
        epsilons = []
        for at in range(first, count + 1):
            beside_garbage = GARBAGE in words[max(at - 1, 0) : at + 1]
            for word in (
                () if any(free[max(at - 1, 0) : at + 1]) else language.negations
            ):  # garbage pays for each phone, so what stands in for it must too
                cost = (
                    (GARBAGE_COST + 1) * len(spoken[0].phones)
                    if (spoken := self.lexical(word)) and beside_garbage
                    else 0
                )
                add(at, after + at, Said(word, spoken, Change.NEGATION, at), cost)
            if is_number[at] != is_number[at + 1]:
                for word in language.numerals.words:
                    add(at, after + at, Said(word, self.lexical(word), Change.NUMBER, at), 1.0)
            if at == count or free[at]:
                continue
            target = after + at + 1
            if is_number[at + 1] and not is_number[at + 2]:  # "seventy two" for "seventeen"
                epsilons.append((states, target))
                for word in language.numerals.endings:
                    add(states, target, Said(word, self.lexical(word)), 1.0)
                target, states = states, states + 1
            chosen, near = self._substitutes(words[at])
            for said in *chosen, *near[:neighbours]:
                add(at, target if said.change is Change.NUMBER else after + at + 1, said._replace(at=at))
            if count > 1 and self.is_meaningful(words[at]):  # the word beside it carries the label
                low, kept = (at, at + 1) if at + 1 < count else (at - 1, at - 1)
                if words[kept] != GARBAGE:
                    add(
                        low,
                        after + low + 2,
                        own[kept]._replace(change=Change.OMISSION, at=at),
                        self._model.acoustics.word_cost,
                    )

        sources, targets, costs, said_on = zip(*arcs, strict=True)
        final = np.full(states, np.inf)
        final[[count, after + count]] = 0
        g = ArcTable.build(
            start=0,
            final=final,
            source=[*sources, *(source for source, _ in epsilons)],
            target=[*targets, *(target for _, target in epsilons)],
            input=np.r_[1 : len(arcs) + 1, np.zeros(len(epsilons))],
            cost=np.r_[costs, np.zeros(len(epsilons))],
        )
        return Rivals(g, [Said("", ()), *said_on], unchanged)

    def _find_substitutes(self, word: str) -> tuple[list[Said], list[Said]]:
        """Those that the language names, and then the neighbours, likeliest first."""
        if word == GARBAGE:
            return [], []
        language, taken = self._language, {one.phones for one in self._own(word)}
        named = dict.fromkeys(language.negated(word), Change.NEGATION)
        named |= dict.fromkeys(language.opposites(word), Change.OPPOSITE)
        named |= dict.fromkeys(language.numerals.words if word in language.numerals.words else (), Change.NUMBER)
        named.pop(word, None)
        # Another way to say the same word is no rival, even where the graph lacks it.
        taken |= {one.phones for one in self.lexical(word)}
        chosen = [
            Said(other, [one for one in self.lexical(other) if one.phones not in taken], change)
            for other, change in named.items()
        ]
        taken |= {one.phones for said in chosen for one in said.spoken}
        near = []
        for other, phones in self._neighbours(word) if self.is_meaningful(word) else ():
            if phones.phones not in taken and other != word and not language.inflects(word, other):
                near.append(Said(other, [phones], Change.NEIGHBOUR))
            taken.add(phones.phones)
            if len(near) == _NEIGHBOURS_IN_ALL:
                break
        return chosen, near

    def _neighbours(self, word: str) -> Iterator[tuple[str, Pronunciation]]:
        model, found = self._model, []
        for own in self._own(word)[:4]:
            phones = [model.acoustics.phones.index[name] for name in own.phones]
            others, entries, distances = model.neighbours.near(phones, 2 + (len(phones) > 6))
            costs = _COST_OF_A_PHONE_AWAY * distances + (model.trigram.unigram_costs(others) if model.trigram else 0)
            best = np.argsort(costs, kind="stable")[: 2 * _NEIGHBOURS_IN_ALL].tolist()
            found += [(costs[index], others[index], entries[index]) for index in best]
        return ((other, self._named(model.neighbours.phones(entry))) for _, other, entry in sorted(found))

    def _look_up(self, word: str) -> list[Pronunciation]:
        spoken, phones = self._model.lexicon.get(word, ()), self._model.acoustics.phones
        return [self._named(phone_numbers([one], phones).tolist()) for one in spoken]

    def _named(self, phones: Sequence[int]) -> Pronunciation:
        return Pronunciation(tuple(self._names[phone] for phone in phones))
