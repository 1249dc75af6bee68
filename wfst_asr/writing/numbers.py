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
_HUNDREDS = f"(?:(?:{_DIGIT}|a) hundred(?: (?:and )?{_SMALL})?|{_SMALL})"
_SCALES = "trillion", "billion", "million", "thousand"
_LARGER = [f"(?:(?:{_HUNDREDS}|a) {scale} (?:and )?)?" for scale in _SCALES]
_ROUND = "|".join(f"{''.join(_LARGER[:at])}(?:{_HUNDREDS}|a) {scale}" for at, scale in reversed([*enumerate(_SCALES)]))
_WHOLE = f"(?:{''.join(_LARGER)}{_HUNDREDS}|{_ROUND}|{_PAIR} hundred(?: (?:and )?{_SMALL})?|zero)"
_NUMBER = f"{_WHOLE}(?: point(?: {_ANY_DIGIT})+(?: million| billion| trillion)?)?"
_NUMBER_WORD = (
    f"(?:{_ANY_DIGIT}|{_TEEN}|{_TENS}|hundred|{'|'.join(_SCALES)}|point|third|fourth|fifth|sixth|seventh|eighth|ninth)"
)
_UNIT = (
    r"(?:(?:second|minute|hour|day|week|month|year|dollar|euro|pound|mile|meter|time|degree)s?|percent|people|feet)\b"
)
_YEAR = f"(?:(?!ten|eleven|twelve){_TEEN}|twenty) (?:{_PAIR}|oh {_DIGIT})|two thousand(?: and)? {_SMALL}"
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

    A run of number words that is not one number, as in "two ten minute breaks", stays in words.

    >>> list(written_numbers("pay twenty five dollars by may fifth".split()))
    [(1, 4, '$25'), (5, 7, 'May 5')]
    """
    at, rules, is_number = 0, _rules(), re.compile(f"{_NUMBER_WORD}|half").fullmatch
    while at < len(words):
        text = " ".join([words[at - 1] if at else "", *words[at : at + 40]])
        tried = () if at and is_number(words[at - 1]) else ((pattern.match(text), write) for pattern, write in rules)
        found = [(match, write) for match, write in tried if match]
        count = 1
        if found:
            match, write = max(found, key=lambda one: one[0].end())
            count = match[0].count(" ")
            if written := write(*match.groups()):
                yield at, at + count, written
        at += count


@cache
def _rules() -> list[_Rule]:
    """Each pattern starts with the word before. The longest match wins, and then the first."""
    ordinals = {way: number for number in range(1, 100) for way in language_of().numerals.ordinals(number)}
    ordinal = "|".join(way for way, number in reversed(ordinals.items()) if number > 10 and not way.endswith("second"))
    day = "|".join(way for way, number in reversed(ordinals.items()) if number <= 31)
    decades, dated = language_of().written.decades.split(), "(?:in|on|by|of|since|until|from|is|was|year|day)"

    def date(month: str, said: str, year: str | None = None) -> str:
        return f"{month.title()} {ordinals[said]}" + (f", {_year(year)}" if year else "")

    rules: list[tuple[str, Callable[..., str]]] = [
        (
            rf"\S* ({_HOUR})(?: ({_MINUTES}))? ([ap])\.? ?m\.?(?! i\b)",
            lambda *parts: f"{_time(*parts[:2])} {parts[2].upper()}M",
        ),
        (rf"\S* ({_HOUR}) o'clock", lambda hour: f"{_whole(hour)} o'clock"),
        (rf"(?:at|until|till|by|before|after|is|it's|around) ({_HOUR}) ({_MINUTES})(?! {_UNIT})", _time),
        (rf"(?:{dated}|\w+day|(?=[ ])|\S+(?! may| march)) ({_MONTH}) (?:the )?({day})", date),
        (rf"\S* ({_MONTH}) (?:the )?({day}) ({_YEAR})", date),
        (rf"\S* ({day}) of ({_MONTH})", lambda said, month: f"{_nth(ordinals[said])} of {month.title()}"),
        (rf"\S* ({_NUMBER}) (dollar|euro)s?(?: (?:and )?({_SMALL})(?: cents?|$|(?= each| a | per)))?", _money),
        (rf"\S* ({_DIGIT} {_PAIR}) (dollar|euro)s", lambda said, currency: _CURRENCIES[currency] + _year(said)),
        (rf"\S* ({_NUMBER}) (?:percent|per cent)", lambda number: f"{_number(number)}%"),
        (
            rf"\S* ({_TEEN}|twenty) ({'|'.join(decades)})",
            lambda first, said: f"{_whole(first)}{decades.index(said) + 2}0s",
        ),
        (rf"\S* ({_YEAR})(?! {_UNIT})", _year),
        (rf"{dated} (two thousand|(?:eighteen|nineteen) hundred(?: (?:and )?{_SMALL})?)(?! {_UNIT})", _year),
        (rf"(?:room|number|flight|route|gate|suite|apartment) ({_DIGIT} {_PAIR})", _year),
        (rf"\S* ((?!oh oh){_ANY_DIGIT}(?: {_ANY_DIGIT}){{2,}})", _digits),
        (rf"\S* ({ordinal})", lambda said: _nth(ordinals[said])),
        (rf"(?!at one point)\S* ({_NUMBER})(?! first| second )", _plain),
    ]
    return [(re.compile(rf"{pattern}(?= |$)(?! {_NUMBER_WORD}\b)"), write) for pattern, write in rules]


def _whole(said: str) -> int:
    return value_of(10**12 if word == "trillion" else language_of().numerals.worth(word) for word in said.split())


def _digits(said: str) -> str:
    return "".join(str(_whole(word)) for word in said.split())


def _number(said: str) -> str:
    """A round number of millions keeps that word."""
    rest, _, last = said.rpartition(" ")
    if last in _SCALES[:3] and not re.search("illion|thousand", rest):
        return f"{_number('one' if rest == 'a' else rest)} {last}"
    whole, _, fraction = said.partition(" point ")
    return f"{_whole(whole):,}" + f".{_digits(fraction)}" * bool(fraction)


def _plain(said: str) -> str:
    """One to nine stay words, and so does "a hundred"."""
    stays = (" " not in said and _whole(said) < _LEAST_IN_DIGITS) or re.fullmatch(r"a \w+", said)
    return "" if stays else _number(said)


def _year(said: str) -> str:
    first, rest = said.split(" ", 1)
    return str(_whole(said)) if re.search("hundred|thousand", said) else f"{_whole(first)}{_whole(rest):02}"


def _time(hour: str, minutes: str | None) -> str:
    return f"{_whole(hour)}" + (f":{_whole(minutes):02}" if minutes else "")


def _money(amount: str, currency: str, cents: str | None) -> str:
    return f"{_CURRENCIES[currency]}{_number(amount)}" + (f".{_whole(cents):02}" if cents else "")


def _nth(number: int) -> str:
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
