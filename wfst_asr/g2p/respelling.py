"""The G2P model read backwards: how a model of letters would write a pronunciation."""

from __future__ import annotations

import heapq
from functools import cache

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.g2p.guesser import english_g2p
from wfst_asr.kernels import kernel, wide
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.lm.model import END, RESERVED, START, Trie, step
from wfst_asr.phones import PhoneSet

_WIDTH, _SPELLINGS = 60, 4


@cache
def english_phone_set() -> PhoneSet:
    return PhoneSet(("SIL", *sorted(english_g2p().phones)), ("SIL",))


def spellings(pronunciation: Pronunciation) -> list[str]:
    """The likeliest few.

    >>> spellings(Pronunciation(("K", "Y", "UW", "B")))[:2]
    ['kube', 'cube']
    """
    ngrams = english_g2p().ngrams
    labels, parents, ends = _search(
        ngrams.trie, _phones_of_labels(), phone_numbers([pronunciation], english_phone_set())
    )
    found = []
    for node in ends:
        letters = ""
        while node:
            letters, node = ngrams.words[labels[node]][0] + letters, parents[node]
        found.append(letters)
    return list(dict.fromkeys(one for one in found if one.isalpha()))[:_SPELLINGS]


@cache
def _phones_of_labels() -> Array:
    """[labels, 2], with 0 where a letter has fewer phones."""
    index, words = english_phone_set().index, english_g2p().ngrams.words
    return np.array([[*(index[name] for name in word.split()[1:]), 0, 0][:2] for word in words], np.int32)


@kernel
def _search(trie: Trie, phones_of: Array, phones: Array) -> tuple[list[int], list[int], list[int]]:
    """Cheapest first, going on from at most `_WIDTH` paths at each phone. A node has a label and a parent."""
    labels, parents, ends, taken = [0], [0], [0][:0], np.zeros(len(phones) + 2, np.int64)
    heap = [(0.0, 0, wide(START), 0, 0)]
    while heap and len(ends) < 3 * _SPELLINGS:
        cost, at, history, label, node = heapq.heappop(heap)
        taken[at] += 1
        if at > len(phones):
            ends.append(node)
        elif taken[at] <= _WIDTH:
            if label:
                labels.append(label)
                parents.append(node)
                node = len(labels) - 1
            if at == len(phones):
                heapq.heappush(heap, (cost + step(trie, history, wide(END))[0], at + 1, history, 0, node))
            for label in range(len(RESERVED), len(phones_of)):
                count = (phones_of[label] > 0).sum()
                if at + count <= len(phones) and (phones_of[label, :count] == phones[at : at + count]).all():
                    more, after = step(trie, history, label)
                    heapq.heappush(heap, (cost + more, at + count, wide(after), label, node))
    return labels, parents, ends
