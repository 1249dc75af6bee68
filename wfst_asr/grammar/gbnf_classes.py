"""GBNF's classes of characters, such as `[a-h]` and `[0-9]+`, as people say them."""

from __future__ import annotations

import math
import re
import string
import unicodedata
from collections import deque
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from wfst_asr.errors import Place
from wfst_asr.grammar.parts import DICTATION_RULE
from wfst_asr.grammar.rules import NULL, SIGNS_ALOUD, Expansion, Reference, Repeat, Series, as_written, choice, series
from wfst_asr.grammar.text_pieces import GLUE
from wfst_asr.text.spoken import can_be_said

_DIGITS, _SMALL_LETTERS = frozenset(string.digits), frozenset(string.ascii_lowercase)
_MOST_MEMBERS = 256
_LISTED_DIGITS, _CARDINAL_DIGITS = 2, 9
"""Numbers up to the first length can be listed, as words. Past the second, they are said only digit by digit."""
_SPELLED_LETTERS = 4
"""A run of small letters that may be longer than this is a word."""
_NUMBER_MARK = 0xF0000
"""A character of private use from here on, and a zero, stand in a token for a number."""
_IN_NUMBER = "0-9\U000f0000-\U000ffffd"
_MARK = re.compile("[\U000f0000-\U000ffffd]0")
_POINT = rf"(?<![^\W\d])\.(?=[{_IN_NUMBER}])"
_PARTS = re.compile(f"{_MARK.pattern}|[0-9]+|{_POINT}|(?:(?!{_POINT})[^{_IN_NUMBER}])+")
_CURRENCIES = "$", "€", "£"
_MARKS_IN_NUMBERS, _APOSTROPHES = frozenset(".,:-"), frozenset("'’")


class Run(NamedTuple):
    """From `least` to `most` characters. With no `most`, any number."""

    first: frozenset[str]
    members: frozenset[str]
    """What the first character may be, and what each later one may be. They differ in `[1-9] [0-9]*`."""
    least: int = 1
    most: int | None = 1
    is_range: bool = False
    """Whether it was written with a range, as the letters of a code are, and not listed, as those of a word are."""

    @property
    def is_one_character(self) -> bool:
        return self.least == self.most == 1

    @property
    def is_number(self) -> bool:
        return self.members <= _DIGITS and self.most != 1

    @property
    def takes_cardinals(self) -> bool:
        """Whether every number of its length is one of its texts."""
        return self.members == _DIGITS and self.first >= _DIGITS - {"0"}

    @property
    def is_words(self) -> bool:
        return self.members >= _SMALL_LETTERS and (self.most or math.inf) > _SPELLED_LETTERS

    @property
    def is_spelled(self) -> bool:
        return self.is_range and any(map(str.isalpha, self.members))

    @property
    def is_word_edge(self) -> bool:
        """Whether it is spaces and punctuation. A single point, comma, colon or dash may be part of a number."""
        is_silent = not any(can_be_said(one) for one in self.members if not one.isspace())
        is_in_number = self.most == 1 and self.members <= _MARKS_IN_NUMBERS
        return is_silent and not is_in_number and not self.members <= _APOSTROPHES

    def joined(self, after: Run) -> Run | None:
        """The one run that this and the next make: `[1-9] [0-9]*` is a number, and `[A-Z] [a-z]+` a word."""
        least, most = self.least + after.least, self.most and after.most and self.most + after.most
        begins_number = self.first == _DIGITS or (self.first == _DIGITS - {"0"} and self.least > 0)
        is_any_digit_after = self.is_one_character or self.members == _DIGITS
        if begins_number and is_any_digit_after and after.first == _DIGITS:
            return Run(self.first, _DIGITS, least, most, is_range=True)
        if self.is_spelled and self.most == 1 and after.is_words:
            return after._replace(least=least, most=most, is_range=True)
        return None


