"""A back-off n-gram model as a trie in flat arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.fst.table import ArcTable
from wfst_asr.io.storage import require, within
from wfst_asr.kernels import inner, lean_kernel, wide
from wfst_asr.text.words import word_key

START, END, UNKNOWN = 1, 2, 3
RESERVED = ("<eps>", "<s>", "</s>", "<unk>")
"""Every vocabulary begins with these."""

NEVER = 99 * math.log(10)
"""The cost of a probability of zero, which ARPA files write as -99."""


class Trie(NamedTuple):
    """Node 0 is the empty history, node `w` the unigram of word `w`, and longer n-grams follow by order."""

    word: Array
    cost: Array
    backoff: Array
    first_child: Array
    """The n-grams that extend node `n` are `first_child[n]` up to `first_child[n + 1]`, in order of word."""
    suffix: Array
    """The longest n-gram that this one ends with: where it backs off to."""


class NGrams(NamedTuple):
    """The n-grams of one order, in any sequence."""

    words: Array
    """int32 [n-grams, order]."""
    cost: Array
    backoff: Array


@dataclass(frozen=True, eq=False)
class NGramModel:
    words: Sequence[str]
    trie: Trie

    @classmethod
    def from_tree(cls, words: Sequence[str], word: Array, children: Array, cost: Array, backoff: Array) -> NGramModel:
        """From nodes in trie order, each with its number of children. A NaN cost is filled in by backing off."""
        first_child = (offsets(children) + 1).astype(np.int32)
        trie = Trie(
            word.astype(np.int32),
            cost.astype(np.float32),
            backoff.astype(np.float32),
            first_child,
            np.zeros(len(word), np.int32),
        )
        _link(trie)
        return cls(words, trie)

    @classmethod
    def from_ngrams(cls, words: Sequence[str], orders: Sequence[NGrams]) -> NGramModel:
        """Histories that are missing are added, and words with no unigram can never occur."""
        size = len(words)
        nodes = [grams.words[:, 0].astype(np.int64) for grams in orders]
        keys, count = [np.arange(size)], size
        for level in range(1, len(orders)):
            longer = [
                node * size + grams.words[:, level] for node, grams in zip(nodes[level:], orders[level:], strict=True)
            ]
            distinct, inverse = np.unique(np.concatenate(longer), return_inverse=True)
            nodes[level:] = np.split(inverse + count, np.cumsum([len(part) for part in longer[:-1]]))
            keys.append(distinct)
            count += len(distinct)
        cost, backoff = np.full(count, np.nan, np.float32), np.zeros(count, np.float32)
        cost[:size] = NEVER
        for level, (node, grams) in enumerate(zip(nodes, orders, strict=True), 1):
            cost[node], backoff[node] = grams.cost, grams.backoff * (level < len(orders))
        parent, word = np.divmod(np.concatenate(keys), size)
        return cls.from_tree(words, word, np.bincount(parent[1:], minlength=count), cost, backoff)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each order."""
        levels = [slice(1, len(self.words))]
        while levels[-1].stop < len(self.trie.word):
            levels.append(slice(levels[-1].stop, int(self.trie.first_child[levels[-1].stop])))
        return levels

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def size(self) -> int:
        """The number of n-grams."""
        return len(self.trie.word) - 1

    def parents(self) -> Array:
        """The history of each node."""
        return np.r_[
            np.int32(0), np.repeat(np.arange(len(self.trie.word), dtype=np.int32), np.diff(self.trie.first_child))
        ]

    def ngrams(self) -> list[NGrams]:
        trie, parents = self.trie, self.parents()
        orders = [NGrams(trie.word[self.levels[0], None], trie.cost[self.levels[0]], trie.backoff[self.levels[0]])]
        for shorter, level in zip(self.levels, self.levels[1:], strict=False):
            words = np.column_stack([orders[-1].words[parents[level] - shorter.start], trie.word[level]])
            orders.append(NGrams(words, trie.cost[level], trie.backoff[level]))
        return orders

    def labels(self, words: Iterable[str], missing: int = UNKNOWN) -> Array:
        """The label of each word: as it is spelled if the model has that, else whatever its case."""
        label_of = self._label_of
        return np.array([label_of.get(word) or label_of.get(word_key(word), missing) for word in words], np.int32)

    def labels_for(self, vocabulary: Sequence[str]) -> Array:
        """`labels` of another vocabulary, remembered for as long as the same one is asked for."""
        remembered = self._remembered[0]
        if remembered[0] is not vocabulary:
            size = len(self.words)
            extends = vocabulary[:size] == self.words
            labels = (
                np.r_[np.arange(size), np.full(len(vocabulary) - size, UNKNOWN)] if extends else self.labels(vocabulary)
            )
            remembered = self._remembered[0] = vocabulary, labels.astype(np.int32)
        return remembered[1]

    def costs(self, labels: Array, history: Array | None = None) -> Array:
        """-ln P of each label given those before it, along the last axis. A row starts from its `history` node."""
        rows = np.ascontiguousarray(np.atleast_2d(labels), np.int32)
        states = np.zeros(len(rows), np.int32) if history is None else np.ascontiguousarray(history, np.int32)
        if not (
            within(rows, 0, len(self.words)) and within(states, 0, len(self.trie.word)) and len(states) == len(rows)
        ):
            raise ValueError("a label or a history is outside the model")
        costs = np.empty(rows.shape, np.float32)
        _walk(self.trie, states, rows, costs)
        return costs.reshape(np.shape(labels))

    def sentence_cost(self, words: Sequence[str]) -> float:
        """-ln P of a sentence, its end included."""
        return float(self.costs(np.r_[START, self.labels(words), END])[1:].sum(dtype=np.float64))

    def acceptor(self) -> ArcTable:
        """G: a state for each history that some n-gram extends, and an epsilon arc to back off by."""
        trie, parents = self.trie, self.parents()
        is_state = np.diff(trie.first_child) > 0
        is_state[START] = True
        state = np.cumsum(is_state, dtype=np.int32) - 1
        reached, toll = np.arange(len(parents), dtype=np.int32), np.zeros(len(parents), np.float32)
        for _ in self.levels:  # a history that nothing extends backs off at once
            idle = np.flatnonzero(~is_state[reached])
            toll[idle] += trie.backoff[reached[idle]]
            reached[idle] = trie.suffix[reached[idle]]
        ends = np.flatnonzero((trie.word == END) & (trie.cost < NEVER - 1))
        final = np.full(state[-1] + 1, np.inf, np.float32)
        final[state[parents[ends]]] = trie.cost[ends]
        spoken, backing = np.flatnonzero(trie.word >= UNKNOWN), np.flatnonzero(is_state)[1:]
        table = ArcTable.build(
            start=int(state[START]),
            final=final,
            source=state[np.r_[backing, parents[spoken]]],
            target=state[reached[np.r_[trie.suffix[backing], spoken]]],
            input=np.r_[np.zeros_like(backing), trie.word[spoken]],
            cost=np.r_[trie.backoff[backing] + toll[trie.suffix[backing]], trie.cost[spoken] + toll[spoken]],
        )
        return table.only(table.arcs["cost"] < NEVER - 1)

    def to_arrays(self) -> dict[str, Array]:
        return self.trie._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], words: Sequence[str]) -> NGramModel:
        trie = Trie(**arrays)
        count, words = len(trie.word), words[: trie.first_child[1]]
        require([array.shape for array in trie] == [(count,)] * 3 + [(count + 1,), (count,)], "bad n-gram arrays")
        require(within(trie.word, 0, len(words)) and within(trie.first_child, 1, count + 1), "bad n-grams")
        number = np.arange(1, count, dtype=np.int32)
        require(trie.first_child[1] == len(words) and (trie.first_child[1:-1] > number).all(), "bad n-gram order")
        require(within(trie.suffix, 0, count) and (trie.suffix[1:] < number).all(), "bad back-off")
        return cls(words, trie)

    @cached_property
    def _remembered(self) -> list[tuple[Sequence[str] | None, Array]]:
        return [(None, np.zeros(0))]

    @cached_property
    def _label_of(self) -> dict[str, int]:
        exact = {word: label for label, word in enumerate(self.words)}
        return {word_key(word): label for word, label in reversed(exact.items())} | exact


