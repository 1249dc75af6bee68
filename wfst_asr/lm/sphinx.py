"""The binary trie that PocketSphinx keeps its language models in."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from wfst_asr.errors import LanguageModelError, Place
from wfst_asr.files import PathLike
from wfst_asr.kernels import Array
from wfst_asr.lm.model import NEVER, RESERVED, NGramModel, NGrams
from wfst_asr.storage import require, within

TRIE_MAGIC = b"Trie Language Model"

_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("first", "<u4")])
_TO_COST = np.float32(-math.log(1.0001))
_QUANTISED = 16


def read_sphinx_trie(path: PathLike) -> NGramModel:
    try:
        return NGramModel.from_ngrams(*_ngrams(Path(path).read_bytes()))
    except (ValueError, IndexError) as cause:
        raise LanguageModelError(f"the Sphinx model is truncated or damaged ({cause})", Place(str(path))) from cause


def _ngrams(data: bytes) -> tuple[list[str], list[NGrams]]:
    order, at = data[len(TRIE_MAGIC)], len(TRIE_MAGIC) + 1
    counts = np.frombuffer(data, "<u4", order, at).tolist()
    at += 4 * order + 4 * (order > 1)
    tables = np.frombuffer(data, "<f4", max(2 * order - 3, 0) << _QUANTISED, at).reshape(-1, 1 << _QUANTISED) * _TO_COST
    unigrams = np.frombuffer(data, _UNIGRAM, counts[0] + 1, at + tables.nbytes)
    at += tables.nbytes + unigrams.nbytes
    orders = [
        NGrams(
            np.arange(counts[0], dtype=np.int32)[:, None],
            *(unigrams[part][:-1] * _TO_COST for part in ("probability", "backoff")),
        )
    ]
    first, word_bits = unigrams["first"].astype(np.int64), counts[0].bit_length()

    # The trie runs from the predicted word back through its history. Its counts may be too high,
    # so they only size the blocks, and the pointers say what is in them.
    for level in range(1, order):
        last = level == order - 1
        widths = (
            [word_bits, _QUANTISED] if last else [word_bits, _QUANTISED, _QUANTISED, counts[level + 1].bit_length()]
        )
        size = ((counts[level] + 1) * sum(widths) + 7) // 8 + 8
        require(at + size <= len(data) and first[-1] <= counts[level], "a block is cut short")
        word, *rest = _bit_fields(data, at, int(first[-1]) + 1, widths)
        words = np.column_stack([word[:-1], np.repeat(orders[-1].words, np.diff(first), axis=0)])
        require(within(words, 0, counts[0]), "a word is out of range")
        if last:
            orders.append(NGrams(words, tables[-1][rest[0][:-1]], np.zeros(len(words), np.float32)))
        else:
            orders.append(NGrams(words, tables[2 * level - 2][rest[1][:-1]], tables[2 * level - 1][rest[0][:-1]]))
            first = rest[2]
        at += size

    label_of = {word: label for label, word in enumerate(RESERVED)}
    names = data[at + 4 :].decode().split("\0")[:-1]
    require(len(names) == counts[0], "the word list is cut short")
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
