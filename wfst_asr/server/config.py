"""A client's settings, and the `config` messages that change them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from wfst_asr.errors import AsrError, some_of
from wfst_asr.io.samples import check_rate
from wfst_asr.search.endpoints import Endpointing
from wfst_asr.server.changes import Changes
from wfst_asr.server.served import DEFAULT

MOST_ALTERNATIVES = 20
ENDPOINTS = [one.name for one in fields(Endpointing)]
_KEYS = ["grammar", "slots", "sensitivity", *ENDPOINTS, "sample_rate", "max_alternatives", "words", "phrase_list"]
_IGNORED = {"model", "partial_words", "show_words"}
"""Vosk's `model` is a path on the server. The others are options of its library, which its server ignores too."""


@dataclass(frozen=True)
class Config:
    rate: int
    alternatives: int = 0
    words: bool = True
    grammar: str = DEFAULT
    changes_by_grammar: Mapping[str, Changes] = field(default_factory=dict)
    """By grammar, so that a client's lists are still there when it comes back to one."""
    sensitivity: float | None = None
    endpointing: Endpointing = field(default_factory=Endpointing)

    @property
    def changes(self) -> Changes:
        return self.changes_by_grammar.get(self.grammar, Changes())

    def with_changes(self, changes: Changes) -> Config:
        return replace(self, changes_by_grammar={**self.changes_by_grammar, self.grammar: changes})

    def updated(self, message: Mapping[str, Any]) -> Config:
        """What the message leaves out stays as it was. Null brings back the server's own."""
        if unknown := [key for key in message if key not in _KEYS and key not in _IGNORED]:
            raise AsrError(f"config has no key '{unknown[0][:50]}'; it has {some_of(_KEYS)}")
        for key in "sensitivity", *ENDPOINTS:
            if (value := message.get(key)) is not None and not (type(value) in (int, float) and abs(value) < 1e6):
                raise AsrError(f"{key} must be a number")
        if not isinstance(name := message.get("grammar", self.grammar), str | None):
            raise AsrError("grammar must be the name of one that is served")
        times = {
            key: getattr(Endpointing, key) if message[key] is None else message[key]
            for key in message.keys() & ENDPOINTS
        }
        config = replace(
            self._with_vosks(message),
            grammar=DEFAULT if name is None else name,
            sensitivity=message.get("sensitivity", self.sensitivity),
            endpointing=replace(self.endpointing, **times),
        )
        changes = Changes(config.changes.lists) if "grammar" in message else config.changes
        if "slots" in message:
            changes = replace(changes, lists={}) if message["slots"] is None else changes.with_lists(message["slots"])
        if "phrase_list" in message:
            changes = (
                changes.with_phrases(message["phrase_list"]) if message["phrase_list"] else replace(changes, phrases=())
            )
        if changes.phrases and (message.get("grammar") or message.get("slots")):
            raise AsrError("a phrase_list takes the place of the grammar and its slots; send one or the other")
        return config.with_changes(changes)

    def _with_vosks(self, message: Mapping[str, Any]) -> Config:
        """Read as loosely as Vosk reads them."""
        try:
            rate = round(float(message.get("sample_rate", self.rate)))
            alternatives = min(max(int(message.get("max_alternatives", self.alternatives)), 0), MOST_ALTERNATIVES)
        except (TypeError, ValueError, OverflowError):
            raise AsrError("sample_rate and max_alternatives must be numbers") from None
        check_rate(rate, "config")
        return replace(self, rate=rate, alternatives=alternatives, words=bool(message.get("words", self.words)))
