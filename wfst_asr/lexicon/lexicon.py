"""Weighted pronunciations, looked up whatever the case of the word."""

from __future__ import annotations

import logging
import re
import unicodedata
from bisect import bisect_left
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wfst_asr.errors import LexiconError, Place, some_of
from wfst_asr.io.files import PathLike, declared_encoding, fields, numbered_lines, read_text
from wfst_asr.lexicon.formats import parse_entries
from wfst_asr.lexicon.pls import is_xml, pls_entries
from wfst_asr.text.words import word_key

log = logging.getLogger("wfst_asr")

MAX_PHONES, MAX_WAYS = 1_000, 1_000
_MOST_WARNINGS = 5
_STRESSED = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]")


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0
    place: Place | None = None
    is_alias: bool = False
    """Whether `phones` holds words, whose phones are yet to be looked up."""


class Lexicon(Mapping[str, Sequence[Pronunciation]]):
    """Words and their pronunciations.

    It also holds `phrases`: entries of several words, and any that is written in double quotes.

    >>> lexicon = Lexicon({"tomato": ["T AH M EY T OW", "T AH M AA T OW"]})
    >>> lexicon.add("Siobhan", "SH IH V AO N")
    >>> lexicon["SIOBHAN"][0].phones
    ('SH', 'IH', 'V', 'AO', 'N')
    """

    def __init__(self, words: Mapping[str, str | Sequence[str]] | None = None) -> None:
        self._own: dict[str, list[Pronunciation]] = {}
        self._faults: dict[str, LexiconError] = {}
        self._all: Mapping[str, Sequence[Pronunciation]] = self._own
        self.spellings: dict[str, str] = {}
        """By its key, each word that was only ever written with a capital."""
        for word, spoken in (words or {}).items():
            for phones in [spoken] if isinstance(spoken, str) else spoken:
                self.add(word, phones)

    @classmethod
    def read(cls, path: PathLike) -> Lexicon:
        """Read a CMUdict, Sphinx, Kaldi, Montreal Forced Aligner or PLS lexicon."""
        return cls.parse(read_text(path, LexiconError, declared_encoding(path), "surrogateescape"), str(path))

    @classmethod
    def parse(cls, text: str, name: str = "lexicon") -> Lexicon:
        """A bad line gets a warning. It is an error if most are bad, or once a word with no other is looked up."""
        if re.match(r'\s*(?:\{\s*"|\[\s*\{)', text):
            raise LexiconError("this is JSON, which is not read; write a word and its phones on each line", Place(name))
        entries = pls_entries(text, name) if is_xml(text) else parse_entries(numbered_lines(text), name)
        lexicon, faults, count = cls(), [], 0
        for word, phones, probability, place, fault, is_alias in entries:
            count += 1
            try:
                if fault:
                    raise LexiconError(fault, place)
                lexicon.add(word, phones, probability, place=place, is_alias=is_alias)
            except LexiconError as error:
                faults.append((word_key(_as_entry(word)), error))
        report_faults([error for _, error in faults], count)
        in_capitals = {key for key, word in lexicon.spellings.items() if word.isupper() and not _is_phrase(key)}
        if len(in_capitals) > max(len(lexicon._own) / 2, 2):  # as in CMUdict, where they mean nothing
            lexicon.spellings = {key: word for key, word in lexicon.spellings.items() if key not in in_capitals}
        lexicon._faults = {word: error for word, error in reversed(faults) if word not in lexicon._own}
        return lexicon

    def add(
        self,
        word: str,
        phones: str | Sequence[str],
        probability: float = 1.0,
        *,
        place: Place | None = None,
        is_alias: bool = False,
    ) -> None:
        """Add one pronunciation. The first for a word hides those of the lexicons underneath."""
        spoken = tuple(
            unicodedata.normalize("NFC", phone) for phone in (fields(phones) if isinstance(phones, str) else phones)
        )
        if not spoken:
            raise LexiconError(f"'{word}' has no phones", place)
        word = _as_entry(word)
        if not word.strip('"') and len(word) != 1:
            raise LexiconError("an entry has no word", place)
        if len(self._own.get(word_key(word), ())) >= MAX_WAYS:
            raise LexiconError(f"'{word}' is past the limit of {MAX_WAYS:,} pronunciations", place)
        if len(spoken) > MAX_PHONES:
            raise LexiconError(f"'{word}' is past the limit of {MAX_PHONES:,} phones", place)
        if not 0 < probability <= 1:
            raise LexiconError(f"the probability of '{word}' must be above 0 and at most 1, not {probability}", place)
        if word == word.lower():
            self.spellings.pop(word_key(word), None)
        elif word_key(word) not in self._own:
            self.spellings[word_key(word)] = word
        known = self._own.setdefault(word_key(word), [])
        if all(spoken != other.phones for other in known):
            known.append(Pronunciation(spoken, probability, place, is_alias))

    def entries(self) -> Iterator[tuple[str, Sequence[Pronunciation]]]:
        """The words, and the phrases in their quotes."""
        return ((key, self._all[key]) for key in self._all if key not in self._faults)

    def phrases(self) -> dict[tuple[str, ...], Sequence[Pronunciation]]:
        """By their words, as those were written."""
        found = ((self.spellings.get(key, key), ways) for key, ways in self.entries() if _is_phrase(key))
        return {tuple(fields(written[1:-1])): ways for written, ways in found}

    def over(self, base: Mapping[str, Sequence[Pronunciation]]) -> Lexicon:
        """A new lexicon with these words, and those of `base` that this one lacks."""
        layered = Lexicon()
        layered._own.update((word, list(spoken)) for word, spoken in self._own.items())
        hidden = base._faults if isinstance(base, Lexicon) else {}
        layered._faults = {word: fault for word, fault in hidden.items() if word not in self._all} | self._faults
        layered.spellings = (base.spellings if isinstance(base, Lexicon) else {}) | self.spellings
        layered._all = ChainMap(layered._own, self._all, base)  # type: ignore[arg-type]
        return layered

    def revised(self, revise: Callable[[Pronunciation], Sequence[Pronunciation]]) -> Lexicon:
        """With each pronunciation replaced by what `revise` gives. One that it raises for counts as a bad line."""
        revised, faults, count = Lexicon(), [], 0
        for word, spoken in self.entries():
            for one in spoken:
                count += 1
                try:
                    ways = revise(one)
                    if any(len(way.phones) < len(fields(word)) and not way.is_alias for way in ways):
                        raise LexiconError(f"{word} has fewer phones than words", one.place)
                    revised._own.setdefault(word, []).extend(ways)
                except LexiconError as error:
                    faults.append((word, error))
        report_faults([error for _, error in faults], count)
        revised.spellings = self.spellings
        revised._faults = self._faults | {word: error for word, error in reversed(faults) if word not in revised._own}
        return revised

    def without_stress(self) -> Lexicon:
        """CMUdict's stress digits would triple its vowels. Other digits, such as tones, stay."""
        plain = Lexicon()
        plain._faults = self._faults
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
            f"{self.spellings.get(word, word)}\t{float(one.probability)!r}\t{' '.join(one.phones)}\n"
            for word, spoken in self._all.items()
            for one in spoken
        )

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        if (key := word_key(word)) in self._faults:
            raise self._faults[key].with_traceback(None)
        return self._all[key]

    def __iter__(self) -> Iterator[str]:
        return (word for word in self._all if word not in self._faults and not _is_phrase(word))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._own or self._faults or self._all)


