"""Checks on a document of templates, for slips that hassil would misread, or report with no line."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator
from typing import Any

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.template_files import Document, place_of

_KINDS_OF_LIST = "values", "range", "wildcard"
_RANGE_NUMBERS = "from", "to", "step", "multiplier"
_RANGE_CHOICES = {"type": ("number", "percentage", "temperature"), "fractions": ("halves", "tenths")}


def check_layout(document: Document, name: str) -> None:
    for part in document, *_blocks(document):
        if isinstance(text := part.get("sentences"), str):  # hassil would take each letter for a sentence
            raise GrammarError("'sentences' is a list: put each on its own line, after '- '", place_of(text, name))
        if not isinstance(lists := part.get("lists") or {}, dict):
            key = next(key for key in part if key == "lists")
            raise GrammarError("'lists' needs a name for each list, and then a colon", place_of(key, name))
        for list_name, listed in lists.items():
            _check_list(list_name, listed, place_of(list_name, name))


def _blocks(document: Document) -> Iterator[Document]:
    intents = document.get("intents")
    for intent in intents.values() if isinstance(intents, dict) else ():
        blocks = intent.get("data") if isinstance(intent, dict) else None
        yield from (block for block in blocks if isinstance(block, dict)) if isinstance(blocks, list) else ()


def _check_list(name: str, listed: Any, place: Place) -> None:
    if not (isinstance(listed, dict) and ("values" in listed or "range" in listed or listed.get("wildcard"))):
        raise _lacking(
            f"the list '{name}' needs 'values:', 'range:' or 'wildcard: true'", listed, _KINDS_OF_LIST, place
        )
    if "values" in listed:
        if not isinstance(listed["values"], list):
            raise GrammarError(f"the values of '{name}' each need their own line, after '- '", place)
        for value in listed["values"]:
            if not isinstance(value.get("in") if isinstance(value, dict) else value, str):
                problem = f"each value of '{name}' is text, or has its text after 'in:'; put a number in quotes"
                raise _lacking(problem, value, ["in"], place)
    elif "range" in listed:
        _check_range(name, listed["range"], place)


def _check_range(name: str, bounds: Any, place: Place) -> None:
    if not (isinstance(bounds, dict) and "from" in bounds and "to" in bounds):
        raise _lacking(f"the range of '{name}' needs 'from:' and 'to:'", bounds, ["from", "to"], place)
    for key, value in bounds.items():
        own_place = place_of(key, place.file) if place.line else place
        if key in _RANGE_NUMBERS and not _is_number(value):
            raise GrammarError(f"'{key}' in the range of '{name}' must be a number", own_place)
        if key in _RANGE_CHOICES and value not in _RANGE_CHOICES[key]:
            raise GrammarError(f"'{key}' must be one of {', '.join(_RANGE_CHOICES[key])}", own_place)
    if float(bounds["from"]) > float(bounds["to"]) or float(bounds.get("step", 1)) < 1:
        raise GrammarError(f"the range of '{name}' must run upwards, in steps of 1 or more", place)


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _lacking(problem: str, part: Any, wanted: Collection[str], place: Place) -> GrammarError:
    """At the key that looks like a slip for one of `wanted`, if there is one."""
    for key in part if isinstance(part, dict) else ():
        if key not in wanted and (near := difflib.get_close_matches(str(key), wanted, 1, 0.5)):
            return GrammarError(f"{problem}; did you mean '{near[0]}' for '{key}'?", place_of(key, place.file))
    own_place = place_of(part, place.file)
    return GrammarError(problem, own_place if own_place.line else place)
