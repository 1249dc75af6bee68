"""A user's rewrite rule, applied to each pronunciation before its phones are marked with their places in the word."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cache

from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.compiler.symbols import by_phone
from wfst_asr.errors import GraphError, needs_pynini
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.phones import POSITIONS, PhoneSet

with needs_pynini():
    import pynini

_MOST_WAYS = 16


@dataclass(frozen=True, eq=False)
class RewrittenPronouncer(Pronouncer):
    rewrite: Callable[[Pronunciation], Sequence[Pronunciation]] = lambda one: [one]

    @classmethod
    def of(cls, plain: Pronouncer, rule: pynini.Fst, phones: PhoneSet) -> RewrittenPronouncer:
        """A rule with no symbol table has the labels of L's."""
        table, rule = rule.input_symbols() or rule.output_symbols(), rule.copy().arcsort("ilabel")
        symbols = dict(table) if table else dict(enumerate(phones.symbols()))
        labels = dict(zip(symbols, by_phone(phones)(list(symbols.values())), strict=True))
        name_of = {own: phones.names[(label - 1) // POSITIONS] for own, label in labels.items() if label}
        label_of = {name: own for own, name in name_of.items() if symbols[own].lower().rstrip("012") == name.lower()}
        earlier = plain.rewrite if isinstance(plain, cls) else cls.rewrite

        @cache
        def rewrite(one: Pronunciation) -> list[Pronunciation]:
            names = [phones.names[number] for number in phone_numbers([one], phones)]
            if missing := [name for name in names if name not in label_of]:
                raise GraphError(f"the rule's symbols lack the phone '{missing[0]}'")
            said = pynini.accep("".join(f"[{label_of[name]}]" for name in names))
            paths = pynini.shortestpath(
                (said @ rule).project("output").rmepsilon(), nshortest=_MOST_WAYS, unique=True
            ).paths()
            ways = []
            while not paths.done():
                if not name_of.keys() >= {*filter(None, paths.olabels())}:
                    raise GraphError("the rule writes a label that is none of the model's phones")
                heard = tuple(name_of[label] for label in paths.olabels() if label)
                ways += [
                    one._replace(phones=heard, probability=min(one.probability * math.exp(-float(paths.weight())), 1))
                ] * bool(heard)
                paths.next()
            if not ways:
                raise GraphError(
                    f"the rule gives no phones for '{' '.join(names)}'; its alphabet must have all the phones"
                )
            return ways

        own = {field.name: getattr(plain, field.name) for field in fields(Pronouncer)}
        return cls(**own, rewrite=lambda one: [way for before in earlier(one) for way in rewrite(before)])

    def pronounce(
        self, words: Sequence[str], *, droppable: bool = False
    ) -> tuple[list[Sequence[Pronunciation]], dict[str, list[str]]]:
        spoken, guessed = super().pronounce(words, droppable=droppable)
        return [[way for one in ways for way in self.rewrite(one)] for ways in spoken], guessed
