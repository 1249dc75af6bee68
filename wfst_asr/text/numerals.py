"""The number words of a language, and the integer that a run of them names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, product
from typing import Any, NamedTuple

_MOST_WAYS = 8
_CARDINAL_RULES = "spellout-numbering|spellout-cardinal(?!.*plural).*"
_FRACTION_WORDS = {
    "ru": ("целых|целая", "десятых|десятая|", "сотых|сотая|"),
    "kk": ("бүтін оннан|бүтін",),
    "ky": ("бүтүн ондон|бүтүн",),
}
"""CLDR's words for the point and for any denominators, where its rule is of a kind that the library cannot follow."""
_NO_RULE = "ERROR"
"""CLDR's own text for a number that a rule set does not serve."""
_CLDR_CODES = {"nb": "no", "tl": "fil"}


def ways(text: str) -> list[str]:
    """`a|b c|` is said as "a", as "b c", or not at all."""
    return [" ".join(way.split()) for way in text.split("|")]


class Scale(NamedTuple):
    value: int
    one: str
    """Exactly one of it: "a hundred"."""
    many: str = ""
    """What follows a count."""
    then: str = ""
    """What comes before the rest of the number."""
    fused: str = ""
    """Where two to nine of it are words of their own: "doscientos, trescientos…"."""

    def times(self, count: int) -> list[str]:
        """The ways to say that many, where they are not a count and then `many`."""
        named = [self.one, *(self.fused.split(",") if self.fused else ())]
        return ways(named[count - 1]) if count <= len(named) else []


@dataclass(frozen=True, eq=False)
class Numerals:
    code: str = ""
    below_hundred: str = ""
    """From 0 to 99, parted by commas."""
    scales: Sequence[Scale] = ()
    """Largest first."""
    minus: str = ""
    point: str = ""
    denominators: Sequence[str] = ()
    """The words for tenths and hundredths, where they may follow the digits after the point."""
    decimal_mark: str = ","
    ordinal_suffix: str = ""
    """A pattern for what is written after the digits."""
    digit_zero: str = ""
    """Another word for 0 among digits."""
    pairs: bool = False
    """Whether years and room numbers are said as "nineteen eighty four"."""
    hundreds_to: int = 0
    """The largest number that is counted in hundreds, as "fifteen hundred" is."""
    repeats: str = ""
    """The words for two and three of a digit."""
    joined: bool = False
    joiner: str = ""
    """Whether a number's words are written as one, and with what between."""
    others: str = ""
    """More words that change an amount."""

    @cached_property
    def small(self) -> list[list[str]]:
        """The ways to say each number below a hundred."""
        return [ways(one) for one in self.below_hundred.split(",")] if self.below_hundred else []

    @cached_property
    def values(self) -> Mapping[str, int]:
        return {way: value for value, said in enumerate(self.small) for way in said}

    @cached_property
    def words(self) -> list[str]:
        """Each word that is a number, or changes one."""
        scales = [
            way.split()[-1]
            for scale in reversed(self.scales)
            for text in (scale.one, scale.many, *scale.fused.split(","))
            for way in ways(text)
            if way
        ]
        more = [*ways(self.point)[:1], *self.others.split(), self.minus, *self.repeats.split()[:1]]
        return list(filter(None, dict.fromkeys([*(way for way in self.values if " " not in way), *scales, *more])))

    def cardinals(self, number: int) -> list[str]:
        """The ways to say a natural number, the usual one first."""
        if not (scale := next((scale for scale in self.scales if number >= scale.value), None)):
            return self.small[number]
        count, rest = divmod(number, scale.value)
        heads = scale.times(count) or map(" ".join, product(self.cardinals(count), ways(scale.many)))
        tails = product(ways(scale.then), self.cardinals(rest)) if rest else [()]
        said = (" ".join(filter(None, (head, *tail))) for head, tail in product(heads, tails))
        return list(islice(said, _MOST_WAYS))

    def as_one_word(self, number: int) -> list[str]:
        """Where the language writes it so."""
        said = [way for way in self.cardinals(number) if " " in way] if self.joined else []
        return [way.replace(" ", self.joiner) for way in said[:3]]

    def parted(self, word: str) -> list[str]:
        """The number words that a longer one joins. Any other word stays whole."""
        text, parts_before = word.lower() + self.joiner, {0: list[str]()}
        for at in range(len(text) if self.joined else 0):
            for part in self._parts if at in parts_before else ():
                if text.startswith(part + self.joiner, at):
                    parts_before.setdefault(at + len(part + self.joiner), [*parts_before[at], part])
        return parts_before.get(len(text), [word])

    def ordinals(self, number: int) -> list[str]:
        """In each gender and case, by the rules of Unicode's CLDR."""
        names = (name for name in _rule_sets(self.code) if name.startswith("spellout-ordinal"))
        said = _spelled_out(self.code, number, [name for name in names if "plural" not in name])
        for short, *longer in (ways(scale.one) for scale in self.scales if self.joined):  # "hundertste" too
            prefixes = (long.replace(" ", self.joiner) for long in longer)
            said += [short + way.removeprefix(prefix) for prefix in prefixes for way in said if way.startswith(prefix)]
        return list(dict.fromkeys(said))

    def worth(self, word: str) -> int | None:
        """What one word counts for in `value_of`."""
        scales = {scale.many: scale.value for scale in self.scales}
        return -1 if word == self.minus else self.values.get(word, scales.get(word))

    def integer_of(self, value: Any) -> Any:
        """Digits, or the words of a number below a hundred, as an integer. Anything else stays as it is."""
        if not isinstance(value, str):
            return value
        return int(value) if re.fullmatch("-?[0-9]{1,18}", value) else self.values.get(value.lower(), value)

    @cached_property
    def _parts(self) -> list[str]:
        links = [way for scale in self.scales for way in ways(scale.then)]
        known = {word for way in (*self.values, *self.words, *links) for word in way.split()}
        return sorted(known)


