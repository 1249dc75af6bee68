"""Ranges of numbers, as rules. Each word is tagged with its value, and `value_of` sums them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from wfst_asr.errors import GrammarError
from wfst_asr.grammar.rules import NULL, Choice, Expansion, Series, choice, enclosed, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.language import Language
from wfst_asr.text.numerals import Numerals, Scale, ways

RANGE = re.compile(r"(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})")
MAX_NUMBER = 10**12 - 1
_LARGEST_JOINED, _MOST_LISTED = 2_100, 10_001


def number_range(low: int, high: int, language: Language) -> Expansion:
    """Every integer from `low` to `high`, each as likely as the next, in a size that grows with their digits."""
    if not -MAX_NUMBER <= low <= high <= MAX_NUMBER:
        raise GrammarError(f"the range {low}..{high} must run upwards, within the limit of ±{MAX_NUMBER:,}")
    if not (numerals := language.numerals).small:
        raise GrammarError(f"Unicode's CLDR has no number words for {language.name}; write them out")
    if low < 0 and not numerals.minus:
        raise GrammarError(f"Unicode's CLDR has no word for minus in {language.name}; write it out")
    if not numerals.scales and high - low >= _MOST_LISTED:
        raise GrammarError(f"in {language.name}, the range {low}..{high} is past the limit of {_MOST_LISTED:,} numbers")
    options: list[tuple[Expansion, int]] = []
    if low < 0:
        below = Series((_worth(-1, numerals.minus), _numbers(max(1, -high), -low, numerals)))
        options.append((below, min(high, -1) - low + 1))
    if high >= 0:
        options.append((_numbers(max(low, 0), high, numerals), high - max(low, 0) + 1))
    if (from_ := max(low, 1_100)) <= (to := min(high, numerals.hundreds_to)):
        options.append((_numbers(from_, to, numerals, largest_scale=100), (to - from_) // 4 + 1))
    if numerals.pairs and (from_ := max(low, 101)) <= to:
        options.append((_pairs(from_, to, numerals), (to - from_) // 4 + 1))
    return enclosed(_weighted(options), Tag(Op.NUMBER))


def _numbers(low: int, high: int, numerals: Numerals, largest_scale: int = MAX_NUMBER) -> Expansion:
    options: list[tuple[Expansion, int]] = []
    if largest_scale > 100 and (joined := list(_joined(range(low, min(high, _LARGEST_JOINED) + 1), numerals))):
        options.append((Series((Tag(Op.OPEN), choice(joined))), len(joined)))
    for scale in numerals.scales:
        while scale.value <= largest_scale and high >= max(scale.value, low):
            bottom, top, least, most = _top_blocks(low, high, scale.value)
            rest = Series((_said(ways(scale.then)), _numbers(max(least, 1), most, numerals))) if most else NULL
            whole = Series((_times(bottom, top, scale, numerals), choice([rest, NULL], [most, not least])))
            options.append((whole, (top - bottom + 1) * (most - least + 1)))
            high = bottom * scale.value - 1
    if small := [
        Series((_said(numerals.cardinals(value)), Tag(Op.VALUE, "", value))) for value in range(low, high + 1)
    ]:
        options.append((Series((Tag(Op.OPEN), choice(small))), len(small)))
    return _weighted(options)


def _top_blocks(low: int, high: int, size: int) -> tuple[int, int, int, int]:
    """The top of a range: whole blocks together, or a part of one. The first and last block, and the span in each."""
    top, whole_from = high // size, max(-(-low // size), 1)
    bottom = whole_from if high % size == size - 1 and whole_from <= top else top
    return bottom, top, max(low - bottom * size, 0), high % size


def _times(bottom: int, top: int, scale: Scale, numerals: Numerals) -> Expansion:
    """From `bottom` to `top` times the scale."""
    named = [count for count in range(bottom, min(top, 9) + 1) if scale.times(count)]
    options = [(Series((_worth(count, *scale.times(count)), _worth(scale.value, ""))), 1) for count in named]
    if (bottom := bottom + len(named)) <= top:
        counted = Series((_numbers(bottom, top, numerals), _worth(scale.value, *ways(scale.many))))
        options.append((counted, top - bottom + 1))
    return _weighted(options)


def _pairs(low: int, high: int, numerals: Numerals) -> Expansion:
    """As years and room numbers are said: "nineteen eighty four", "one oh five"."""
    options: list[tuple[Expansion, int]] = []
    while high >= low:
        bottom, top, least, most = _top_blocks(low, high, 100)
        ends: list[tuple[Expansion, int]] = []
        if (least := max(least, 1)) <= (last_digit := min(most, 9)):
            ends.append((Series((numerals.digit_zero, _numbers(least, last_digit, numerals))), last_digit - least + 1))
        if most >= 10:
            ends.append((_numbers(max(least, 10), most, numerals), most - max(least, 10) + 1))
        if ends:
            pair = Series((_numbers(bottom, top, numerals), _worth(100, ""), _weighted(ends)))
            options.append((pair, (top - bottom + 1) * (most - least + 1)))
        high = bottom * 100 - 1
    return _weighted(options)


def _joined(numbers: range, numerals: Numerals) -> Iterator[Expansion]:
    """Numbers as single words. Like all written forms, they are heard only where the lexicon has them."""
    for number in numbers if numerals.joined else ():
        for word in numerals.as_one_word(number):
            yield Series((Tag(Op.WRITTEN, word), Tag(Op.VALUE, "", number)))


def _worth(value: int, *said: str) -> Expansion:
    return enclosed(_said(said), Tag(Op.VALUE, "", value))


def _said(said: Iterable[str]) -> Expansion:
    """The ways to say one thing cost nothing to choose among."""
    options = [series(way.split()) for way in said]
    return Choice(options, [0.0] * len(options))


def _weighted(options: Iterable[tuple[Expansion, int]]) -> Expansion:
    options = list(options)
    return choice([option for option, _ in options], [count for _, count in options])
