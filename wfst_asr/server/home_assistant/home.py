"""What can be named in a home, as lists for its templates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wfst_asr.errors import some_of
from wfst_asr.grammar.template_files import Document
from wfst_asr.grammar.templates import WRITTEN
from wfst_asr.server.logs import log
from wfst_asr.text.spoken import can_be_said, may_be_silent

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

    def document(self, can_pronounce: Callable[[str], bool], compiles: Callable[[str], bool] = bool) -> Document:
        """A name or a trigger that cannot be used is left out, so that it does not take all the rest with it."""
        left_out = []

        def values(named: Iterable[tuple[str, dict[str, str]]]) -> dict[str, Any]:
            usable = []
            for name, context in named:
                words = _words_in(name) if len(name) <= _LONGEST_NAME else []
                if all(map(may_be_silent, words)) or not all(may_be_silent(one) or can_pronounce(one) for one in words):
                    left_out.append(name)
                else:
                    usable.append({"in": " ".join(words), "out": name, "context": context, "metadata": {WRITTEN: name}})
            return {"values": usable}

        lists = {
            "name": values((name, {"domain": domain}) for name, domain in sorted(self.entities)),
            "area": values((name, {}) for name in sorted(self.areas)),
            "floor": values((name, {}) for name in sorted(self.floors)),
        }
        triggers = sorted(filter(compiles, self.triggers))
        left_out += sorted(self.triggers.difference(triggers))
        if left_out:
            log.warning(
                "left out what cannot be said: %s", some_of((f"'{one[:_LONGEST_NAME]}'" for one in left_out), 8)
            )
        return {"lists": lists, "intents": {"trigger": {"data": [*map(trigger_block, triggers)]}} if triggers else {}}


def trigger_block(trigger: str) -> Document:
    wildcards = {name: {"wildcard": True} for name in re.findall(r"\{([^{}:]+)", trigger)}
    return {"sentences": [trigger], "lists": wildcards}


def _words_in(name: str) -> list[str]:
    """A name's brackets are no template's, and its dots no range's."""
    printable = "".join(sign if sign.isprintable() else " " * sign.isspace() for sign in name)
    return [word for word in re.sub(r"[()\[\]{}<>|;\\_]|\.\.+", " ", printable).split() if can_be_said(word)]
