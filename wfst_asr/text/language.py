"""What rejection needs to know of a language: which words turn a command's meaning, and which carry none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wfst_asr.text.numerals import TENS, UNITS


@dataclass(frozen=True, eq=False)
class Language:
    negations: Sequence[str]
    """These may stand anywhere in a command."""
    leading_negations: Sequence[str]
    """These negate a command even across a pause before it."""
    negated_forms: Sequence[Sequence[str]]
    numbers: Sequence[str]
    number_endings: Sequence[str]
    """What may follow a number word within one number."""
    contrasts: Sequence[Sequence[str]]
    """Words of which a speaker means just one: opposites, units, days. Inflections are written as `hour/hours`."""
    opposing_prefixes: Sequence[str]
    inflections: Sequence[str]
    function_words: frozenset[str]

    def negated(self, word: str) -> list[str]:
        return [negative for positive, negative in self.negated_forms if word == positive]

    def opposites(self, word: str) -> Iterator[str]:
        """Some are not words; the lexicon decides."""
        for group in self.contrasts:
            if any(word in forms.split("/") for forms in group):
                yield from (one for forms in group if word not in forms.split("/") for one in forms.split("/"))
        if word in self.function_words or word in self.numbers or len(word) < 3:
            return
        stems = [word.removeprefix(prefix) for prefix in self.opposing_prefixes if word.startswith(prefix)]
        stems = [stem for stem in stems if len(stem) > 2]
        yield from stems
        for stem in word, *stems:
            yield from (prefix + stem for prefix in self.opposing_prefixes if prefix + stem != word)

    def inflects(self, word: str, other: str) -> bool:
        """Whether the two are forms of one word."""
        shorter, longer = sorted((word, other), key=len)
        return longer.startswith(shorter) and longer[len(shorter) :] in self.inflections


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split(",")]


ENGLISH = Language(
    negations="not don't never no".split(),
    leading_negations="not don't never".split(),
    negated_forms=_groups(
        "can can't, can cannot, do don't, does doesn't, did didn't, is isn't, are aren't, was wasn't, were weren't, "
        "will won't, would wouldn't, could couldn't, should shouldn't, have haven't, has hasn't, had hadn't, "
        "with without, ever never, always never, now not"
    ),
    numbers=[*UNITS, *TENS.values(), *"hundred thousand million point half minus double".split()],
    number_endings=[*UNITS[1:10], "hundred", "thousand"],
    contrasts=_groups(
        "on off up down, in out, open close shut, start stop, left right, yes no, more less, high low, higher lower, "
        "raise lower, hot cold, warmer cooler, louder quieter, brighter dimmer darker, before after, above below, "
        "over under, next previous last, forward/forwards back/backward/backwards, add remove, buy sell, plus minus, "
        "accept reject, upstairs downstairs, inside outside, import export, include exclude, "
        "today tomorrow tonight yesterday, morning afternoon evening, "
        "monday tuesday wednesday thursday friday saturday sunday, "
        "second/seconds minute/minutes hour/hours day/days week/weeks month/months year/years, "
        "percent degree/degrees, celsius fahrenheit, dollar/dollars cent/cents euro/euros pound/pounds, "
        "gram/grams kilogram/kilograms milligram/milligrams ounce/ounces pound/pounds, "
        "liter/liters milliliter/milliliters gallon/gallons ounce/ounces, "
        "meter/meters centimeter/centimeters millimeter/millimeters kilometer/kilometers "
        "mile/miles inch/inches foot/feet"
    ),
    opposing_prefixes="un dis de in en non".split(),
    inflections="s es 's s' ' d ed".split(),
    function_words=frozenset(
        "a an the this that these those some any my our your his her its their me us i we you he she it they them "
        "i'd i'll i'm i've it's that's let's we'd we'll of to for at by with from as and or but so then there "
        "is are am was were be been do does did have has had can could may might shall should will would "
        "please thanks thank just like want get give uh um".split()
    ),
)
