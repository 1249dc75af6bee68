"""The pronunciations of one vocabulary as arrays of phone labels, and L itself."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import LexiconError, some_of
from wfst_asr.fst.table import ArcTable
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.phones import POSITIONS, PhoneSet, Position

_TIE_BREAK = 0.002


@dataclass(frozen=True, eq=False)
class PronunciationTable:
    """Word `w` has pronunciations `by_word[w]` up to `by_word[w + 1]`; `first` cuts `labels` likewise."""

    by_word: Array
    first: Array
    labels: Array
    cost: Array
    filler_labels: Array
    filler_cost: Array

    @classmethod
    def build(
        cls,
        spoken: Sequence[Sequence[Pronunciation]],
        phones: PhoneSet,
        *,
        filler_costs: Mapping[str, float],
        word_cost: float = 0.0,
        context_free: Sequence[int] = (),
    ) -> PronunciationTable:
        """`spoken[w]` pronounces word label `w`. The words in `context_free` are modelled like fillers."""
        flat = [one for word in spoken for one in word]
        by_word = offsets(np.array([len(word) for word in spoken]))
        first = offsets(np.array([len(one.phones) for one in flat], np.int64))
        numbers = phone_numbers(flat, phones)
        position = np.full(len(numbers), Position.INTERNAL)
        position[first[:-1]] += Position.BEGIN
        position[first[1:] - 1] += Position.END  # BEGIN + END is SINGLE
        for word in context_free:
            position[first[by_word[word]] : first[by_word[word + 1]]] = Position.FILLER
        costs = []
        alike: Counter[tuple[str, ...]] = Counter()
        for one in flat:  # where nothing else decides between homophones, the first does, and not rounding error
            costs.append(word_cost - math.log(one.probability) + _TIE_BREAK * min(alike[one.phones], 5))
            alike[one.phones] += 1
        return cls(
            by_word,
            first,
            (1 + numbers * POSITIONS + position).astype(np.int32),
            np.array(costs, np.float32),
            np.array([phones.label(name, Position.FILLER) for name in filler_costs], np.int32),
            np.array(list(filler_costs.values()), np.float32),
        )

    def transducer(self) -> ArcTable:
        """L: phone labels in, words out. Each pronunciation and filler is a loop through state 0."""
        begins, ends = np.zeros((2, len(self.labels)), bool)
        begins[self.first[:-1]] = ends[self.first[1:] - 1] = True
        target = np.where(ends, 0, np.cumsum(~ends))
        words, cost = np.zeros((2, len(self.labels)))
        words[begins] = np.repeat(np.arange(len(self.by_word) - 1), np.diff(self.by_word))
        cost[begins] = self.cost
        loops = np.zeros(len(self.filler_labels))
        return ArcTable.build(
            start=0,
            final=np.r_[0.0, np.full((~ends).sum(), np.inf)],
            source=np.r_[np.roll(target, 1), loops],
            target=np.r_[target, loops],
            input=np.r_[self.labels, self.filler_labels],
            output=np.r_[words, loops],
            cost=np.r_[cost, self.filler_cost],
        )


def phone_numbers(pronunciations: Sequence[Pronunciation], phones: PhoneSet) -> Array:
    """All their phones, end to end, as the model numbers them."""
    number_of = _numbering(pronunciations, phones)
    if -1 in number_of.values():
        raise next(fault for one in pronunciations if (fault := _fault(one, number_of, phones)))
    return np.array([number_of[name] for one in pronunciations for name in one.phones], np.int32)


def phone_faults(pronunciations: Sequence[Pronunciation], phones: PhoneSet) -> dict[Pronunciation, LexiconError]:
    """Those that have a phone which the model lacks."""
    number_of = _numbering(pronunciations, phones)
    if -1 not in number_of.values():
        return {}
    return {one: fault for one in pronunciations if (fault := _fault(one, number_of, phones))}


def _numbering(pronunciations: Sequence[Pronunciation], phones: PhoneSet) -> dict[str, int]:
    """Stress and case yield to the model's."""
    any_case = {name.lower().strip("+"): number for name, number in phones.index.items()}
    caseless = any_case if len(any_case) == len(phones.names) else {}
    number_of = {}
    for name in {name for one in pronunciations for name in one.phones}:
        plain = name[:-1] if name[-1] in "012" else name
        number_of[name] = phones.index.get(name, phones.index.get(plain, caseless.get(plain.lower().strip("+"), -1)))
    return number_of


def _fault(pronunciation: Pronunciation, number_of: Mapping[str, int], phones: PhoneSet) -> LexiconError | None:
    name = next((name for name in pronunciation.phones if number_of[name] < 0), None)
    return (
        LexiconError(f"the model has no phone '{name}'; it has {some_of(phones.names, 60)}", pronunciation.place)
        if name
        else None
    )
