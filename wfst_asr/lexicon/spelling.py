"""L for a model of letters."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.words import unaccented


class Spelling(Mapping[str, Sequence[Pronunciation]]):
    """Pronounces any word as its letters and then a delimiter, for a model of letters. It lists no words."""

    def __init__(self, letters: Collection[str], delimiter: str) -> None:
        self._letter = {letter.lower(): letter for letter in letters if letter != delimiter}
        self._delimiter = delimiter

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        plain = "".join(letter if letter in self._letter else unaccented(letter) for letter in word)
        letters = [self._letter[letter] for letter in plain if letter in self._letter or letter not in "'.-_"]
        if not letters:
            raise KeyError(word)
        return [Pronunciation((*letters, self._delimiter))]

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
