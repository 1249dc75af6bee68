"""Finding a pronunciation for every word of a vocabulary."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product

from wfst_asr.compiler.phrases import Phrases, phrase_key, stands_for
from wfst_asr.errors import UnknownWords, some_of
from wfst_asr.g2p.guesser import G2P
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.language import Language, language_of
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import word_key

MARKER = re.compile(r"<.*>|\[.*\]|\{.*\}|\+.*\+|!SIL|#[0-9]+", re.IGNORECASE)
"""What transcribers write for a noise, or for a word that they could not make out."""
_MOST_READINGS = 12
_CASE_CHANGE = re.compile("(?<=[a-z])(?<!^Mc)(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_GUESSES_OF_A_TERM = 6, 0.03
"""How many, and the least odds."""
_SAID_AS = {
    "AE": "AA",
    "EY": "AA AE",
    "AA": "OW AE",
    "IY": "EH IH",
    "EH": "IY",
    "AY": "IH IY",
    "IH": "AH AY IY",
    "AH": "AA",
    "T": "D",
}
"""How people vary in saying a name that they have only read."""
_MOST_VARIED, _ODDS_OF_A_VARIANT = 2, 0.3


@dataclass(frozen=True, eq=False)
class Pronouncer:
    lexicon: Mapping[str, Sequence[Pronunciation]]
    g2p: Callable[[], G2P | None] = lambda: None
    """Called when a word first needs guessing."""
    strict: bool = False
    """Makes a word that the lexicon lacks an error."""
    language: Language = field(default_factory=language_of)
    terms: Mapping[str, float] = field(default_factory=dict)
    """Jargon that is expected, as the user spelled it, with a factor for its odds. It may be said in more ways."""
    phrases: Phrases = field(default_factory=dict)
    """More ways to say these runs of words, in a rule grammar or a keyword."""

    def knows(self, word: str) -> bool:
        return word_key(word) in self.lexicon

    def pronounce(
        self, words: Sequence[str], *, droppable: bool = False
    ) -> tuple[list[Sequence[Pronunciation]], dict[str, list[str]]]:
        """The pronunciations of each word, and those among them that are guesses.

        A word that cannot even be guessed is an error or, if `droppable`, a guess with no pronunciations.
        """
        spoken = [self.lexicon.get(word_key(word), ()) for word in words]
        guessed, terms = {}, self._terms_by_key
        for index, word in enumerate(words):
            term = terms.get(word_key(word)) if terms and not self.strict else None
            if spoken[index] and term and not term[1:].islower():
                spoken[index] = list({one.phones: one for one in (*self._in_parts(term), *spoken[index])}.values())
            elif not spoken[index]:
                spoken[index] = () if self.strict else self._guess(term or word, is_term=bool(term))
                guessed[word] = [" ".join(one.phones) for one in spoken[index]]
            if term:
                spoken[index] = [one._replace(probability=one.probability * self.terms[term]) for one in spoken[index]]
        if (missing := [word for word, guesses in guessed.items() if not guesses]) and (self.strict or not droppable):
            listed = some_of(self._with_hints(missing))
            raise UnknownWords(f"no pronunciation for {listed}; supply one with --lexicon", words=missing)
        return spoken, guessed

    def as_phrase(self, words: Sequence[str]) -> list[Pronunciation]:
        """The ways to say the words as one of the lexicon's phrases."""
        alike = self._phrases_by_keys.get(tuple(map(phrase_key, words)), ())
        return [way for phrase in alike if all(map(stands_for, phrase, words)) for way in self.phrases[phrase]]

    @cached_property
    def _phrases_by_keys(self) -> dict[tuple[str, ...], list[tuple[str, ...]]]:
        found: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for phrase in self.phrases:
            found.setdefault(tuple(map(phrase_key, phrase)), []).append(phrase)
        return found

    @cached_property
    def _terms_by_key(self) -> dict[str, str]:
        return {word_key(term): term for term in sorted(self.terms, reverse=True)}

    def _guess(self, word: str, *, is_term: bool) -> Sequence[Pronunciation]:
        if MARKER.fullmatch(word) or (g2p := self.g2p()) is None:
            return ()
        is_plain = spoken_parts(word, self.language, False) is None
        whole = [] if not is_plain else g2p.guess(word, *_GUESSES_OF_A_TERM) if is_term else g2p.guess(word)
        parts = self._in_parts(word) if is_term or not is_plain or _CASE_CHANGE.search(word) else []
        ways = [*parts, *whole]
        varied = (
            [other for one in ways[:_MOST_VARIED] for other in _varied(one)] if is_term and "AA" in g2p.phones else []
        )
        best = {one.phones: one for one in (*varied, *reversed(ways))}
        return [best[phones] for phones in dict.fromkeys(one.phones for one in (*ways, *varied))]

    def _in_parts(self, word: str) -> list[Pronunciation]:
        """`RabbitMQ` is "rabbit m q", and `H2O` is "h two o". A word that is two others joined is said as those."""
        pieces, readings = _CASE_CHANGE.split(word), list[Sequence[Sequence[str]]]()
        has_acronyms = len(pieces) > 1 or word in self.terms
        parts = [ways for one in pieces for ways in spoken_parts(one, self.language, has_acronyms) or [[one]]]
        if parts != [[word]]:
            readings.append(parts)
        elif word in self.terms:
            halves = ((word[:at], word[at:]) for at in range(3, len(word) - 2))
            readings += [[[first], [second]] for first, second in halves if self.knows(first) and self.knows(second)]
        said = (self._say(" ".join(ways).split()) for one in readings for ways in islice(product(*one), _MOST_READINGS))
        return [Pronunciation(phones) for phones in dict.fromkeys(said) if phones]

    def _say(self, pieces: Sequence[str]) -> tuple[str, ...]:
        phones: tuple[str, ...] = ()
        for piece in pieces:
            if not (found := self.lexicon.get(word_key(piece)) or ((g2p := self.g2p()) and g2p.guess(piece))):
                return ()
            phones += found[-1 if len(piece) == 1 else 0].phones  # "a" is an article first, and then a letter
        return phones

    def _with_hints(self, words: list[str]) -> list[str]:
        hinted = [f"'{word}'" for word in words]
        for index, key in enumerate(map(word_key, words[:3])):
            if near := difflib.get_close_matches(key, [known for known in self.lexicon if known[0] == key[0]], 1, 0.8):
                hinted[index] += f" (did you mean '{near[0]}'?)"
        return hinted


def _varied(one: Pronunciation) -> Iterator[Pronunciation]:
    for at, phone in enumerate(one.phones):
        for other in _SAID_AS.get(phone, "").split():
            yield Pronunciation((*one.phones[:at], other, *one.phones[at + 1 :]), one.probability * _ODDS_OF_A_VARIANT)
