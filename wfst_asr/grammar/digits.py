"""Where a grammar has digits in a row, people also say "double seven"; and which slots hold numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from wfst_asr.grammar.ranges import RANGE
from wfst_asr.grammar.rules import Choice, Expansion, Reference, Repeat, Rule, Series, leaves, parts_of
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.numerals import UNITS

MULTIPLES = {"double": 2, "triple": 3}
MULTIPLE_COST = 3.0
_DIGITS = {*UNITS[:10], *"0123456789", "oh", "o"}
_DEEPEST = 12


def is_digit(expansion: Expansion, rules: Mapping[str, Rule], depth: int = 0) -> bool:
    """Whether it matches exactly one word, which is a digit."""
    match expansion if depth < _DEEPEST else None:
        case str(token):
            bounds = RANGE.fullmatch(token)
            return all(len(bound) == 1 for bound in bounds.groups()) if bounds else token.lower() in _DIGITS
        case Reference(name):
            return is_digit(rules[name].body, rules, depth + 1)
        case Choice(options):
            return 0 < len(options) <= 24 and all(is_digit(option, rules, depth + 1) for option in options)
        case Series(items):
            said = [item for item in items if not isinstance(item, Tag) or item.op == Op.PART]
            return len(said) == 1 and is_digit(said[0], rules, depth + 1)
    return False


def multiple(word: str, digit: Expansion) -> Expansion:
    return Series((Tag(Op.DOUBLE), word, digit, Tag(Op.TIMES, "", MULTIPLES[word])))


def with_runs(items: Sequence[Expansion], rules: Mapping[str, Rule]) -> Iterator[Expansion]:
    """`<digit> <digit> <digit>` as the repeat that it is."""
    for _, group in groupby(items, lambda item: item.name if isinstance(item, Reference) else object()):
        run = list(group)
        yield from [Repeat(run[0], len(run), len(run))] if len(run) > 1 and is_digit(run[0], rules) else run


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
