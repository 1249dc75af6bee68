"""Pronunciations read off the arcs of a network, for a graph of format 1 or 2, which did not store them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from wfst_asr.arrays import Array, ranges
from wfst_asr.graph.network import BOUNDARY, Network
from wfst_asr.kernels import lean_kernel, wide
from wfst_asr.lexicon.pieces import Pieces

_MOST_ARCS, _MOST_PHONES = 300, 64


class TracedPronunciations:
    def __init__(self, network: Network, phone_begun: Array, pieces: Pieces | None) -> None:
        """`phone_begun` has, for each unit, the phone that it is the first state of, or -1."""
        self._network, self._phone_begun = network, phone_begun[network.units].astype(np.int32)
        self._spelled = pieces.letters_of if pieces else tuple

    def __getitem__(self, word: int) -> list[tuple[int, ...]]:
        arcs, words, source, entered_by = self._index
        arcs = arcs[words.searchsorted(word) : words.searchsorted(word, "right")]
        arcs = np.ascontiguousarray(arcs[np.linspace(0, len(arcs) - 1, min(len(arcs), _MOST_ARCS)).astype(int)])
        phones = np.full((len(arcs), 2 * _MOST_PHONES), -1, np.int32)
        _walk(self._network.nodes, self._network.links, source, entered_by, self._phone_begun, arcs, phones)
        rows = (np.frombuffer(row, np.int32) for row in dict.fromkeys(map(bytes, phones)))
        return list(dict.fromkeys(self._spelled(row[row >= 0].tolist()) for row in rows))

    @cached_property
    def _index(self) -> tuple[Array, Array, Array, Array]:
        """The labelled arcs in order of word, with their words; each arc's source; and one arc into each node."""
        links, headers = self._network.links, self._network.headers().astype(np.int32)
        counts = self._network.nodes["arcs"][headers].astype(np.int64)
        arcs, entered_by = ranges(headers + 1, counts).astype(np.int32), np.zeros(len(links), np.int32)
        entered_by[links["target"][arcs]] = arcs
        arcs = arcs[links["label"][arcs] > BOUNDARY]
        arcs = arcs[np.argsort(links["label"][arcs] >> 1, kind="stable")]
        return arcs, links["label"][arcs] >> 1, np.repeat(headers, counts + 1), entered_by


@lean_kernel
def _walk(
    nodes: Array, links: Array, source: Array, entered_by: Array, phone_begun: Array, arcs: Array, phones: Array
) -> None:
    """From each arc back to the boundary before it, and on to the next. Any way will do: all spell the same."""
    middle = phones.shape[1] // 2
    for row in range(len(arcs)):
        arc, at = wide(arcs[row]), middle
        for _ in range(8 * middle):
            if links[arc]["column"] >= 0 and phone_begun[links[arc]["column"]] >= 0 and at:
                at -= 1
                phones[row, at] = phone_begun[links[arc]["column"]]
            if links[arc]["label"] & BOUNDARY or not entered_by[source[arc]]:
                break
            arc = wide(entered_by[source[arc]])
        node, at = wide(links[arcs[row]]["target"]), middle
        for _ in range(8 * middle):
            if not nodes[node]["arcs"] or links[node + 1]["label"] & BOUNDARY:
                break
            link = links[node + 1]
            if link["column"] >= 0 and phone_begun[link["column"]] >= 0 and at < 2 * middle:
                phones[row, at] = phone_begun[link["column"]]
                at += 1
            node = wide(link["target"])
