"""Which English words have capitals inside a sentence. `tools/build_capitals.py` counted them in Wikipedia."""

from __future__ import annotations

import lzma
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from pathlib import Path

TABLE = Path(__file__).parents[1] / "models" / "en-capitals.xz"
"""Sorted lines of a key, a tab and its usual form. A key is a word, or a pair that is not written as its words are."""


def with_capitals(words: Sequence[str]) -> list[str]:
    """
    >>> with_capitals("i left new york for a new job".split())
    ['I', 'left', 'New', 'York', 'for', 'a', 'new', 'job']
    """
    forms = [
        _form(word) or ((stem := _form(word[:-2])) and f"{stem}'s") * word.endswith("'s") or word for word in words
    ]
    votes: list[list[str]] = [[] for _ in words]
    for at in range(len(words) - 1):
        for place, form in enumerate(_form(f"{words[at]} {words[at + 1]}").split(), at):
            votes[place] += [form] * (form != forms[place])
    return [next(iter(others), form) for others, form in zip(votes, forms, strict=True)]


def _form(key: str) -> str:
    lines = _lines()
    found, _, form = lines[bisect_left(lines, f"{key}\t", hi=len(lines) - 1)].partition("\t")
    return form if found == key else ""


@cache
def _lines() -> list[str]:
    return lzma.decompress(TABLE.read_bytes()).decode().split("\n")
