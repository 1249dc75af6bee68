"""Example sentences of a grammar."""

from __future__ import annotations

import random

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import ROOT, UNREACHED, arcs_to_final
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.sisr import OUT_OF_RANGE
from wfst_asr.grammar.tags import Op

_LONGEST_WALK = 40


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


def _to_final(g: ArcTable, to_final: np.ndarray, state: int) -> list[int]:
    labels = []
    while to_final[state] != ROOT:
        label, _, _, state = g.arcs[to_final[state]].item()
        labels.append(label)
    return labels
