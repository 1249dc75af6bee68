"""A lexicon's phrases, as extra paths of a grammar.

    ──St──▶ ──John──▶        each word as it is said anywhere
    ──St␟1──▶ ──John␟2──▶    the same words, each with its share of the phones of the phrase "St John"

Each share has a label of its own, so it is heard in that phrase and nowhere else.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise, product

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.spelling import PHRASE_MARK
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.words import is_in_capitals, plain_words, word_key

Phrases = Mapping[tuple[str, ...], Sequence[Pronunciation]]
_MOST_SPELLINGS = 64


def phrase_key(word: str) -> str:
    """The form in which a word is looked for in phrases: with no case, and no punctuation around it."""
    return word_key(_bare(word))


def stands_for(in_phrase: str, word: str) -> bool:
    """Of two words with one key. An acronym stands only for itself: "ARM" is not "arm"."""
    return not is_in_capitals(in_phrase) or _bare(in_phrase) == _bare(word)


def _bare(word: str) -> str:
    return " ".join(plain_words(word)) or word


def _spellings(
    words: Sequence[str], symbols: Sequence[str], labels_by_key: Mapping[str, Sequence[int]]
) -> Iterator[Sequence[Sequence[int]]]:
    """The labels of each word of a phrase, for each way in which the grammar punctuates it."""

    def spellings_of(word: str) -> list[list[int]]:
        groups: dict[str, list[int]] = {}
        for label in labels_by_key.get(key := phrase_key(word), ()):
            if stands_for(word, symbols[label]):
                groups.setdefault(word_key(symbols[label]), []).append(label)
        # A grammar has the plain word beside "lamp!", but only letters beside "ARM!".
        return [groups[key]] if key in groups and not is_in_capitals(word) else list(groups.values())

    return islice(product(*map(spellings_of, words)), _MOST_SPELLINGS)


def with_phrases(grammar: Grammar, phrases: Phrases) -> tuple[Grammar, dict[int, Pronunciation]]:
    """The grammar with a path for each way to say each phrase that it has, and how each new label is said."""
    labels_by_key: dict[str, list[int]] = {}
    for label, word in enumerate(grammar.words if phrases else ()):
        labels_by_key.setdefault(phrase_key(word), []).append(label)
    found = ((words, labels) for words in phrases for labels in _spellings(words, grammar.words, labels_by_key))

    table, symbols, shares = grammar.table, list(grammar.words), dict[int, Pronunciation]()
    arcs, states = list[tuple[int, int, int, float]](), table.state_count
    for words, labels in found:
        paths = list(_paths(table, labels))
        for way in phrases[words] if paths else ():
            first = len(symbols)
            for own, share in zip(labels, _shares(way, words), strict=True):
                shares[len(symbols)] = share
                symbols.append(f"{grammar.words[own[0]]}{PHRASE_MARK}{len(shares)}")
            for source, target, cost in paths:
                chain = [source, *range(states, states + len(words) - 1), target]
                states += len(words) - 1
                arcs += [(*two, first + at, 0.0 if at else cost) for at, two in enumerate(pairwise(chain))]
    if not arcs:
        return grammar, {}
    sources, targets, inputs, costs = zip(*arcs, strict=True)
    wider = ArcTable.build(
        start=table.start,
        final=np.r_[table.final, np.full(states - table.state_count, np.inf)],
        source=np.r_[table.sources, sources],
        target=np.r_[table.arcs["target"], targets],
        input=np.r_[table.arcs["input"], inputs],
        output=np.r_[table.arcs["output"], np.zeros(len(arcs))],
        cost=np.r_[table.arcs["cost"], costs],
    )
    return replace(grammar, table=wider.sorted_by(wider.arcs["input"]), words=symbols), shares


def _paths(table: ArcTable, labels: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, float]]:
    """The first state, the last state and the cost of each path that reads one of each of `labels`, in turn."""
    firsts = np.flatnonzero(np.isin(table.arcs["input"], labels[0]))
    sources = table.first.searchsorted(firsts, "right") - 1
    for source, (_, _, cost, target) in zip(sources.tolist(), table.arcs[firsts].tolist(), strict=True):
        reached = {target: cost}
        for wanted in labels[1:]:
            reached = _after(table, reached, wanted)
        yield from ((source, state, total) for state, total in reached.items())


def _after(table: ArcTable, costs: Mapping[int, float], wanted: Sequence[int]) -> dict[int, float]:
    """The cost of each state that one of the `wanted` labels leads to, after any arcs with no word."""
    reached, pending, seen = dict[int, float](), list(costs.items()), set(costs)
    for state, so_far in pending:  # it grows
        arcs = table.leaving(state)
        for label, _, cost, target in arcs[np.isin(arcs["input"], [0, *wanted])].tolist():
            if label:
                reached[target] = min(reached.get(target, np.inf), so_far + cost)
            elif target not in seen:
                seen.add(target)
                pending.append((target, so_far + cost))
    return reached


def _shares(way: Pronunciation, words: Sequence[str]) -> Iterator[Pronunciation]:
    """Each word gets one phone, and a share of the rest by its length. The first bears the probability."""
    lengths, spare = np.cumsum([0, *map(len, words)]), len(way.phones) - len(words)
    cuts = np.arange(len(lengths)) + lengths * spare // lengths[-1]
    for start, end in pairwise(cuts.tolist()):
        yield way._replace(phones=way.phones[start:end], probability=1.0 if start else way.probability)
