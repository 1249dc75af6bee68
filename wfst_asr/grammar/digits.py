"""Where a grammar has digits in a row, people also say "double seven"; and which slots hold numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from wfst_asr.grammar.ranges import RANGE
from wfst_asr.grammar.rules import Choice, Expansion, Reference, Repeat, Rule, Series, leaves, parts_of
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.numerals import Numerals

MULTIPLE_COST = 3.0
_DEEPEST = 12


def digit_words(numerals: Numerals) -> frozenset[str]:
    """None in a language that has no word for a doubled digit."""
    spoken = [way for said in numerals.small[:10] for way in said]
    return frozenset([*spoken, *"0123456789", numerals.digit_zero, "o"] if numerals.repeats else ())


def is_digit(expansion: Expansion, rules: Mapping[str, Rule], words: frozenset[str], depth: int = 0) -> bool:
    """Whether it matches exactly one word, which is a digit."""
    match expansion if depth < _DEEPEST else None:
        case str(token):
            bounds = RANGE.fullmatch(token)
            return words.issuperset(bounds.groups()) if bounds else token.lower() in words
        case Reference(name):
            return is_digit(rules[name].body, rules, words, depth + 1)
        case Choice(options):
            return 0 < len(options) <= 24 and all(is_digit(option, rules, words, depth + 1) for option in options)
        case Series(items):
            said = [item for item in items if not isinstance(item, Tag) or item.op == Op.PART]
            return len(said) == 1 and is_digit(said[0], rules, words, depth + 1)
    return False


def multiple(word: str, times: int, digit: Expansion) -> Expansion:
    return Series((Tag(Op.DOUBLE, word), word, digit, Tag(Op.TIMES, "", times)))


def with_runs(items: Sequence[Expansion], rules: Mapping[str, Rule], words: frozenset[str]) -> Iterator[Expansion]:
    """`<digit> <digit> <digit>` as the repeat that it is."""
    for _, group in groupby(items, lambda item: item.name if isinstance(item, Reference) else object()):
        run = list(group)
        yield from [Repeat(run[0], len(run), len(run))] if len(run) > 1 and is_digit(run[0], rules, words) else run


def numeric_slots(rules: Mapping[str, Rule], callees_first: Sequence[str]) -> list[Tag]:
    """A mark for each slot that a range can fill."""
    ranged: set[str] = set()

    def has_range(expansion: Expansion) -> bool:
        return any(
            leaf.name in ranged
            if isinstance(leaf, Reference)
            else isinstance(leaf, str) and ".." in leaf and bool(RANGE.fullmatch(leaf))
            for leaf in leaves(expansion)
        )

    slots = {}
    for name in callees_first:
        if not name.startswith(SCHEME) and has_range(rules[name].body):  # a built-in type has its own format
            ranged.add(name)
            pending = [rules[name].body]
            while pending:
                match node := pending.pop():
                    case Series([Tag(Op.OPEN), body, Tag(Op.SLOT, slot, None)]) if has_range(body):
                        slots[slot] = Tag(Op.NUMERIC, slot)
                pending += parts_of(node) or ()
    return list(slots.values())
