"""English numbers, money, times and dates, in their usual written form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from wfst_asr.text.language import language_of
from wfst_asr.text.numerals import value_of

_DIGIT = "(?:one|two|three|four|five|six|seven|eight|nine)"
_TEEN = "(?:ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen)"
_TENS = "(?:twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)"
_ANY_DIGIT = f"(?:{_DIGIT}|zero|oh)"
_PAIR = f"(?:{_TENS}(?: {_DIGIT})?|{_TEEN})"
_SMALL = f"(?:{_PAIR}|{_DIGIT})"
_HUNDREDS = f"(?:(?:{_SMALL}|a) hundred(?: (?:and )?{_SMALL})?|{_SMALL})"
_SCALED = f"(?:{_HUNDREDS}|a) (?:billion|million|thousand)"
_WHOLE = f"(?:{_SCALED}(?: {_SCALED}){{0,2}}(?: (?:and )?{_HUNDREDS})?|{_HUNDREDS}|zero)"
_NUMBER = f"{_WHOLE}(?: point(?: {_ANY_DIGIT})+(?: million| billion)?)?"
_YEAR = f"(?:(?:{_TEEN}|twenty) (?:{_PAIR}|oh {_DIGIT})|two thousand(?: and)? {_SMALL})"
_HOUR, _MINUTES = (
    f"(?:{_DIGIT}|ten|eleven|twelve)",
    f"(?:(?:twenty|thirty|forty|fifty)(?: {_DIGIT})?|{_TEEN}|oh {_DIGIT})",
)
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_CURRENCIES = {"dollar": "$", "euro": "€"}
"""Pounds are as often a weight."""
_LEAST_IN_DIGITS = 10

_Rule = tuple[re.Pattern[str], Callable[..., str]]


def written_numbers(words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The start and the end of each run of these words that is written with digits, and how.

    >>> list(written_numbers("pay twenty five dollars by may fifth".split()))
    [(1, 4, '$25'), (5, 7, 'May 5')]
    """
    at, rules = 0, _rules()
    while at < len(words):
        text, before = " ".join(words[at : at + 40]), words[at - 1] if at else ""
        found = (
            match for pattern, write in rules for match in [(pattern.match(f"{before} {text}"), write)] if match[0]
        )
        match, write = max(found, key=lambda one: one[0].end(), default=(None, str))  # type: ignore[union-attr]
        count = len(match[0].split(" ")) - 1 if match else 1
        if match and (written := write(*match.groups())):
            yield at, at + count, written
        at += count


@cache
def _rules() -> list[_Rule]:
    """Each pattern starts with the word before. The longest match wins, and then the first."""
    ordinals = {way: number for number in range(1, 100) for way in language_of().numerals.ordinals(number)}
    ordinal = "|".join(sorted(ordinals, key=len, reverse=True))
    day = "|".join(way for way, number in reversed(ordinals.items()) if number <= 31)
    decades = language_of().written.decades.split()
    rules: list[tuple[str, Callable[..., str]]] = [
        (
            rf"\S* ({_HOUR})(?: ({_MINUTES}))? ([ap])\.? ?m\.?",
            lambda *parts: f"{_time(*parts[:2])} {parts[2].upper()}M",
        ),
        (rf"\S* ({_HOUR}) o'clock", lambda hour: f"{_whole(hour)} o'clock"),
        (rf"(?:at|until|till|by|before|after) ({_HOUR}) ({_MINUTES})(?! (?:dollars|euros|percent))", _time),
        (
            rf"(?!(?:i|we|you|he|she|it|they|to) )\S* ({_MONTH}) (?:the )?({day})(?: ({_YEAR}))?",
            lambda month, said, year: f"{month.title()} {ordinals[said]}" + (f", {_year(year)}" if year else ""),
        ),
        (rf"\S* ({day}) of ({_MONTH})", lambda said, month: f"{_nth(ordinals[said])} of {month.title()}"),
        (rf"\S* ({_NUMBER}) (dollar|euro)s?(?: (?:and )?({_SMALL})(?: cents?|$))?", _money),
        (rf"\S* ({_DIGIT} {_PAIR}) (dollar|euro)s", lambda said, currency: _CURRENCIES[currency] + _year(said)),
        (rf"\S* ({_NUMBER}) (?:percent|per cent)", lambda number: f"{_number(number)}%"),
        (
            rf"\S* ({_TEEN}|twenty) ({'|'.join(decades)})",
            lambda first, said: f"{_whole(first)}{decades.index(said) + 2}0s",
        ),
        (rf"\S* ({_HOUR}) (fifteen|thirty|forty five)", _time),
        (rf"\S* ({_YEAR})", _year),
        (rf"\S* ({_DIGIT} {_PAIR}|{_DIGIT} oh {_DIGIT}(?! {_ANY_DIGIT}))", _year),
        (rf"\S* ((?!oh oh){_ANY_DIGIT}(?: {_ANY_DIGIT}){{2,}})", _digits),
        (
            rf"\S* ({ordinal})",
            lambda said: _nth(ordinals[said]) * (ordinals[said] > _LEAST_IN_DIGITS and said != "thirty second"),
        ),
        (rf"\S* ({_NUMBER})", _plain),
    ]
    return [(re.compile(f"{pattern}(?= |$)"), write) for pattern, write in rules]


def _whole(said: str) -> int:
    return value_of(map(language_of().numerals.worth, said.split()))


def _digits(said: str) -> str:
    return "".join(str(_whole(word)) for word in said.split())


def _number(said: str) -> str:
    """A round number of millions keeps that word."""
    rest, _, last = said.rpartition(" ")
    if last in ("million", "billion") and not re.search("illion|thousand", rest):
        return f"{_number('one' if rest == 'a' else rest)} {last}"
    whole, _, fraction = said.partition(" point ")
    return f"{_whole(whole):,}" + f".{_digits(fraction)}" * bool(fraction)


def _plain(said: str) -> str:
    """One to nine stay words, and so does "a hundred"."""
    stays = (" " not in said and _whole(said) < _LEAST_IN_DIGITS) or re.fullmatch(r"a \w+", said)
    return "" if stays else _number(said)


def _year(said: str) -> str:
    first, rest = said.split(" ", 1)
    return str(_whole(said)) if "thousand" in said else f"{_whole(first)}{_whole(rest):02}"


def _time(hour: str, minutes: str | None) -> str:
    return f"{_whole(hour)}" + (f":{_whole(minutes):02}" if minutes else "")


def _money(amount: str, currency: str, cents: str | None) -> str:
    return f"{_CURRENCIES[currency]}{_number(amount)}" + (f".{_whole(cents):02}" if cents else "")


def _nth(number: int) -> str:
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
