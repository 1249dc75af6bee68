"""Files of one phrase a line: slot lists, phrase grammars and favoured phrases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.io.files import numbered_lines

_COMMENT = re.compile(r"^(?:#(?![0-9])|//).*|\s#\s*[^\s0-9].*")
_ARROW = re.compile("->|=>|→")
_QUOTED = re.compile('^["“]([^"“”]*)["”]$')
_STRUCTURE = re.compile(
    r"[|\[\]{}=]|<\S+>|->|→|(?<!\S)\$[^\W\d]\w*"  # alternatives, rules and values
    r"|^(?:[-*•]|[0-9]{1,3}\))(?=\s+\w)|^[0-9]{1,3}\.(?=\s+[^\W\d])(?!\s+\S+$)"  # bullets
    r"|(?<![0-9])[,;:](?=\S)|[,;:](?=[^\s0-9])|:$"  # columns, though not 7:30 or 1,000
    r"|[,;:\t](?=\s*(?:\w+[._]\w+|-?[0-9]*\.[0-9]+)$)"  # an identifier or a weight after a phrase
    r"|/[0-9.]+(?:[eE][-+]?[0-9]+)?/"  # a weight as JSGF or PocketSphinx writes it
)
_DOUBTFUL = re.compile(r"[:;]\s|\t")


class Entry(NamedTuple):
    place: Place
    spoken: str
    written: str | None
    """What follows the arrow, if the line has one."""


def read_entries(text: str, name: str) -> tuple[list[Entry], list[str]]:
    """The entries, and a note on any that may be in columns.

    A line that has the signs of another format is an error. In quotes, a phrase may hold any sign.
    """
    lines = [(Place(name, number), _COMMENT.sub("", line).strip()) for number, line in numbered_lines(text)]
    lines = [(place, line) for place, line in lines if line]
    if lines and all(line.count("\t") == 1 and not _ARROW.search(line) for _, line in lines):
        raise GrammarError("a tab could part words or columns; put a space or '->' there", lines[0][0])
    entries, bare = [], []
    for place, line in lines:
        sides = [line] if _QUOTED.match(line.rstrip(" \t,;")) else _ARROW.split(line, 1)
        spoken, *written = (side.rstrip(" \t,;").strip() for side in sides)
        if written and not (spoken and written[0]):
            raise GrammarError("'->' needs the spoken form on its left, and the written on its right", place)
        if not _QUOTED.match(spoken):
            if sign := structure_in(spoken):
                raise GrammarError(
                    f"'{sign}' means nothing in a list of phrases; put one phrase on each line, with any value after "
                    "'->', and put quotes around a phrase that really has this sign",
                    place,
                )
            bare += [] if written else [(place, spoken)]
        entries.append(Entry(place, _QUOTED.sub(r"\1", spoken), _QUOTED.sub(r"\1", written[0]) if written else None))
    return entries, _doubts(bare)


def structure_in(phrase: str) -> str:
    """The first sign that this is a rule, a row of a table or the like. Empty for a plain phrase."""
    return found[0] if any(map(str.isalnum, phrase)) and (found := _STRUCTURE.search(phrase)) else ""


def _doubts(phrases: Sequence[tuple[Place, str]]) -> list[str]:
    """Titles have colons and sentences have commas, so these are read as phrases, but not in silence."""
    all_have_commas = all(phrase.count(", ") == 1 for _, phrase in phrases)
    doubtful = [place for place, phrase in phrases if all_have_commas or _DOUBTFUL.search(phrase)]
    others = f", as are lines {some_of((str(place.line) for place in doubtful[1:]), 5)}" * (len(doubtful) > 1)
    advice = "if it has two columns, put '->' between them, and if not, put it in quotes"
    return [f"{place}: this line is read as one phrase{others}; {advice}" for place in doubtful[:1]]
