"""Looking a grammar over: example sentences, and sentences that sound alike but mean different things."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import ROOT, UNREACHED, arcs_from_start, arcs_to_final
from wfst_asr.grammar.grammar import Grammar

MOST_ARCS_REVIEWED = 50_000
_LONGEST_WALK = 40
_VARIANTS = 8


def sample_sentences(grammar: Grammar, count: int, seed: int = 0) -> list[str]:
    """Up to `count` distinct sentences, drawn by their weights."""
    g, chance = grammar.acceptor(), random.Random(seed)
    onward, sentences = arcs_to_final(g), dict[str, None]()
    for _ in range(20 * count if onward[g.start] != UNREACHED else 0):
        state, labels = g.start, list[int]()
        while len(labels) < _LONGEST_WALK:
            arcs = g.leaving(state)
            costs = np.r_[arcs["cost"], g.final[state]]
            if (taken := chance.choices(range(len(costs)), np.exp(costs.min() - costs).tolist())[0]) == len(arcs):
                break
            state, labels = arcs["target"][taken], [*labels, arcs["input"][taken]]
        sentences[" ".join(grammar.words[label] for label in [*labels, *_to_final(g, onward, state)])] = None
        if len(sentences) == count:
            break
    return list(sentences)


def sound_alikes(
    grammar: Grammar, g: ArcTable, sounds: Sequence[Sequence[tuple[int, ...]]]
) -> Iterator[tuple[str, str]]:
    """Pairs with the same phones and different meanings, among the shortest sentences through each arc of `g`.

    `sounds[w]` has the phones of each pronunciation of word `w`.
    """
    back, onward, sources = arcs_from_start(g), arcs_to_final(g), g.sources
    heard: dict[tuple[int, ...], tuple[int, ...]] = {}
    reported = set()
    for arc in range(min(len(g.arcs), MOST_ARCS_REVIEWED)):
        labels, step = _to_final(g, onward, g.arcs["target"][arc]), arc
        while step != ROOT and len(labels) < _LONGEST_WALK:
            labels, step = [int(g.arcs["input"][step]), *labels], back[sources[step]]
        sentence = tuple(labels)
        for spoken in islice(product(*(sounds[label] for label in labels)), _VARIANTS if step == ROOT else 0):
            other = heard.setdefault(sum(spoken, ()), sentence)
            if other != sentence and (differ := frozenset(set(other) ^ set(sentence))) not in reported:
                one, two = (grammar.parse([grammar.words[label] for label in words]) for words in (other, sentence))
                if (one.intent, one.slots) != (two.intent, two.slots) or not (one.intent or one.slots):
                    reported.add(differ)
                    yield " ".join(one.words), " ".join(two.words)


def _to_final(g: ArcTable, onward: np.ndarray, state: int) -> list[int]:
    labels = []
    while onward[state] != ROOT:
        label, _, _, state = g.arcs[onward[state]].item()
        labels.append(label)
    return labels
