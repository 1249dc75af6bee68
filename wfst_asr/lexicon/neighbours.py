"""The words of a lexicon that sound nearly like a given one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import kernel

_SPACE, _NEWLINE, _BRACKET = b" \n("


class Neighbours:
    def __init__(self, text: bytes, phone_names: Sequence[str]) -> None:
        """`text` has a line for each pronunciation: the word, perhaps with `(2)`, and its phones, parted by spaces."""
        self._text = text
        trie, phone_of = _trie_of(phone_names if text else ())
        self._starts, self._ends, self._first, nodes = _parse(np.frombuffer(text, np.uint8), trie)
        self._phones = phone_of.take(nodes)
        bits = np.append((np.uint64(1) << (phone_of % 64).astype(np.uint64)).take(nodes), np.uint64(0))
        self._signatures = np.bitwise_or.reduceat(bits, self._first)[:-1]

    def near(self, phones: Sequence[int], most: int) -> tuple[list[str], Array, Array]:
        """The words from 1 to `most` phones away, with the entry and the distance of each."""
        signature = np.uint64(sum({1 << phone % 64 for phone in phones}))
        entries = np.flatnonzero(np.bitwise_count(self._signatures ^ signature) <= 2 * most)
        distances = _distances(np.array(phones, np.int16), self._phones, self._first, entries, most)
        entries, distances = (column[(distances > 0) & (distances <= most)] for column in (entries, distances))
        spans = zip(self._starts[entries].tolist(), self._ends[entries].tolist(), strict=True)
        return [self._text[start:end].decode() for start, end in spans], entries, distances


def _trie_of(names: Sequence[str]) -> tuple[Array, Array]:
    """The next node for each node and byte, and the phone of each node. A stress mark leads to no other node."""
    prefixes = sorted({b"", *(name.encode()[: size + 1] for name in names for size in range(len(name.encode())))})
    node_of, phone_of = {prefix: node for node, prefix in enumerate(prefixes)}, np.zeros(len(prefixes), np.int16)
    trie = np.arange(len(prefixes), dtype=np.int32).repeat(256).reshape(-1, 256)
    for prefix in prefixes[1:]:
        trie[node_of[prefix[:-1]], prefix[-1]] = node_of[prefix]
    phone_of[[node_of[name.encode()] for name in names]] = range(len(names))
    return trie, phone_of


@kernel
def _parse(text: Array, trie: Array) -> tuple[Array, Array, Array, Array]:
    """Where each line's word starts and ends, where its phones start, and the node of each phone's name."""
    lines = spaces = 0
    for at in range(len(text)):
        lines, spaces = lines + (text[at] == _NEWLINE), spaces + (text[at] == _SPACE)
    starts, ends, first = np.zeros(lines + 1, np.int32), np.zeros(lines + 1, np.int32), np.zeros(lines + 1, np.int32)
    nodes = np.zeros(spaces + 1, np.int32)
    line = count = 0
    for at in range(len(text)):
        if text[at] == _NEWLINE:
            line += 1
            starts[line], first[line] = at + 1, count
        elif text[at] == _SPACE:
            count += 1
        elif count > first[line]:
            nodes[count - 1] = trie[nodes[count - 1], text[at]]
        if not ends[line] and at > starts[line] and (text[at] == _SPACE or text[at] == _BRACKET):
            ends[line] = at
    return starts[:lines], ends[:lines], first, nodes[:count]


@kernel
def _distances(target: Array, phones: Array, first: Array, entries: Array, most: int) -> Array:
    """Levenshtein's, or something above `most`."""
    distances, row = np.full(len(entries), most + 1), np.empty(len(target) + 1, np.int64)
    for index in range(len(entries)):
        low, high = first[entries[index]], first[entries[index] + 1]
        if abs(high - low - len(target)) > most:
            continue
        for column in range(len(row)):
            row[column] = column
        for at in range(low, high):
            diagonal, row[0] = row[0], row[0] + 1
            for column in range(1, len(row)):
                changed = diagonal + (phones[at] != target[column - 1])
                diagonal, row[column] = row[column], min(changed, row[column] + 1, row[column - 1] + 1)
        distances[index] = row[-1]
    return distances
