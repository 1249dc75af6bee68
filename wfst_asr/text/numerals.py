"""English number words, and the integer that a run of them names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

UNITS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = dict(zip(range(20, 100, 10), "twenty thirty forty fifty sixty seventy eighty ninety".split(), strict=True))
SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}

_VALUES = {word: value for value, word in [*enumerate(UNITS), *TENS.items(), *SCALES.items()]} | {"a": 1}


def value_of(words: Iterable[str]) -> int:
    total, group, sign = 0, 0, 1
    for word in words:
        value = _VALUES.get(word, 0)
        if word == "minus":
            sign = -1
        elif value > 100:
            total, group = total + group * value, 0
        else:
            group = group * 100 if value == 100 else group + value
    return sign * (total + group)


def integer_of(value: Any) -> Any:
    """Digits, or the words of a number below a hundred, as an integer. Anything else stays as it is."""
    if not isinstance(value, str):
        return value
    if re.fullmatch("-?[0-9]{1,18}", value):
        return int(value)
    *tens, last = words = value.lower().split() or [""]
    is_number = (
        last in (*UNITS, *TENS.values()) if not tens else " ".join(tens) in TENS.values() and last in UNITS[1:10]
    )
    return value_of(words) if is_number else value
