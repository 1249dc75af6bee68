"""A language: its numbers, its written signs, and the words that turn a command's meaning. Each is a file of data."""

from __future__ import annotations

import re
import string
import tomllib
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from wfst_asr.errors import AsrError
from wfst_asr.text.numerals import Numerals, Scale, cldr_numerals
from wfst_asr.text.words import word_key

FOLDER = Path(__file__).with_name("languages")
DEFAULT = "en"
TAG = re.compile(r"(?P<code>[A-Za-z]{2,3})(?:[-_][A-Za-z0-9_-]{2,30})?")
"""As in `es`, `spa` and `pt-BR`."""
_DOTLESS_I = "tr", "az"


@dataclass(frozen=True, eq=False)
class Written:
    """How to say what is not written in words. Units and currencies have their singular first."""

    signs: Mapping[str, str] = field(default_factory=dict)
    operators: Mapping[str, str] = field(default_factory=dict)
    """More ways to say a sign, in arithmetic."""
    units: Mapping[str, str] = field(default_factory=dict)
    currencies: Mapping[str, str] = field(default_factory=dict)
    """Those that are not one of the signs."""
    titles: Mapping[str, str] = field(default_factory=dict)
    hour_mark: str = ""
    """What may stand for the colon in a time."""
    whole_hour: str = ""
    before_minutes: str = ""
    cents: str = ""
    before_cents: str = ""
    abbreviated_scales: str = ""
    decades: str = ""


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    name: str
    codes: Sequence[str] = ()
    """All its ISO 639 codes."""
    hesitations: Sequence[str] = ()
    """The phones of "uh" and "um", by the names that models give them."""
    letters: str = ""
    """Beyond a to z."""
    numerals: Numerals = field(default_factory=Numerals)
    written: Written = field(default_factory=Written)
    negations: Sequence[str] = ()
    """These may stand anywhere in a command."""
    leading_negations: Sequence[str] = ()
    """These negate a command even across a pause before it."""
    negated_forms: Sequence[Sequence[str]] = ()
    contrasts: Sequence[Sequence[str]] = ()
    """Words of which a speaker means just one: opposites, units, days. Inflections are written as `hour/hours`."""
    opposing_prefixes: Sequence[str] = ()
    inflections: Sequence[str] = ()
    function_words: frozenset[str] = frozenset()
    openers: Sequence[str] = ()
    closers: Sequence[str] = ()
    """Polite phrases that change nothing, before a command and after it."""
    hesitation_words: Sequence[str] = ()
    like_hesitations: str = ""
    """A regular expression for the words that a hesitation may be taken for."""
    joiners: Sequence[str] = ()
    """These may stand between two commands."""

    def __reduce__(self) -> tuple[object, ...]:
        return language_of, (self.code,)

    @cached_property
    def negatives(self) -> frozenset[str]:
        return frozenset([*self.negations, *self.leading_negations, *(negative for _, negative in self.negated_forms)])

    @cached_property
    def number_words(self) -> frozenset[str]:
        return frozenset([*self.numerals.words, *self.numerals.digit_zero.split()])

    @cached_property
    def digit_words(self) -> frozenset[str]:
        return frozenset([*self.numerals.words[:10], *self.numerals.digit_zero.split()])

    @cached_property
    def named_words(self) -> frozenset[str]:
        """All that its file says can turn a command's meaning, or can be passed over."""
        contrasts = (word for group in self.contrasts for forms in group for word in forms.split("/"))
        return self.negatives.union(self.number_words, contrasts, self.function_words, self.hesitation_words)

    def carries_meaning(self, word: str) -> bool:
        """Where the function words are not known, those of one letter are taken for them."""
        return word not in self.function_words if self.function_words else len(word) > 1

    def lower(self, text: str) -> str:
        return (text.replace("I", "ı") if self.code in _DOTLESS_I else text).replace("İ", "i").lower()

    def keyable(self, word: str) -> str:
        """In small letters where `word_key`, which knows no language, would choose the wrong ones."""
        return word if word_key(self.lower(word)) == word_key(word) else self.lower(word)

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self.code in _DOTLESS_I else text).upper()

    def opposites(self, word: str) -> Iterator[str]:
        """Some are not words; the lexicon decides."""
        yield from self._contrasts_of.get(word, ())
        if word in self.function_words or word in self.numerals.words or len(word) < 3:
            return
        stems = [word.removeprefix(prefix) for prefix in self.opposing_prefixes if word.startswith(prefix)]
        stems = [stem for stem in stems if len(stem) > 2]
        yield from stems
        for stem in word, *stems:
            yield from (prefix + stem for prefix in self.opposing_prefixes if prefix + stem != word)

    @cached_property
    def _contrasts_of(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for group in ([forms.split("/") for forms in group] for group in self.contrasts):
            for word in dict.fromkeys(chain.from_iterable(group)):
                found.setdefault(word, []).extend(one for forms in group if word not in forms for one in forms)
        return found

    def confusable(self, word: str) -> list[str]:
        """Its opposites, its negated forms, and the numbers that start as it does, such as -teen for -ty."""
        numbers = (one for one in self.numerals.words if one[:3] == word[:3]) if word in self.number_words else ()
        negated = (negative for plain, negative in self.negated_forms if plain == word)
        return [one for one in dict.fromkeys([*self.opposites(word), *negated, *numbers]) if one != word]

    def inflects(self, word: str, other: str) -> bool:
        """Whether the two are forms of one word."""
        shorter, longer = sorted((word, other), key=len)
        return longer.startswith(shorter) and longer[len(shorter) :] in self.inflections


def language_of(tag: str = "") -> Language:
    """One that has no file has CLDR's number words, and a few negations."""
    if not (found := TAG.fullmatch(tag or DEFAULT)):
        raise AsrError(f"'{tag[:40]}' is not a language tag; write one such as es or pt-BR")
    return _by_code(found["code"].lower())


def known_languages() -> list[Language]:
    return [_by_code(path.stem) for path in sorted(FOLDER.glob("*.toml"))]


def language_with(vocabulary: Container[str]) -> str:
    """The code of the language whose commonest words a model knows, or nothing if none stands out."""
    shares = {
        one.code: sum(word in vocabulary for word in words) / len(words)
        for one in known_languages()
        if (words := [word for word in (*one.function_words, *one.numerals.words[:13]) if len(word) > 2])
    }
    (best, code), (second, _), *_ = sorted(((share, code) for code, share in shares.items()), reverse=True)
    return code if best > max(0.2, second + 0.15) else ""


def language_spelled_with(letters: Collection[str]) -> str:
    """The code of the language that has this alphabet, or nothing if none comes near."""
    beyond = {letter for letter in letters if letter.isalpha() and not letter.isascii()}
    if not beyond:
        return DEFAULT if {*string.ascii_lowercase, "'"} <= set(letters) else ""
    share, code = max(
        (len(beyond & {*one.letters}) / len(beyond | {*one.letters}), one.code) for one in known_languages()
    )
    return code if share > 0.6 else ""


@cache
def _by_code(code: str) -> Language:
    if not (path := FOLDER / f"{code}.toml").is_file():
        return next((one for one in known_languages() if code in one.codes), None) or _without_file(code)
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    rivals: dict[str, Any] = {name: text.split() for name, text in data["rivals"].items()}
    rivals |= {
        name: [one.split() for one in data["rivals"][name].split(",")] for name in ("negated_forms", "contrasts")
    }
    return Language(
        code,
        data["name"],
        data["codes"].split(),
        data["hesitations"].split(),
        data.get("letters", ""),
        Numerals(code, **data["numerals"] | {"scales": [Scale(**one) for one in data["numerals"]["scales"]]}),
        Written(**data["written"]),
        function_words=frozenset(rivals.pop("function_words")),
        like_hesitations=data["asides"].pop("like_hesitations", ""),
        **rivals,
        **{name: [" ".join(one.split()) for one in text.split(",")] for name, text in data["asides"].items()},
    )


def _without_file(code: str) -> Language:
    listed = tomllib.loads(FOLDER.with_name("negations.toml").read_text(encoding="utf-8"))
    if short := next((own for own, one in listed.items() if code in one.partition(":")[0].split()[1:]), None):
        return _by_code(short)
    (name, *codes), words = (heading := listed.get(code, f"'{code}':").partition(":"))[0].split(), heading[2]
    negations = words.split()
    return Language(
        code, name, [code, *codes], numerals=cldr_numerals(code), negations=negations, leading_negations=negations[:1]
    )