@inner
def step(trie: Trie, node: int, word: int) -> tuple[float, int]:
    """The cost of `word` after the history `node`, and the history that results."""
    cost = 0.0
    while node:
        low, high = trie.first_child[node], trie.first_child[node + 1]
        end = high
        while low < high:
            middle = (low + high) >> 1
            if trie.word[middle] < word:
                low = middle + 1
            else:
                high = middle
        if low < end and trie.word[low] == word:
            return cost + trie.cost[low], low
        cost, node = cost + trie.backoff[node], trie.suffix[node]
    return cost + trie.cost[word], word


@inner
def step_and_forget(trie: Trie, node: int, word: int) -> tuple[float, int]:
    """Like `step`, but backs off at once from a history that nothing extends, so that more paths merge."""
    cost, node = step(trie, node, word)
    while node and word != END and trie.first_child[node] == trie.first_child[node + 1]:
        cost, node = cost + trie.backoff[node], trie.suffix[node]
    return cost, node


@lean_kernel
def _link(trie: Trie) -> None:
    for parent in range(1, len(trie.word)):
        for node in range(trie.first_child[parent], trie.first_child[parent + 1]):
            cost, trie.suffix[node] = step(trie, wide(trie.suffix[parent]), wide(trie.word[node]))
            if np.isnan(trie.cost[node]):
                trie.cost[node] = trie.backoff[parent] + cost


@lean_kernel
def _walk(trie: Trie, states: Array, rows: Array, costs: Array) -> None:
    for row in range(len(rows)):
        node = wide(states[row])
        for column in range(rows.shape[1]):
            word = wide(rows[row, column])
            costs[row, column], node = step(trie, node, word)
            if word == START:
                node = START
