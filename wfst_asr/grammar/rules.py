"""The rule tree that every grammar format parses to."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wfst_asr.errors import GrammarError, Place
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.tags import Op, Tag

MAX_ARCS = 5_000_000
MAX_NESTING = 100
MAX_REPEAT = 10_000
MAX_TOKEN = 200
GARBAGE_COST = 4.0
SIGNS_ALOUD = {sign: f"<sign {sign}>" for sign in ".+-*/"}
"""Tokens that are the language's words for a sign of arithmetic, and never silent. No other token has a space in it."""


@dataclass(frozen=True, slots=True)
class Series:
    items: Sequence[Expansion]


@dataclass(frozen=True, slots=True)
class Choice:
    options: Sequence[Expansion]
    costs: Sequence[float]


@dataclass(frozen=True, slots=True)
class Repeat:
    body: Expansion
    least: int
    most: int | None
    probability: float | None = None
    """Of one more turn, once there have been `least`. With none given, turns are free."""


@dataclass(slots=True)
class Reference:
    name: str
    """As written, until the reader has resolved it to a key of `RuleSet.rules`."""
    place: Place


@dataclass(frozen=True, slots=True)
class Machine:
    """A ready-made acceptor over `words`."""

    table: ArcTable
    words: Sequence[str]


@dataclass(frozen=True, slots=True)
class Automaton:
    """Expansions, each with its cost, on arcs from state 0 to state 1."""

    states: int
    arcs: Sequence[tuple[int, int, Expansion, float]]


@dataclass(frozen=True, slots=True)
class Jump:
    """A recursive reference that has become an arc of a loop."""

    name: str


Expansion = str | Tag | Series | Choice | Repeat | Reference | Machine | Automaton | Jump
"""A string is one written token, and a `Tag` matches no words."""

NULL = Series(())
VOID = Choice((), ())


@dataclass(frozen=True)
class Rule:
    body: Expansion
    place: Place


@dataclass
class RuleSet:
    source: str
    rules: dict[str, Rule] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)
    """The rules that may match a whole utterance. Each is an intent, unless its name is empty."""
    scoped: bool = False
    """Whether each rule has an `out` of its own, as in SRGS with tags."""
    wake: str = ""
    """A phrase that must come before any of them."""
    notes: list[str] = field(default_factory=list)
    """What the author should know, such as a list that is empty."""
    lapses: list[tuple[str, Place]] = field(default_factory=list)
    """What the format's standard forbids, though its meaning is certain."""
    headers: list[Tag] = field(default_factory=list)
    acronyms: bool = False
    """Whether capitals mark an acronym. They also do wherever the rules have any small letter."""
    keypad: bool = False
    """Whether its tokens are a telephone's keys."""
    language: str = ""
    """Its tag, if it has been named."""

    @property
    def references(self) -> set[str]:
        return {leaf.name for rule in self.rules.values() for leaf in leaves(rule.body) if isinstance(leaf, Reference)}


def series(items: Sequence[Expansion]) -> Expansion:
    return items[0] if len(items) == 1 else Series(items)


def choice(options: Sequence[Expansion], weights: Sequence[float] | None = None) -> Expansion:
    """Alternatives with their weights normalised. One that weighs nothing cannot be said."""
    if weights is None:
        return options[0] if len(options) == 1 else Choice(options, [math.log(len(options) or 1)] * len(options))
    kept = [(option, weight) for option, weight in zip(options, weights, strict=True) if weight > 0]
    total = sum(weight for _, weight in kept)
    return Choice([option for option, _ in kept], [math.log(total) - math.log(weight) for _, weight in kept])


def optional(body: Expansion) -> Expansion:
    return Repeat(body, 0, 1)


def repeat(body: Expansion, counts: str, chance: str | None, place: Place) -> Repeat:
    """A repeat as SRGS writes it."""
    if not (found := re.fullmatch(r"\s*([0-9]{1,20})\s*(?:(-)\s*([0-9]{1,20})?)?\s*", counts)):
        raise GrammarError(f"a repeat is written as 2, 0-1 or 1-, not '{counts[:40]}'", place)
    least = int(found[1])
    most = int(found[3]) if found[3] else None if found[2] else least
    probability = None if chance is None else weight_of(chance, place)
    if most is not None and most < least:
        raise GrammarError(f"the repeat {least}-{most} runs backwards", place)
    if max(least, most or 0) > MAX_REPEAT:
        raise GrammarError(f"a repeat is past the limit of {MAX_REPEAT:,}", place)
    if probability is not None and probability > 1:
        raise GrammarError("a repeat probability must be between 0 and 1", place)
    return Repeat(body, least, most, probability)


def enclosed(body: Expansion, closing: Tag) -> Expansion:
    return Series((Tag(Op.OPEN), body, closing))


def as_written(words: Expansion, text: str) -> Expansion:
    """Words that are written as that text, and are worth it to a slot."""
    return Series((Tag(Op.SPOKEN), words, Tag(Op.VALUE, "", text)))


def scoped(name: str, body: Expansion) -> Expansion:
    return Series((Tag(Op.CALL, name), body, Tag(Op.RETURN)))


def weight_of(text: str, place: Place) -> float:
    try:
        weight = float(text.strip().rstrip("fF"))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < 1e30:
        raise GrammarError(f"a weight must be a number such as 2 or 0.5, not '{text}'", place)
    return weight


def check_nesting(depth: int, place: Place) -> None:
    if depth > MAX_NESTING:
        raise GrammarError(f"nested past the limit of {MAX_NESTING} levels", place)


def parts_of(expansion: Expansion) -> Sequence[Expansion] | None:
    """None for a leaf."""
    match expansion:
        case str() | Tag():
            return None
        case Series(items=parts) | Choice(options=parts):
            return parts
        case Repeat():
            return [expansion.body]
        case Automaton():
            return [arc[2] for arc in expansion.arcs]
    return None


def leaves(expansion: Expansion) -> Iterator[Expansion]:
    """Everything in an expansion that holds no other, left to right."""
    pending: list[Expansion] = [expansion]
    while pending:
        if (parts := parts_of(node := pending.pop())) is None:
            yield node
        else:
            pending += reversed(parts)
