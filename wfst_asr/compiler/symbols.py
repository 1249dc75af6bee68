"""Matching the symbols of a user's own transducer with the model's, and with those of the stage next to it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.errors import GraphError, LexiconError, some_of
from wfst_asr.fst.table import ArcTable
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.phones import SUFFIXES, PhoneSet, Position

_EPSILON = re.compile(r"<eps>|<epsilon>|#[0-9]+")
"""Disambiguation symbols too, since nothing here needs them."""

Matcher = Callable[[Sequence[str]], Sequence[int | None]]


class OwnStage(NamedTuple):
    name: str
    table: ArcTable
    symbols: Mapping[str, Mapping[int, str] | None]
    """For "input" and "output". A side with none has the labels of the stage that this replaces."""

    def names(self, side: str, standard: Sequence[str]) -> dict[int, str]:
        """Of the labels in use on one side, epsilon aside."""
        symbols = dict(enumerate(standard)) if (own := self.symbols[side]) is None else own
        used = np.setdiff1d(self.table.arcs[side], 0).tolist()
        if missing := [str(label) for label in used if label not in symbols]:
            raise GraphError(f"{self.name} has the {side} label {some_of(missing)}, which no symbol names")
        return {label: symbols[label] for label in used if own is None or not _EPSILON.fullmatch(symbols[label])}

    def relabelled(self, **sides: tuple[Sequence[str], Matcher]) -> ArcTable:
        """Each side comes with its standard symbols, and with what gives each name its new label."""
        arcs = self.table.arcs.copy()
        for side, (standard, match) in sides.items():
            names = self.names(side, standard)
            label_of = dict(zip(names, match(list(names.values())), strict=True))
            if unknown := [f"'{names[old]}'" for old, new in label_of.items() if new is None]:
                raise GraphError(f"the model has nothing that matches {self.name}'s {side} symbol {some_of(unknown)}")
            old, position = np.unique(arcs[side], return_inverse=True)
            arcs[side] = np.array([label_of.get(label, 0) for label in old.tolist()], np.int32)[position]
        return ArcTable(self.table.start, self.table.first, arcs, self.table.final)


def by_name(symbols: Sequence[str], key: Callable[[str], str] = str) -> Matcher:
    label_of = {key(name): label for label, name in reversed(list(enumerate(symbols)))}
    return lambda names: [label_of.get(key(name)) for name in names]


def by_phone(phones: PhoneSet) -> Matcher:
    """Where no phone has a word position, all but the fillers count as inside a word, and so keep their context."""

    def label(name: str, unmarked: Position) -> int | None:
        marked = name not in phones.index and name[-2:] in SUFFIXES
        try:
            phone = phones.names[phone_numbers([Pronunciation((name[:-2] if marked else name,))], phones)[0]]
        except (LexiconError, IndexError):
            return None
        plain = Position.FILLER if phone in phones.fillers else unmarked
        return phones.label(phone, Position(SUFFIXES.index(name[-2:])) if marked else plain)

    def match(names: Sequence[str]) -> list[int | None]:
        unmarked = Position.FILLER if any(name[-2:] in SUFFIXES for name in names) else Position.INTERNAL
        return [label(name, unmarked) for name in names]

    return match
