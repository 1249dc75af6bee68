"""Lists of phrases: as a whole grammar, or as the values of a slot."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.grammar.rules import Expansion, Rule, RuleSet, Series, as_written, choice, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.io.files import read_text
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.lines import read_entries, structure_in
from wfst_asr.text.spoken import can_be_said

Listed = os.PathLike[str] | str | Mapping[str, Any] | Iterable[str | tuple[str, Any]]
"""The path of a list file, phrases, or spoken forms with their written ones."""
SlotValues = Listed | NGramModel


def slot_list(values: Listed) -> tuple[Expansion, list[str]]:
    """The list as a rule's body, and what its author should know."""
    entries: Iterable[tuple[Any, Any]]
    notes: list[str] = []
    if isinstance(values, os.PathLike | str):
        lines, notes = read_entries(read_text(values, GrammarError), os.fspath(values))
        entries = (line[1:] for line in lines)
    elif isinstance(values, Mapping):
        entries = values.items()
    elif isinstance(values, Iterable) and not isinstance(values, bytes):
        entries = [(one[0], one[-1]) if one and isinstance(one, tuple | list) else (one, None) for one in values]
        # A program's list is data, where one odd title must not cost the rest.
        if odd := [repr(one) for one, written in entries if written is None and structure_in(str(one))]:
            notes = [f"these entries are each read as one phrase; a mapping gives written forms: {some_of(odd, 3)}"]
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
            is_as_written = " ".join(words) == str(spoken).strip()  # and not with two spaces, or a tab
            plain.append(series(words) if is_as_written else as_written(series(words), str(spoken).strip()))
        else:
            rewritten.append(Series((*words, Tag(Op.VALUE, "", written))))
    # All rewritten entries share one opening tag, so that their first words leave one state.
    body = choice([choice(plain), Series((Tag(Op.OPEN), choice(rewritten)))], [len(plain), len(rewritten)])
    return body, notes + [f"list entries with nothing to say are left out: {some_of(silent, 8)}"] * bool(silent)


def phrase_rules(text: str, name: str) -> RuleSet:
    """A grammar of whole phrases. In `lights on -> switch_on`, the right side is the intent."""
    phrases: dict[tuple[str | Tag, ...], None] = {}
    entries, notes = read_entries(text, name)
    for _, spoken, intent in entries:
        if any(map(can_be_said, words := spoken.split())):  # a line of dashes is only a divider
            phrases[*words, *([Tag(Op.INTENT, intent)] if intent else [])] = None
    if not phrases:
        raise GrammarError("the grammar is empty", Place(name))
    return RuleSet(name, {"": Rule(choice([Series(phrase) for phrase in phrases]), Place(name))}, [""], notes=notes)
