"""An acceptor of characters, as pynini makes from strings, as rules of words."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Iterator

import numpy as np

from wfst_asr.errors import Place
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.rules import Rule, RuleSet
from wfst_asr.grammar.text_pieces import END, START, TextAcceptor, TextArc

_Arcs = list[tuple[int, int, str, float]]


def character_rules(table: ArcTable, name: str) -> RuleSet | None:
    """The labels are UTF-8 bytes, or else code points. None if some are no text at all, as the numbers of words are."""
    labels, place = np.setdiff1d(table.arcs["input"], 0).tolist(), Place(name)
    if not labels or not all(
        0 < one <= sys.maxunicode and (chr(one).isprintable() or one in range(128, 256) or chr(one).isspace())
        for one in labels
    ):
        return None
    try:
        arcs = _from_bytes(table)
    except ValueError:
        arcs = [
            (state, target, chr(label) * bool(label), cost)
            for state in range(table.state_count)
            for label, _, cost, target in table.leaving(state).tolist()
        ]
    text = TextAcceptor()
    states = [text.state(place) for _ in range(table.state_count)]
    text.add(START, TextArc(states[table.start], "", 0.0, place))
    for source, target, letter, cost in arcs:
        if cost < np.inf:
            text.add(states[source], TextArc(states[target], letter, cost, place))
    for state in np.flatnonzero(np.isfinite(table.final)).tolist():
        text.add(states[state], TextArc(END, "", float(table.final[state]), place))
    return RuleSet(name, {"": Rule(text.as_words(), place)}, [""])


def _from_bytes(table: ArcTable) -> _Arcs:
    """With an arc for each whole character."""

    def characters(state: int, begun: bytes, so_far: float) -> Iterator[tuple[int, str, float]]:
        for label, _, cost, target in table.leaving(state).tolist():
            read = begun + bytes([label] * bool(label))
            if (letter := codecs.utf_8_decode(read, "strict", False)[0]) or not read:
                yield target, letter, so_far + cost
            elif label:
                yield from characters(target, read, so_far + cost)
            else:
                raise ValueError("a character is cut in two")
        if begun and np.isfinite(table.final[state]):
            raise ValueError("a character is cut short")

    arcs, seen, pending = _Arcs(), {table.start}, [table.start]
    while pending:
        for target, letter, cost in characters(state := pending.pop(), b"", 0.0):
            arcs.append((state, target, letter, cost))
            pending += [target] * (target not in seen)
            seen.add(target)
    return arcs
