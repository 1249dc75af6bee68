"""What can be named in a home, as lists for its templates."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any

import hassil
from hassil.parser import ParseError

from wfst_asr.errors import some_of
from wfst_asr.grammar.template_files import Document
from wfst_asr.server.logs import log
from wfst_asr.text.spoken import can_be_said

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Home:
    entities: frozenset[tuple[str, str]] = frozenset()
    """Each name or alias of each that is exposed, with its domain."""
    areas: frozenset[str] = frozenset()
    floors: frozenset[str] = frozenset()
    triggers: frozenset[str] = frozenset()
    """Templates, whose lists are all wildcards."""
    languages: tuple[str, ...] = ()
    """Those of its pipelines, the preferred one first."""

    def document(self, can_pronounce: Callable[[str], bool], rules: Container[str] = ()) -> Document:
        """A name or a trigger that cannot be said is left out, so that it does not take all the rest with it."""
        left_out = []

        def is_usable(text: str, words: Iterable[str]) -> bool:
            if not (usable := bool(said := [*filter(can_be_said, words)]) and all(map(can_pronounce, said))):
                left_out.append(f"'{text[:_LONGEST_NAME]}'")
            return usable

        def values(named: Iterable[tuple[str, dict[str, str]]]) -> dict[str, Any]:
            spoken = ((_as_text(name), name, context) for name, context in named if len(name) <= _LONGEST_NAME)
            return {
                "values": [
                    {"in": said, "out": name, "context": context}
                    for said, name, context in spoken
                    if is_usable(name, said.split())
                ]
            }

        lists = {"name": values((name, {"domain": domain}) for name, domain in sorted(self.entities))}
        lists |= {
            key: values((name, {}) for name in sorted(names))
            for key, names in (("area", self.areas), ("floor", self.floors))
        }
        triggers = [one for one in sorted(self.triggers) if is_usable(one, _words_of_template(one, rules))]
        blocks = [
            {"sentences": [one], "lists": {name: {"wildcard": True} for name in re.findall(r"\{([^{}:]+)", one)}}
            for one in triggers
        ]
        if left_out:
            log.warning("left out what cannot be said: %s", some_of(left_out, 8))
        return {"lists": lists, "intents": {"trigger": {"data": blocks}} if blocks else {}}


def _as_text(name: str) -> str:
    """A name's brackets are no template's."""
    return " ".join(word for word in re.sub(r"[()\[\]{}<>|;\\_]", " ", name).split() if can_be_said(word))


def _words_of_template(template: str, rules: Container[str]) -> list[str]:
    """None if it is malformed, or uses a rule that does not exist."""
    if not all(name in rules for name in re.findall("<([^<>]*)>", template)):
        return []
    try:
        hassil.parse_sentence(template)
    except (ParseError, AssertionError):
        return []
    return _as_text(re.sub(r"\{[^{}]*\}|<[^<>]*>", " ", template)).split()
