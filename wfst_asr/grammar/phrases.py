"""Lists of phrases: as a whole grammar, or as the values of a slot."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wfst_asr.errors import GrammarError, Place
from wfst_asr.files import numbered_lines, read_text
from wfst_asr.grammar.rules import Expansion, Rule, RuleSet, Series, choice, series
from wfst_asr.grammar.tags import Op, Tag

SlotValues = os.PathLike[str] | str | Mapping[str, Any] | Iterable[str]
"""The path of a list file, a mapping from spoken to written forms, or phrases."""


def slot_list(values: SlotValues) -> Expansion:
    entries: Iterable[tuple[str, Any]]
    if isinstance(values, os.PathLike | str):
        entries = _entries(read_text(values, GrammarError), os.fspath(values))
    else:
        entries = values.items() if isinstance(values, Mapping) else ((phrase, None) for phrase in values)
    plain: list[Expansion] = []
    rewritten: list[Expansion] = []
    seen = set()
    for spoken, written in entries:
        if not isinstance(written, str | int | float | None):
            raise GrammarError(f"the written form of '{spoken}' must be text or a number")
        words = str(spoken).split()
        if words and (entry := (*words, written)) not in seen:
            seen.add(entry)
            if written is None:
                plain.append(series(words))
            else:
                rewritten.append(Series((*words, Tag(Op.VALUE, "", written))))
    # All rewritten entries share one opening tag, so that their first words leave one state.
    return choice([choice(plain), Series((Tag(Op.OPEN), choice(rewritten)))], [len(plain), len(rewritten)])


def phrase_rules(text: str, name: str) -> RuleSet:
    """A grammar of whole phrases. In `lights on -> switch_on`, the right side is the intent."""
    return listed_rules(dict(_entries(text, name)), name)


def listed_rules(intents: Mapping[str, str | None], name: str) -> RuleSet:
    phrases = [
        Series((*phrase.split(), *([Tag(Op.INTENT, intent)] if intent else [])))
        for phrase, intent in intents.items()
        if phrase.split()
    ]
    if not phrases:
        raise GrammarError("the grammar is empty", Place(name))
    return RuleSet(name, {"": Rule(choice(phrases), Place(name))}, [""])


def _entries(text: str, name: str) -> Iterator[tuple[str, str | None]]:
    for number, line in numbered_lines(text):
        if line.split()[:1] in (["#"], ["//"]):
            continue
        spoken, arrow, written = (part.strip() for part in line.partition("->"))
        if arrow and not (spoken and written):
            raise GrammarError(
                "'->' needs what is said on its left and what is written on its right", Place(name, number)
            )
        yield spoken, written or None
