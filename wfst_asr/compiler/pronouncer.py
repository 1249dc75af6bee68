"""Finding a pronunciation for every word of a vocabulary."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from wfst_asr.errors import LexiconError, some_of
from wfst_asr.g2p.guesser import G2P
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.language import Language, language_of
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import word_key

MARKER = re.compile(r"<.*>|\[.*\]|\{.*\}|\+.*\+|!SIL|#[0-9]+", re.IGNORECASE)
"""What transcribers write for a noise, or for a word that they could not make out."""
_MOST_READINGS = 12


@dataclass(frozen=True, eq=False)
class Pronouncer:
    lexicon: Mapping[str, Sequence[Pronunciation]]
    g2p: Callable[[], G2P | None] = lambda: None
    """Called when a word first needs guessing."""
    strict: bool = False
    """Makes a word that the lexicon lacks an error."""
    language: Language = field(default_factory=language_of)

    def knows(self, word: str) -> bool:
        return word_key(word) in self.lexicon

    def pronounce(
        self, words: Sequence[str], *, droppable: bool = False
    ) -> tuple[list[Sequence[Pronunciation]], dict[str, list[str]]]:
        """The pronunciations of each word, and those among them that are guesses.

        A word that cannot even be guessed is an error or, if `droppable`, a guess with no pronunciations.
        """
        spoken = [self.lexicon.get(word_key(word), ()) for word in words]
        guessed = {}
        for index, word in enumerate(words):
            if not spoken[index]:
                spoken[index] = () if self.strict else self._guess(word)
                guessed[word] = [" ".join(one.phones) for one in spoken[index]]
        if (missing := [word for word, guesses in guessed.items() if not guesses]) and (self.strict or not droppable):
            raise LexiconError(f"no pronunciation for {some_of(self._with_hints(missing))}; supply one with --lexicon")
        return spoken, guessed

    def _guess(self, word: str) -> Sequence[Pronunciation]:
        if MARKER.fullmatch(word) or (g2p := self.g2p()) is None:
            return ()
        if (parts := spoken_parts(word, self.language, False)) is None:
            return g2p.guess(word)
        said = (self._say(" ".join(ways).split(), g2p) for ways in islice(product(*parts), _MOST_READINGS))
        return [Pronunciation(phones) for phones in dict.fromkeys(said) if phones]

    def _say(self, pieces: Sequence[str], g2p: G2P) -> tuple[str, ...]:
        phones: tuple[str, ...] = ()
        for piece in pieces:
            if not (found := self.lexicon.get(word_key(piece)) or g2p.guess(piece)):
                return ()
            phones += found[-1 if len(piece) == 1 else 0].phones  # "a" is an article first, and then a letter
        return phones

    def _with_hints(self, words: list[str]) -> list[str]:
        hinted = [f"'{word}'" for word in words]
        for index, key in enumerate(map(word_key, words[:3])):
            if near := difflib.get_close_matches(key, [known for known in self.lexicon if known[0] == key[0]], 1, 0.8):
                hinted[index] += f" (did you mean '{near[0]}'?)"
        return hinted
