"""Lists of phrases: as a whole grammar, or as the values of a slot."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.grammar.rules import Expansion, Rule, RuleSet, Series, choice, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.io.files import numbered_lines, read_text
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.spoken import can_be_said

Listed = os.PathLike[str] | str | Mapping[str, Any] | Iterable[str | tuple[str, Any]]
"""The path of a list file, phrases, or spoken forms with their written ones."""
SlotValues = Listed | NGramModel

_COMMENT = re.compile(r"^(?:#(?![0-9])|//).*|\s#\s*[^\s0-9].*")
_ARROW = re.compile("->|=>|→")
_QUOTED = re.compile('^["“]([^"“”]*)["”]$')
_RULE_SYNTAX = re.compile(r"[|\[\]{}]|<\S+>")


def slot_list(values: Listed) -> tuple[Expansion, list[str]]:
    """The list as a rule's body, and a note if any entries cannot be said."""
    entries: Iterable[tuple[Any, Any]]
    if isinstance(values, os.PathLike | str):
        entries = (entry[1:] for entry in list_entries(read_text(values, GrammarError), os.fspath(values)))
    elif isinstance(values, Mapping):
        entries = values.items()
    elif isinstance(values, Iterable) and not isinstance(values, bytes):
        entries = ((one[0], one[-1]) if one and isinstance(one, tuple | list) else (one, None) for one in values)
    else:
        raise GrammarError(f"a slot list is a file, a mapping or a list, not {type(values).__name__}")
    plain: list[Expansion] = []
    rewritten: list[Expansion] = []
    seen, silent = set(), []
    for spoken, written in entries:
        if spoken is None or isinstance(spoken, tuple | list):
            raise GrammarError(f"a list's entry must be text or a number, not {spoken!r}")
        if not isinstance(written, str | int | float | None):
            raise GrammarError(f"the written form of '{spoken}' must be text or a number")
        words = str(spoken).split()
        if not words or (entry := (*words, written)) in seen:
            continue
        seen.add(entry)
        if not any(map(can_be_said, words)):
            silent.append(str(spoken))
        elif written is None:
            plain.append(series(words))
        else:
            rewritten.append(Series((*words, Tag(Op.VALUE, "", written))))
    # All rewritten entries share one opening tag, so that their first words leave one state.
    body = choice([choice(plain), Series((Tag(Op.OPEN), choice(rewritten)))], [len(plain), len(rewritten)])
    return body, [f"list entries with nothing to say are left out: {some_of(silent, 8)}"] if silent else []


def phrase_rules(text: str, name: str) -> RuleSet:
    """A grammar of whole phrases. In `lights on -> switch_on`, the right side is the intent."""
    phrases: dict[tuple[str | Tag, ...], None] = {}
    for place, spoken, intent in list_entries(text, name):
        if found := _RULE_SYNTAX.search(spoken):
            raise GrammarError(f"'{found[0]}' means nothing in a list of phrases; write each out, or use JSGF", place)
        if any(map(can_be_said, words := spoken.split())):  # a line of dashes is only a divider
            phrases[*words, *([Tag(Op.INTENT, intent)] if intent else [])] = None
    if not phrases:
        raise GrammarError("the grammar is empty", Place(name))
    return RuleSet(name, {"": Rule(choice([Series(phrase) for phrase in phrases]), Place(name))}, [""])


def list_entries(text: str, name: str) -> Iterator[tuple[Place, str, str | None]]:
    """The spoken form on each line, and what follows its arrow."""
    lines = [(Place(name, number), _COMMENT.sub("", line).strip()) for number, line in numbered_lines(text)]
    lines = [(place, line) for place, line in lines if line]
    if lines and all(line.count("\t") == 1 and not _ARROW.search(line) for _, line in lines):
        raise GrammarError("a tab could part words or columns; put a space or '->' there", lines[0][0])
    for place, line in lines:
        spoken, *written = (_QUOTED.sub(r"\1", part.rstrip(" \t,;").strip()) for part in _ARROW.split(line, 1))
        if written and not (spoken and written[0]):
            raise GrammarError("'->' needs the spoken form on its left, and the written on its right", place)
        yield place, spoken, written[0] if written else None
