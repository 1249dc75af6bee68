"""The lexicon of a CTC model, in which a word's phones are its letters."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.pieces import WORD_START, Pieces
from wfst_asr.text.words import unaccented


class GraphemeLexicon(Mapping[str, Sequence[Pronunciation]]):
    """Pronounces any word as its letters, with the model's mark of a word's edge. It lists no words."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._start = pieces, [WORD_START] * (WORD_START in pieces.letters)
        self._letter = {letter: name for letter, name in pieces.letters.items() if name != pieces.delimiter}

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        plain = "".join(letter if letter in self._letter else unaccented(letter) for letter in word)
        letters = [self._letter[letter] for letter in plain if letter in self._letter or letter not in "'.-_"]
        # Chinese and Japanese mark no word's start, though a model that also knows English has the mark.
        is_unspaced = letters and unicodedata.east_asian_width(letters[0][0]) == "W"
        starts = [self._start, []] if is_unspaced and self._start else [self._start]
        ways = [[*start, *letters] for start in starts if self._pieces.can_spell("".join([*start, *letters]).lower())]
        if not (letters and ways):
            raise KeyError(word)
        return [Pronunciation((*way, *self._pieces.delimiter)) for way in ways]

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