def run_of(characters: Sequence[str | None]) -> Run | None:
    """From what is between the brackets, with None for the dash of a range. None if it is past any speaker's use."""
    members, rest, is_range = set[str](), deque(characters), False
    while rest:
        first = last = rest.popleft() or "-"
        if len(rest) >= 2 and rest[0] is None:
            rest.popleft()
            last, is_range = rest.popleft() or "-", True
        if ord(last) - ord(first) >= _MOST_MEMBERS:
            return None
        members.update(map(chr, range(ord(first), ord(last) + 1)))
    if not 0 < len(members) <= _MOST_MEMBERS:
        return None
    return Run(frozenset(members), frozenset(members), is_range=is_range)


def texts_of(members: frozenset[str]) -> list[str]:
    """What a class may add to the text. Capitals sound like small letters, and all white space is alike."""
    distinct = (" " if one.isspace() else one for one in members if one.lower() == one or one.lower() not in members)
    return sorted({one for one in distinct if unicodedata.category(one) != "Cc"})


def free_words(place: Place) -> Expansion:
    return Reference(DICTATION_RULE, place)


def one_character(run: Run) -> Expansion:
    """Each letter by its name."""
    return choice([one for one in texts_of(run.members) if can_be_said(one)])


class Numbers:
    """They stand in the text as marks, so that a token such as `-12.5` is whole before its words are chosen."""

    def __init__(self) -> None:
        self._runs: list[Run] = []

    def mark(self, run: Run) -> str:
        self._runs.append(run)
        return chr(_NUMBER_MARK + len(self._runs) - 1) + "0"

    def spell(self, token: str) -> Expansion:
        """A token with one short number is also listed, since only then can it be an ordinal or a time."""
        marks = _MARK.findall(token) if self._runs else []
        if not marks:
            return token
        listed = _texts(self._run(marks[0])) if len(marks) == 1 else []
        return choice([*(token.replace(marks[0], text) for text in listed), self._in_parts(token)])

    def _run(self, mark: str) -> Run:
        return self._runs[ord(mark[0]) - _NUMBER_MARK]

    def _in_parts(self, token: str) -> Expansion:
        first, *parts = _PARTS.findall(token)
        if first in _CURRENCIES:  # it is written first, and said last
            return _glued([as_written(NULL, first), *self._said(parts), as_written(first, "")])
        if first == "-":
            return _glued([SIGNS_ALOUD[first], *self._said(parts)])
        return _glued(self._said([first, *parts]))

    def _said(self, parts: Sequence[str]) -> list[Expansion]:
        said, is_fraction = list[Expansion](), False
        for number, part in enumerate(parts, 1):
            if is_point := part == "." and number < len(parts):
                said.append(SIGNS_ALOUD[part])
            elif _MARK.fullmatch(part):
                said.append(_digits(self._run(part)) if is_fraction else _number(self._run(part)))
            elif is_fraction and part.isdigit():
                said += list(part)
            else:
                said.append(part)
            is_fraction = is_point
        return said


def _texts(run: Run) -> list[str]:
    """All that a short number may be. None of a longer one."""
    if not run.most or run.most > _LISTED_DIGITS:
        return []
    places = [sorted(run.first), *[sorted(run.members)] * (run.most - 1)]
    lengths = range(max(run.least, 1), run.most + 1)
    return ["".join(digits) for length in lengths for digits in product(*places[:length])]


def _number(run: Run) -> Expansion:
    """As a cardinal, or digit by digit."""
    low = 10 ** (run.least - 1) if run.least > 1 else int("0" not in run.first)
    high = 10 ** min(run.most or _CARDINAL_DIGITS, _CARDINAL_DIGITS) - 1
    if run.takes_cardinals and low <= high:
        return choice([f"{low}..{high}", _digits(run)])
    return choice([*(text for text in _texts(run) if len(text) > 1), _digits(run)])


def _digits(run: Run) -> Expansion:
    later = Series((GLUE, choice(sorted(run.members))))
    return Series((choice(sorted(run.first)), Repeat(later, max(run.least - 1, 0), run.most and run.most - 1)))


def _glued(parts: Sequence[Expansion]) -> Expansion:
    return series([one for part in parts for one in (GLUE, part)][1:])
