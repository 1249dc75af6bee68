"""The grapheme-to-phoneme transducer: an n-gram model whose words are a letter with its phones."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import LexiconError
from wfst_asr.g2p.pairing import pair_letters
from wfst_asr.io.files import PathLike
from wfst_asr.io.storage import Format, require, within
from wfst_asr.kernels import kernel, wide
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lm.edit import prune
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.model import END, RESERVED, START, UNKNOWN, NGramModel, Trie, step
from wfst_asr.lm.text import Text
from wfst_asr.text.words import unaccented, word_key

if TYPE_CHECKING:
    import pynini

FORMAT = Format("G2P model", 1, LexiconError)
ENGLISH = Path(__file__).parents[1] / "models" / "en-us.g2p"

_ORDER, _MOST_NGRAMS, _LONGEST_WORD = 7, 600_000, 60
_WIDTH, _BEAM = 16, 9.0
_RUNNER_UP = 0.3


@dataclass(frozen=True, eq=False)
class G2P:
    ngrams: NGramModel
    """Each word is a letter, then its phones, all divided by spaces. They are in order of letter."""

    @classmethod
    def train(cls, lexicon: Mapping[str, Sequence[Pronunciation]]) -> G2P:
        entries = [
            (word, one.phones)
            for word in lexicon
            for one in lexicon[word]
            if len(one.phones) <= 2 * len(word) <= 2 * _LONGEST_WORD
        ]
        if not entries:
            raise LexiconError("the lexicon has no words to learn spelling from")
        letter_first, phone_first = (offsets(np.array([len(entry[side]) for entry in entries])) for side in (0, 1))
        alphabet, letters = np.unique(list("".join(word for word, _ in entries)), return_inverse=True)
        names, phones = np.unique([phone for _, spoken in entries for phone in spoken], return_inverse=True)
        paired = pair_letters(letters, letter_first, phones + 1, phone_first)
        shape = len(alphabet), len(names) + 1, len(names) + 1
        kinds, labels = np.unique(np.ravel_multi_index((letters, *paired.T), shape), return_inverse=True)
        words = [
            " ".join([alphabet[letter], *(names[phone - 1] for phone in pair if phone)])
            for letter, *pair in zip(*np.unravel_index(kinds, shape), strict=True)
        ]
        marks = np.repeat(letter_first, 2)[1:-1]
        sentences = np.insert(labels + len(RESERVED), marks, np.tile([START, END], len(entries)))
        return cls(prune(train_ngrams(Text([*RESERVED, *words], sentences), _ORDER), size=_MOST_NGRAMS))

    def guess(self, word: str, most: int = 2, least_odds: float = _RUNNER_UP) -> list[Pronunciation]:
        """The likeliest pronunciation, and close runners-up. None at all if a letter is foreign."""
        known = self._by_letter
        letters = "".join(letter if letter in known else unaccented(letter) for letter in word_key(word))
        letters = "".join(letter for letter in letters if letter in known or letter.isalnum())
        if not letters or not set(letters) <= known.keys():
            return []
        paths, costs = _search(self.ngrams.trie, np.array([known[letter] for letter in letters]))
        chances: dict[tuple[str, ...], float] = {}
        for path, cost in zip(paths.tolist(), (costs - costs.min()).tolist(), strict=True):
            if cost < 5 and (phones := tuple([phone for label in path for phone in self._phones[label]])):
                chances[phones] = chances.get(phones, 0) + math.exp(-cost)
        ranked = sorted(chances, key=chances.__getitem__, reverse=True)[:most]
        return [
            Pronunciation(phones, ratio)
            for phones in ranked
            if (ratio := chances[phones] / chances[ranked[0]]) >= least_odds
        ]

    @cached_property
    def phones(self) -> set[str]:
        return {phone for phones in self._phones for phone in phones}

    def to_fst(self) -> pynini.Fst:
        """The model as a transducer from letters to groups of phones."""
        from wfst_asr.fst.openfst import to_fst

        table = self.ngrams.acceptor()
        table = table.only(table.arcs["input"] != UNKNOWN)
        letters = ["" if word in RESERVED else word[0] for word in self.ngrams.words]
        symbols = []
        for side, names in ("input", letters), ("output", [" ".join(phones) for phones in self._phones]):
            distinct, labels = np.unique(names, return_inverse=True)
            table.arcs[side] = labels[table.arcs[side]]
            symbols.append(["<eps>", *distinct[1:].tolist()])
        return to_fst(table, *symbols)

    def save(self, path: PathLike) -> None:
        trie = self.ngrams.trie
        small = np.min_scalar_type(len(self.ngrams.words))
        arrays = {"word": trie.word.astype(small), "children": np.diff(trie.first_child).astype(small)}
        FORMAT.save(
            path,
            {"words": self.ngrams.words},
            arrays | {"cost": trie.cost.astype("<f2"), "backoff": trie.backoff.astype("<f2")},
        )

    @classmethod
    def load(cls, path: PathLike) -> G2P:
        with FORMAT.load(path) as (meta, arrays):
            words, count, children = meta["words"], len(arrays["word"]), arrays["children"]
            require(
                all(array.shape == (count,) for array in arrays.values()) and within(arrays["word"], 0, len(words)),
                "bad n-grams",
            )
            require(
                within(children, 0, count) and children[0] == len(words) - 1 and children.sum() == count - 1, "bad tree"
            )
            require((np.cumsum(children)[:-1] > np.arange(count - 1)).all(), "bad tree")
            return cls(NGramModel.from_tree(words, **arrays))

    @cached_property
    def _phones(self) -> list[tuple[str, ...]]:
        return [tuple(word[1:].split()) if word not in RESERVED else () for word in self.ngrams.words]

    @cached_property
    def _by_letter(self) -> dict[str, tuple[int, int]]:
        """The range of labels of each letter."""
        ranges: dict[str, tuple[int, int]] = {}
        for label, word in enumerate(self.ngrams.words[len(RESERVED) :], len(RESERVED)):
            ranges[word[0]] = ranges.get(word[0], (label,))[0], label + 1
        return ranges


@cache
def english_g2p() -> G2P:
    return G2P.load(ENGLISH)


@kernel
def _search(trie: Trie, choices: Array) -> tuple[Array, Array]:
    """A beam search with one label from each range of `choices`. Returns the best paths and their costs."""
    history, cost = np.full((2, _WIDTH), START), np.zeros((2, _WIDTH))
    label_of, parent_of = np.zeros((len(choices), _WIDTH), np.int64), np.zeros((len(choices), _WIDTH), np.int64)
    count = 1
    for letter in range(len(choices)):
        old, new, found = letter & 1, 1 - (letter & 1), 0
        for parent in range(count):
            for label in range(choices[letter, 0], choices[letter, 1]):
                limit = min(cost[new, 0] + _BEAM, cost[new, -1] if found == _WIDTH else np.inf) if found else np.inf
                if cost[old, parent] >= limit:
                    break
                total, node = step(trie, history[old, parent], label)
                total += cost[old, parent]
                if total < limit:
                    place, found = min(found, _WIDTH - 1), min(found + 1, _WIDTH)
                    while place and cost[new, place - 1] > total:
                        cost[new, place], history[new, place] = cost[new, place - 1], history[new, place - 1]
                        label_of[letter, place], parent_of[letter, place] = (
                            label_of[letter, place - 1],
                            parent_of[letter, place - 1],
                        )
                        place -= 1
                    cost[new, place], history[new, place], label_of[letter, place], parent_of[letter, place] = (
                        total,
                        node,
                        label,
                        parent,
                    )
        count = found
    last, paths = len(choices) & 1, np.empty((count, len(choices)), np.int64)
    for path in range(count):
        cost[last, path] += step(trie, history[last, path], wide(END))[0]
        place = path
        for letter in range(len(choices) - 1, -1, -1):
            paths[path, letter], place = label_of[letter, place], parent_of[letter, place]
    return paths, cost[last, :count]
