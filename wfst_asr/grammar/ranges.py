"""Ranges of numbers, as rules."""

from __future__ import annotations

import re

from wfst_asr.errors import GrammarError
from wfst_asr.grammar.rules import NULL, Expansion, Series, choice, enclosed, optional
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.numerals import SCALES, TENS, UNITS

RANGE = re.compile(r"(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})")
MAX_NUMBER = 10**12 - 1

_UNSAID_HUNDRED = enclosed(NULL, Tag(Op.VALUE, "", "hundred"))


def number_range(low: int, high: int) -> Expansion:
    """Every integer from `low` to `high`, each as likely as the next, in a size that grows with their digits."""
    if not -MAX_NUMBER <= low <= high <= MAX_NUMBER:
        raise GrammarError(f"the range {low}..{high} must run upwards, within the limit of ±{MAX_NUMBER:,}")
    options: list[tuple[Expansion, int]] = []
    if low < 0:
        options.append((Series(("minus", _numbers(max(1, -high), -low))), min(high, -1) - low + 1))
    if high >= 0:
        options.append((_numbers(max(low, 0), high), high - max(low, 0) + 1))
    if (from_ := max(low, 1_100)) <= (to := min(high, 9_999)):  # "fifteen hundred"
        options.append((_numbers(from_, to, largest_scale=100), (to - from_) // 4 + 1))
    if (from_ := max(low, 101)) <= to:
        options.append((_pairs(from_, to), (to - from_) // 4 + 1))
    return enclosed(_weighted(options), Tag(Op.NUMBER))


def _numbers(low: int, high: int, largest_scale: int = MAX_NUMBER) -> Expansion:
    options: list[tuple[Expansion, int]] = []
    for scale, name in SCALES.items():
        while scale <= largest_scale and high >= max(scale, low):
            # Take off the top of the range: whole blocks of `scale` together, a part of one by itself.
            top, whole_from = high // scale, max(-(-low // scale), 1)
            bottom = whole_from if high % scale == scale - 1 and whole_from <= top else top
            least, most = max(low - bottom * scale, 0), high % scale
            count = _numbers(bottom, top)
            if bottom == 1:
                count = choice([count, "a"], [top, 1])
            rest: Expansion = Series((optional("and"), _numbers(max(least, 1), most))) if most else NULL
            rest = choice([rest, NULL], [most, 1]) if most and not least else rest
            options.append((Series((count, name, rest)), (top - bottom + 1) * (most - least + 1)))
            high = bottom * scale - 1
    for value in range(low, high + 1):
        tens, units = value - value % 10, value % 10
        options.append((UNITS[value] if value < 20 else Series((TENS[tens], UNITS[units])) if units else TENS[tens], 1))
    return _weighted(options)


def _weighted(options: list[tuple[Expansion, int]]) -> Expansion:
    return choice([option for option, _ in options], [count for _, count in options])


def _pairs(low: int, high: int) -> Expansion:
    """As years and room numbers are said: "nineteen eighty four", "one oh five"."""
    options: list[tuple[Expansion, int]] = []
    while high >= low:
        top, whole_from = high // 100, -(-low // 100)
        bottom = whole_from if high % 100 == 99 and whole_from <= top else top
        least, most = max(low - bottom * 100, 1), high % 100
        ends: list[tuple[Expansion, int]] = []
        ends += [(Series(("oh", _numbers(least, min(most, 9)))), min(most, 9) - least + 1)] * (least <= min(most, 9))
        ends += [(_numbers(max(least, 10), most), most - max(least, 10) + 1)] * (most >= 10)
        if ends:
            options.append(
                (
                    Series((_numbers(bottom, top), _UNSAID_HUNDRED, _weighted(ends))),
                    (top - bottom + 1) * (most - least + 1),
                )
            )
        high = bottom * 100 - 1
    return _weighted(options)