class _CldrNumerals(Numerals):
    """For a language with no file. Each number is spelled out whole, in its commonest genders and cases."""

    @cached_property
    def small(self) -> list[list[str]]:
        return [self.cardinals(number) for number in range(100)]

    @cached_property
    def words(self) -> list[str]:
        said = (self.cardinals(number)[0] for number in (*range(101), *range(200, 1_001, 100)))
        return list(dict.fromkeys(word for way in said for word in way.split()))

    def cardinals(self, number: int) -> list[str]:
        known = _rule_sets(self.code, with_private=1 <= number <= 9)
        names = [name for name in known if re.fullmatch(_CARDINAL_RULES, name)]
        return _spelled_out(self.code, number, names[:_MOST_WAYS])


def cldr_numerals(code: str) -> Numerals:
    """With no number words, if CLDR lacks the language."""
    from unicode_rbnf import RbnfEngine
    from unicode_rbnf.engine import RbnfError

    if _CLDR_CODES.get(code, code) not in RbnfEngine.get_supported_languages():
        return Numerals()
    minus = None
    with suppress(RbnfError):  # a few have no rule for it
        two, less = (_rules_of(code).format_number(number).text for number in (2, -2))
        minus = re.fullmatch(f"(.+) {two}", less)
    point, *denominators = _FRACTION_WORDS.get(code) or [_point_of(code)]
    return _CldrNumerals(
        code, minus=minus[1] if minus else "", point=point, denominators=denominators, ordinal_suffix="(?!)"
    )


def _point_of(code: str) -> str:
    """What comes between the whole and the fraction, in whichever gender the rules give them."""
    from unicode_rbnf.engine import RbnfError

    with suppress(RbnfError):
        whole, mixed = (_rules_of(code).format_number(number).text_by_ruleset for number in (3, 3.5))
        for name in filter(whole.__contains__, mixed):
            if found := re.fullmatch(rf"{re.escape(whole[name])} ([^\d]+) \S+", mixed[name]):
                return found[1]
    return ""


def _spelled_out(code: str, number: int, rules: Sequence[str]) -> list[str]:
    texts = _rules_of(code).format_number(number, ruleset_names=list(rules)).text_by_ruleset.values()
    return list(dict.fromkeys(re.sub("[-, ]+", " ", text) for text in texts if text != _NO_RULE))


def _rule_sets(code: str, *, with_private: bool = False) -> list[str]:
    """Private ones have more forms of a digit, such as Hungarian "két", but spell only a part of any other number."""
    return [name for name, rules in _rules_of(code).rulesets.items() if with_private or not rules.is_private]


@cache
def _rules_of(code: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(_CLDR_CODES.get(code, code))


def value_of(pieces: Iterable[Any]) -> int:
    """From the values of a number's words: those below 100 add, scales multiply the smaller ones before, -1 negates."""
    terms, sign = list[int](), 1
    for value in pieces:
        if value == -1:
            sign = -1
        elif isinstance(value, int):
            count = 0
            while value >= 100 and terms and terms[-1] < value:
                count += terms.pop()
            terms.append(value * (count or 1))
    return sign * sum(terms)