def _is_phrase(entry: str) -> bool:
    return len(entry) > 2 and entry[0] == entry[-1] == '"'


def _as_entry(written: str) -> str:
    """Several words are a phrase, with or without quotes."""
    words = fields(written)
    joined = " ".join(words)
    return joined if len(words) < 2 or _is_phrase(joined) else f'"{joined}"'


def report_faults(faults: Sequence[LexiconError], entries: int) -> None:
    if 2 * len(faults) > entries:
        raise faults[0]
    for fault in faults[:_MOST_WARNINGS]:
        log.warning("%s; the entry is left out", fault)
    if len(faults) > _MOST_WARNINGS:
        log.warning("%d more entries are left out", len(faults) - _MOST_WARNINGS)


def report_guesses(guessed: Mapping[str, Sequence[str]]) -> None:
    if shown := [f"{word} ({ways[0]})" for word, ways in guessed.items() if ways]:
        log.warning("guessed how to say %d word(s) missing from the lexicon: %s", len(shown), some_of(shown, 8))


def sphinx_text(lexicon: Mapping[str, Sequence[Pronunciation]]) -> str:
    """A line for each pronunciation, with single spaces."""
    if isinstance(lexicon, SphinxDictionary):
        return lexicon.text
    return "".join(f"{word} {' '.join(one.phones)}\n" for word in lexicon for one in lexicon[word])


class SphinxDictionary(Mapping[str, Sequence[Pronunciation]]):
    """The built-in dictionary. It is known to be clean, so only the words looked up are parsed."""

    def __init__(self, path: PathLike, more_lines: str = "") -> None:
        self.text = read_text(path, LexiconError) + more_lines
        self._lines = [*sorted(self.text.splitlines()), ""]  # a dict would take ten times as long to make

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        found, start = [], f"{word} "
        while (line := self._lines[bisect_left(self._lines, start, hi=len(self._lines) - 1)]).startswith(start):
            found.append(Pronunciation(tuple(line[len(start) :].split())))
            start = f"{word}({len(found) + 1}) "
        if not found or " " in word:
            raise KeyError(word)
        return found

    def __iter__(self) -> Iterator[str]:
        return (word for line in self.text.splitlines() if not (word := line.partition(" ")[0]).endswith(")"))

    def __len__(self) -> int:
        return sum(1 for _ in self)
