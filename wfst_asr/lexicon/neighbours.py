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
        _, _, _, codes = _parse(np.frombuffer(f"- {' '.join(phone_names)}\n".encode(), np.uint8))
        self._starts, self._ends, self._first, found = _parse(np.frombuffer(text, np.uint8))
        order = codes.argsort()
        self._phones = order[codes[order].searchsorted(found).clip(max=len(codes) - 1)].astype(np.int16)
        bits = np.append(np.uint64(1) << (self._phones % 64).astype(np.uint64), np.uint64(0))
        self._signatures = np.bitwise_or.reduceat(bits, self._first)[:-1]

    def near(self, phones: Sequence[int], most: int) -> tuple[list[str], Array, Array]:
        """The words from 1 to `most` phones away, with the entry and the distance of each."""
        signature = np.uint64(sum({1 << phone % 64 for phone in phones}))
        entries = np.flatnonzero(np.bitwise_count(self._signatures ^ signature) <= 2 * most)
        distances = _distances(np.array(phones, np.int16), self._phones, self._first, entries, most)
        entries, distances = (column[(distances > 0) & (distances <= most)] for column in (entries, distances))
        spans = zip(self._starts[entries].tolist(), self._ends[entries].tolist(), strict=True)
        return [self._text[start:end].decode() for start, end in spans], entries, distances

    def phones(self, entry: int) -> tuple[int, ...]:
        return tuple(self._phones[self._first[entry] : self._first[entry + 1]].tolist())


@kernel
def _parse(text: Array) -> tuple[Array, Array, Array, Array]:
    """Where each line's word starts and ends, where its phones start, and a hash of each phone's name."""
    lines = spaces = 0
    for at in range(len(text)):
        lines, spaces = lines + (text[at] == _NEWLINE), spaces + (text[at] == _SPACE)
    starts, ends, first = np.zeros(lines + 1, np.int32), np.zeros(lines + 1, np.int32), np.zeros(lines + 1, np.int32)
    codes = np.zeros(spaces + 1, np.int64)
    line = count = 0
    for at in range(len(text)):
        if text[at] == _NEWLINE:
            line += 1
            starts[line], first[line] = at + 1, count
        elif text[at] == _SPACE:
            count += 1
        elif count > first[line]:
            codes[count - 1] = codes[count - 1] * 257 + text[at]
        if not ends[line] and at > starts[line] and (text[at] == _SPACE or text[at] == _BRACKET):
            ends[line] = at
    return starts[:lines], ends[:lines], first, codes[:count]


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
