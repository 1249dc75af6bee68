"""Politeness before and after a command, as extra arcs of its G."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.parts import FreeSpeech
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.words import word_key

if TYPE_CHECKING:
    from wfst_asr.compiler.pronouncer import Pronouncer

_MOST_WAYS = 4


def aside_symbol(phrase: str) -> str:
    """A phrase has one label. No token of a grammar has a space in it."""
    return f"( {phrase} )"


def aside_words(symbol: str) -> list[str]:
    """Empty for any other symbol."""
    return symbol.split()[1:-1] if symbol.startswith("( ") else []


def pronounced(symbol: str, pronouncer: Pronouncer) -> Sequence[Pronunciation]:
    ways = product(*(pronouncer.lexicon[word] for word in aside_words(symbol)))
    return [Pronunciation(sum((one.phones for one in way), ())) for way in islice(ways, _MOST_WAYS)]


def with_asides(
    g: ArcTable, words: Sequence[str], grammar: Grammar, pronouncer: Pronouncer, cost: float
) -> tuple[ArcTable, list[str]]:
    """`g`, with the language's openers looping where a command starts and its closers after each end.

    Also the symbols of the new labels, which follow `words`.
    """
    start, first = g.start, list[int]()
    for word in grammar.wake.split():
        onward = [
            target for label, _, _, target in g.leaving(start).tolist() if word_key(words[label]) == word_key(word)
        ]
        start = onward[0] if onward else start
    free = [label for label, name in grammar.part_labels.items() if isinstance(grammar.parts[name], FreeSpeech)]
    openers, closers = (
        [phrase for phrase in phrases if all(map(pronouncer.knows, phrase.split()))]
        for phrases in (grammar.language.openers, grammar.language.closers)
    )
    if (is_free := np.isin(g.leaving(start)["input"], free)).any():  # a song may be called "Please come home"
        g, first, start = _with_state_like(g, g.leaving(start)[~is_free]), [start], g.state_count
        openers = openers if not is_free.all() else []
    label_of = {phrase: len(words) + number for number, phrase in enumerate(dict.fromkeys(openers + closers))}
    ends, last = np.flatnonzero(np.isfinite(g.final)), g.state_count
    if not (label_of and len(ends)):
        return g, []
    closing = np.repeat(np.r_[ends, last], len(closers))
    final, opening = np.append(g.final, 0), np.repeat([*first, start], len(openers))
    table = ArcTable.build(
        start=g.start,
        final=final,
        source=np.r_[g.sources, opening, closing],
        target=np.r_[g.arcs["target"], np.full(len(opening), start), np.full(len(closing), last)],
        input=np.r_[
            g.arcs["input"], [label_of[phrase] for phrase in openers * (len(first) + 1) + closers * (len(ends) + 1)]
        ],
        cost=np.r_[g.arcs["cost"], np.full(len(opening), cost), final[closing] + cost],
    )
    return table, list(map(aside_symbol, label_of))


def _with_state_like(g: ArcTable, arcs: Array) -> ArcTable:
    """With one more state, which has those arcs."""
    return ArcTable(
        g.start,
        np.append(g.first, g.first[-1] + len(arcs)).astype(g.first.dtype),
        np.concatenate([g.arcs, arcs]),
        np.append(g.final, g.final.dtype.type(np.inf)),
    )
