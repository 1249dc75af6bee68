"""A rule set as JSON, so that any rule of a saved graph can still be replaced by a list."""

from __future__ import annotations

import json
import os
from dataclasses import fields, replace
from typing import Any

from wfst_asr.errors import Place
from wfst_asr.grammar.rules import Automaton, Choice, Reference, Repeat, Rule, RuleSet, Series
from wfst_asr.grammar.tags import Tag

_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Automaton, Choice, Place, Reference, Repeat, Rule, RuleSet, Series, Tag)
}


def rules_to_json(rule_set: RuleSet) -> bytes:
    """Empty for a grammar with no rule to name, such as a list of phrases or an automaton.

    Files are known by their names alone, since the rest of a path may hold the author's name.
    """
    rule_set = replace(rule_set, source=os.path.basename(rule_set.source.rstrip("/\\")), notes=[], lapses=[])
    try:
        return json.dumps(_plain(rule_set), separators=(",", ":")).encode() if any(rule_set.rules) else b""
    except TypeError:
        return b""


def rules_from_json(data: bytes) -> RuleSet:
    return _rich(json.loads(data))


def _plain(value: Any) -> Any:
    """Every object and mapping becomes {kind: its values}, and every sequence a list."""
    if isinstance(value, Place):
        value = value._replace(file=os.path.basename(value.file.rstrip("/\\")))
    if (kind := type(value).__name__) in _KINDS:
        return {
            kind: _plain(
                list(value) if isinstance(value, tuple) else [getattr(value, one.name) for one in fields(value)]
            )
        }
    if isinstance(value, dict):
        return {"dict": _plain(list(value.items()))}
    return [one if type(one) is str else _plain(one) for one in value] if isinstance(value, list | tuple) else value


def _rich(value: Any) -> Any:
    if isinstance(value, dict):
        ((kind, values),) = value.items()
        return dict(_rich(values)) if kind == "dict" else _KINDS[kind](*_rich(values))
    return tuple(map(_rich, value)) if isinstance(value, list) else value
