"""What a graph's output labels say: words and, for a model of letters, the letters of words outside the vocabulary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array

PHRASE_MARK = "\N{SYMBOL FOR UNIT SEPARATOR}"
"""A symbol with this and a number after its word is that word, as it is said in one phrase of a lexicon."""


class Spelling(NamedTuple):
    symbols: Sequence[str]
    letters: int = 0
    """How many of the last symbols are letters, written as `<A>`. The very last ends a spelled word."""

    def ends_word(self, labels: Array) -> Array:
        return np.asarray(
            (labels > 0) & ((labels < len(self.symbols) - self.letters) | (labels == len(self.symbols) - 1))
        )

    def words_of(self, labels: Array) -> tuple[list[str], Array]:
        """The words, and where each starts among the labels."""
        first_letter, last = len(self.symbols) - self.letters, len(self.symbols) - 1
        first, numbers = np.flatnonzero(np.append(True, self.ends_word(labels))[: len(labels)]), labels.tolist()
        return [
            self.symbols[numbers[low]].partition(PHRASE_MARK)[0]
            if numbers[low] < first_letter
            else "".join(self.symbols[label][1:-1] for label in numbers[low:high] if label != last).lower()
            for low, high in zip(first.tolist(), [*first[1:].tolist(), len(numbers)], strict=False)
        ], first
