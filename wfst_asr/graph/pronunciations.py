"""How a graph says each of its words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from wfst_asr.arrays import Array
from wfst_asr.io.storage import require, within


@dataclass(frozen=True, eq=False)
class Pronunciations:
    """Word `w` has pronunciations `by_word[w]` up to `by_word[w + 1]`, and `first` cuts `phones` in the same way."""

    by_word: Array
    first: Array
    phones: Array
    """As the model numbers them. A CTC model's are letters."""

    def __getitem__(self, word: int) -> list[tuple[int, ...]]:
        cuts = self.first[self.by_word[word] : self.by_word[word + 1] + 1].tolist()
        return [tuple(self.phones[low:high].tolist()) for low, high in pairwise(cuts)]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], words: int) -> Pronunciations:
        read = cls(**arrays)
        require(len(read.by_word) == words + 1 and within(read.by_word, 0, len(read.first)), "bad pronunciations")
        require(within(read.first, 0, len(read.phones) + 1) and within(read.phones, 0, 1 << 31), "bad pronunciations")
        return read
