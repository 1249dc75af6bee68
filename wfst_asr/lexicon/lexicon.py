"""Weighted pronunciations, looked up whatever the case of the word."""

from __future__ import annotations

import re
import unicodedata
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wfst_asr.errors import LexiconError, Place
from wfst_asr.files import PathLike, fields, numbered_lines, read_text
from wfst_asr.lexicon.formats import parse_entries
from wfst_asr.words import word_key

MAX_PHONES = 1_000
_STRESSED = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]")


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0
    place: Place | None = None


class Lexicon(Mapping[str, Sequence[Pronunciation]]):
    """Words and their pronunciations.

    >>> lexicon = Lexicon({"tomato": ["T AH M EY T OW", "T AH M AA T OW"]})
    >>> lexicon.add("Siobhan", "SH IH V AO N")
    >>> lexicon["SIOBHAN"][0].phones
    ('SH', 'IH', 'V', 'AO', 'N')
    """

    def __init__(self, words: Mapping[str, str | Sequence[str]] | None = None) -> None:
        self._own: dict[str, list[Pronunciation]] = {}
        self._all: Mapping[str, Sequence[Pronunciation]] = self._own
        for word, spoken in (words or {}).items():
            for phones in [spoken] if isinstance(spoken, str) else spoken:
                self.add(word, phones)

    @classmethod
    def read(cls, path: PathLike) -> Lexicon:
        """Read a CMUdict, Sphinx, Kaldi or Montreal Forced Aligner lexicon."""
        return cls.parse(read_text(path, LexiconError), str(path))

    @classmethod
    def parse(cls, text: str, name: str = "lexicon") -> Lexicon:
        lexicon = cls()
        for word, phones, probability, place in parse_entries(numbered_lines(text), name):
            lexicon.add(word, phones, probability, place=place)
        return lexicon

    def add(
        self, word: str, phones: str | Sequence[str], probability: float = 1.0, *, place: Place | None = None
    ) -> None:
        """Add one pronunciation. The first for a word hides those of the lexicons underneath."""
        spoken = tuple(
            unicodedata.normalize("NFC", phone) for phone in (fields(phones) if isinstance(phones, str) else phones)
        )
        if not spoken:
            raise LexiconError(f"'{word}' has no phones", place)
        if len(fields(word)) != 1:
            raise LexiconError(f"'{word}' is not one word; give each word its own entry", place)
        if len(spoken) > MAX_PHONES:
            raise LexiconError(f"'{word}' is past the limit of {MAX_PHONES:,} phones", place)
        if not 0 < probability <= 1:
            raise LexiconError(f"the probability of '{word}' must be above 0 and at most 1, not {probability}", place)
        known = self._own.setdefault(word_key(word), [])
        if all(spoken != other.phones for other in known):
            known.append(Pronunciation(spoken, probability, place))

    def over(self, base: Mapping[str, Sequence[Pronunciation]]) -> Lexicon:
        """A new lexicon with these words, and those of `base` that this one lacks."""
        layered = Lexicon()
        layered._own.update((word, list(spoken)) for word, spoken in self._own.items())
        layered._all = ChainMap(layered._own, self._all, base)  # type: ignore[arg-type]
        return layered

    def without_stress(self) -> Lexicon:
        """CMUdict's stress digits would triple its vowels. Other digits, such as tones, stay."""
        plain = Lexicon()
        for word, spoken in self._all.items():
            for one in spoken:
                plain.add(
                    word, [phone[:-1] if _STRESSED.fullmatch(phone) else phone for phone in one.phones], one.probability
                )
        return plain

    def phones(self) -> list[str]:
        return sorted({phone for spoken in self._all.values() for one in spoken for phone in one.phones})

    def to_text(self) -> str:
        """In the tab-separated format of the Montreal Forced Aligner, which `read` takes."""
        return "".join(
            f"{word}\t{float(one.probability)!r}\t{' '.join(one.phones)}\n"
            for word, spoken in self._all.items()
            for one in spoken
        )

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        return self._all[word_key(word)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


class SphinxDictionary(Mapping[str, Sequence[Pronunciation]]):
    """The built-in dictionary. It is known to be clean, so only the words looked up are parsed."""

    def __init__(self, path: PathLike) -> None:
        self._lines = dict(line.split(" ", 1) for line in read_text(path, LexiconError).splitlines())

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        found = [self._lines[word]]
        while variant := self._lines.get(f"{word}({len(found) + 1})"):
            found.append(variant)
        return [Pronunciation(tuple(phones.split())) for phones in found]

    def __iter__(self) -> Iterator[str]:
        return (word for word in self._lines if not word.endswith(")"))

    def __len__(self) -> int:
        return sum(1 for _ in self)
