"""Looking a grammar over: example sentences, and sentences that sound alike but mean different things."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np

from wfst_asr.errors import GrammarError
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import ROOT, UNREACHED, arcs_from_start, arcs_to_final
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.meaning import meaning_of
from wfst_asr.grammar.sisr import OUT_OF_RANGE
from wfst_asr.grammar.tags import Op
from wfst_asr.text.words import word_key

MOST_SENTENCES = 50_000
_LONGEST_WALK, _LONGEST_PATH = 40, 200
_VARIANTS = 8


def sample_sentences(grammar: Grammar, count: int, seed: int = 0) -> list[str]:
    """Up to `count` distinct sentences, drawn by their weights."""
    grammar = grammar.flattened()
    g, chance = grammar.acceptor(), random.Random(seed)
    to_final, sentences = arcs_to_final(g), dict[str, None]()
    may_refuse = any(tag.op == Op.SCRIPT and OUT_OF_RANGE in tag.name for tag in grammar.tags)
    for _ in range(20 * count if to_final[g.start] != UNREACHED else 0):
        state, labels = g.start, list[int]()
        while len(labels) < _LONGEST_WALK:
            arcs = g.leaving(state)
            costs = np.r_[arcs["cost"], g.final[state]]
            if (taken := chance.choices(range(len(costs)), np.exp(costs.min() - costs).tolist())[0]) == len(arcs):
                break
            state, labels = arcs["target"][taken], [*labels, arcs["input"][taken]]
        words = [grammar.words[label] for label in [*labels, *_to_final(g, to_final, state)]]
        if not (may_refuse and grammar.match(words).is_out_of_range):
            sentences[" ".join(words)] = None
        if len(sentences) == count:
            break
    return list(sentences)


def sound_alikes(grammar: Grammar, sounds: Mapping[str, Sequence[tuple[int, ...]]]) -> Iterator[tuple[str, str]]:
    """Pairs with the same phones and different meanings, among the shortest sentences through each arc.

    `sounds` has the phones of each pronunciation of each word, by its key.
    """
    table, heard, reported = grammar.table, dict[tuple[int, ...], tuple[str, str]](), set()
    back, to_final, sources, arcs = arcs_from_start(table), arcs_to_final(table), table.sources, table.arcs
    # An arc on the shortest way on from its state gives the same sentence as the arc before it.
    for arc in np.flatnonzero((to_final[sources] != np.arange(len(arcs))) | (sources == table.start))[
        :MOST_SENTENCES
    ].tolist():
        path = [arc]
        while back[sources[path[0]]] != ROOT and len(path) < _LONGEST_PATH:
            path.insert(0, back[sources[path[0]]])
        while to_final[arcs["target"][path[-1]]] != ROOT and len(path) < _LONGEST_PATH:
            path.append(to_final[arcs["target"][path[-1]]])
        if len(path) == _LONGEST_PATH:
            continue
        events = [
            event
            for word, tag, _, _ in arcs[path].tolist()
            for event in (grammar.tags[tag], grammar.words[word])[: 1 + bool(word)]
        ]
        words = [event for event in events if isinstance(event, str)]
        try:
            intent, slots, *_ = meaning_of(events, grammar.language.numerals)
        except GrammarError:  # it means nothing, and whoever says it will be told
            continue
        meaning = ", ".join([*filter(None, [intent]), *(f"{name}={value}" for name, value in sorted(slots.items()))])
        this = " ".join(words), meaning or " ".join(words).lower()
        for spoken in islice(product(*(sounds.get(word_key(word), ()) for word in words)), _VARIANTS):
            other = heard.setdefault(sum(spoken, ()), this)
            if other[1] != this[1] and (pair := frozenset([other[1], this[1]])) not in reported:
                reported.add(pair)
                yield (
                    (other[0], this[0])
                    if other[0] != this[0]
                    else (f"{other[0]} ({other[1]})", f"{this[0]} ({this[1]})")
                )


def _to_final(g: ArcTable, to_final: np.ndarray, state: int) -> list[int]:
    labels = []
    while to_final[state] != ROOT:
        label, _, _, state = g.arcs[to_final[state]].item()
        labels.append(label)
    return labels
