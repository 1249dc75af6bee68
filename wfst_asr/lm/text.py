"""Sentences as one array of labels, and how well a model predicts them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import LanguageModelError
from wfst_asr.lm.model import END, NEVER, RESERVED, START, UNKNOWN, NGramModel
from wfst_asr.text.words import plain_words, spaced, word_key


@dataclass(frozen=True, eq=False)
class Text:
    words: list[str]
    labels: Array
    """Each sentence runs from START to END."""

    @classmethod
    def from_sentences(cls, sentences: Iterable[str]) -> Text:
        """Punctuation around words is dropped, and each word takes its commonest spelling."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        boundary, blocks, lines = numbers["</s>"], [], iter(sentences)
        while block := list(islice(lines, 20_000)):
            tokens = spaced("\n</s> ".join(block) + "\n</s>").split()
            blocks.append(np.fromiter(map(numbers.__getitem__, tokens), np.int32, len(tokens)))
        raw = np.concatenate([[boundary], *blocks])
        spellings = ["".join(plain_words(token)) for token in numbers]
        frequency: dict[str, int] = defaultdict(int)
        for spelling, seen in zip(spellings, np.bincount(raw).tolist(), strict=True):
            frequency[spelling] += seen
        words, label_of = list(RESERVED), {"": 0, "<eps>": 0, "<s>": END, "</s>": END, "<unk>": UNKNOWN}
        for spelling in sorted(frequency, key=lambda spelling: (-frequency[spelling], not spelling.islower())):
            if label_of.setdefault(word_key(spelling), len(words)) == len(words):
                words.append(spelling)
        labels = np.array([label_of[word_key(spelling)] for spelling in spellings], np.int32)[raw]
        labels = labels[labels > 0]
        labels = labels[(labels != END) | (np.r_[0, labels[:-1]] != END)]  # no empty sentences
        if len(labels) < 2:
            raise LanguageModelError("the text holds no words")
        return cls(words, np.insert(labels, np.flatnonzero(labels == END) + 1, START)[1:-1])


class Perplexity(NamedTuple):
    perplexity: float
    """Over the known words and the sentence ends. Infinite if the model rules one of them out."""
    words: int
    sentences: int
    unknown: int


def perplexity(model: NGramModel, text: Text) -> Perplexity:
    labels = model.labels(text.words)[text.labels]
    costs = model.costs(labels)[(labels != START) & (labels != UNKNOWN)]
    value = math.inf if costs.max() > NEVER - 1 else math.exp(costs.mean(dtype=np.float64))
    return Perplexity(value, int((labels > END).sum()), int((labels == END).sum()), int((labels == UNKNOWN).sum()))
