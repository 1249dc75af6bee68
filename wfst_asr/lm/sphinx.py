"""The binary trie that PocketSphinx keeps its language models in."""

from __future__ import annotations

import math
import mmap
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import LanguageModelError, Place
from wfst_asr.io.files import PathLike, note_input
from wfst_asr.io.storage import require, within
from wfst_asr.lm.model import NEVER, RESERVED, NGramModel, NGrams

TRIE_MAGIC = b"Trie Language Model"

_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("first", "<u4")])
_TO_COST = np.float32(-math.log(1.0001))
_QUANTISED = 16
_UNKNOWN_COST = 17.0


def read_sphinx_trie(path: PathLike) -> NGramModel:
    note_input(path)
    try:
        return NGramModel.from_ngrams(*_ngrams(Path(path).read_bytes()))
    except (ValueError, IndexError) as cause:
        raise LanguageModelError(f"the Sphinx model is truncated or damaged ({cause})", Place(str(path))) from cause


class _Block(NamedTuple):
    """The bit-packed records of one order. Each starts with its word."""

    at: int
    widths: list[int]


class _Layout(NamedTuple):
    tables: Array
    """What each quantised value stands for: the probabilities and back-offs of each order above the first."""
    unigrams: Array
    blocks: list[_Block]
    words: list[str]


def _layout_of(data: bytes | mmap.mmap) -> _Layout:
    """The header's counts may be too high, so they only size the blocks, and the pointers say what is in them."""
    order, at = data[len(TRIE_MAGIC)], len(TRIE_MAGIC) + 1
    counts = np.frombuffer(data, "<u4", order, at).tolist()
    at += 4 * order + 4 * (order > 1)
    tables = np.frombuffer(data, "<f4", max(2 * order - 3, 0) << _QUANTISED, at).reshape(-1, 1 << _QUANTISED) * _TO_COST
    unigrams = np.frombuffer(data, _UNIGRAM, counts[0] + 1, at + tables.nbytes)
    at, blocks = at + tables.nbytes + unigrams.nbytes, []
    for level in range(1, order):
        inner = [_QUANTISED, counts[level + 1].bit_length()] if level < order - 1 else []
        blocks.append(_Block(at, [counts[0].bit_length(), _QUANTISED, *inner]))
        at += ((counts[level] + 1) * sum(blocks[-1].widths) + 7) // 8 + 8
    words = data[at + 4 :].decode().split("\0")[:-1]
    require(len(words) == counts[0], "the word list is cut short")
    return _Layout(tables, unigrams, blocks, words)


def _ngrams(data: bytes) -> tuple[list[str], list[NGrams]]:
    tables, unigrams, blocks, names = _layout_of(data)
    orders = [
        NGrams(
            np.arange(len(names), dtype=np.int32)[:, None],
            *(unigrams[part][:-1] * _TO_COST for part in ("probability", "backoff")),
        )
    ]
    first = unigrams["first"].astype(np.int64)

    # The trie runs from the predicted word back through its history.
    for level, (at, widths) in enumerate(blocks, 1):
        require(at + first[-1] * sum(widths) // 8 < len(data), "a block is cut short")
        word, *rest = _bit_fields(data, at, int(first[-1]) + 1, widths)
        words = np.column_stack([word[:-1], np.repeat(orders[-1].words, np.diff(first), axis=0)])
        require(within(words, 0, len(names)), "a word is out of range")
        if level == len(blocks):
            orders.append(NGrams(words, tables[-1][rest[0][:-1]], np.zeros(len(words), np.float32)))
        else:
            orders.append(NGrams(words, tables[2 * level - 2][rest[1][:-1]], tables[2 * level - 1][rest[0][:-1]]))
            first = rest[2]

    label_of = {word: label for label, word in enumerate(RESERVED)}
    labels = np.array(
        [label_of.setdefault(word.lower() if word.lower() in RESERVED else word, len(label_of)) for word in names],
        np.int32,
    )
    return list(label_of), [
        NGrams(labels[words], np.minimum(cost, NEVER), np.minimum(backoff, NEVER)) for words, cost, backoff in orders
    ]


def _bit_fields(data: bytes, at: int, count: int, widths: list[int]) -> list[Array]:
    """The fields of `count` records packed with no padding, lowest bit first."""
    windows = np.ndarray((len(data) - at - 7,), "<i8", data, at, (1,))
    bit, columns = np.arange(count) * sum(widths), []
    for width in widths:
        columns.append((windows[bit >> 3] >> (bit & 7) & (1 << width) - 1).astype(np.int32))
        bit += width
    return columns


class SphinxTrigram:
    """Looks n-grams up as the file packs them, which takes a fiftieth of the time that unpacking them would."""

    def __init__(self, path: PathLike) -> None:
        with open(path, "rb") as file:  # mapped, as installed libraries are: a command reads little of it
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._layout = _layout_of(self._data)
        self._label_of = dict(zip(self._layout.words, range(len(self._layout.words)), strict=True))
        self._unigram_costs = np.append(self._layout.unigrams["probability"][:-1] * _TO_COST, _UNKNOWN_COST)
        self.cost = lru_cache(20_000)(self._cost)
        """-ln P of the last of a tuple of words after the others. A word that the model lacks counts as very rare."""

    def commonest_words(self) -> list[str]:
        return [self._layout.words[label] for label in np.argsort(self._unigram_costs[:-1], kind="stable").tolist()]

    def unigram_costs(self, words: Sequence[str]) -> Array:
        return self._unigram_costs[[self._label_of.get(word, -1) for word in words]].clip(max=_UNKNOWN_COST)

    def _cost(self, words: tuple[str, ...]) -> float:
        (tables, unigrams, _, _), (word, *history) = (
            self._layout,
            (self._label_of.get(one, -1) for one in words[:-4:-1]),
        )
        history = history[: history.index(-1)] if -1 in history else history
        if word < 0:
            return _UNKNOWN_COST
        cost, order = float(self._unigram_costs[word]), 1
        if history and (bigram := self._find(0, history[0], *unigrams["first"][word : word + 2].tolist())) is not None:
            cost, order = float(tables[0][self._fields(0, bigram)[2]]), 2
            children = (self._fields(0, record)[3] for record in (bigram, bigram + 1))
            if len(history) > 1 and (trigram := self._find(1, history[1], *children)) is not None:
                return float(tables[2][self._fields(1, trigram)[1]])
        if history and order == 1:
            cost += float(unigrams["backoff"][history[0]] * _TO_COST)
        if len(history) > 1:
            context = self._find(0, history[1], *unigrams["first"][history[0] : history[0] + 2].tolist())
            cost += 0 if context is None else float(tables[1][self._fields(0, context)[1]])
        return cost

    def _find(self, level: int, word: int, low: int, high: int) -> int | None:
        at = bisect_left(range(high), word, low, key=lambda record: self._bits(level, record) & self._word_mask)
        return at if at < high and self._bits(level, at) & self._word_mask == word else None

    @cached_property
    def _word_mask(self) -> int:
        return (1 << self._layout.blocks[0].widths[0]) - 1

    def _bits(self, level: int, record: int) -> int:
        at, widths = self._layout.blocks[level]
        bit = record * sum(widths)
        return int.from_bytes(self._data[at + (bit >> 3) : at + (bit >> 3) + 16], "little") >> (bit & 7)

    def _fields(self, level: int, record: int) -> list[int]:
        bits, widths = self._bits(level, record), self._layout.blocks[level].widths
        return [
            bits >> shift & (1 << width) - 1 for shift, width in zip(accumulate([0, *widths]), widths, strict=False)
        ]
