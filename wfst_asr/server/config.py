"""A client's settings, and the `config` messages that change them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from wfst_asr.errors import AsrError, some_of
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.io.samples import ENCODINGS, check_rate
from wfst_asr.search.endpoints import Endpointing
from wfst_asr.server.changes import Changes
from wfst_asr.server.served import DEFAULT

MOST_ALTERNATIVES, MOST_TOGETHER = 20, 20
ENDPOINTS = [one.name for one in fields(Endpointing)]
NUMBERS = ["sensitivity", *(name for name in ENDPOINTS if name != "terminator")]
_KEYS = [
    "grammar",
    "slots",
    "sensitivity",
    *ENDPOINTS,
    "sample_rate",
    "encoding",
    "max_alternatives",
    "words",
    "phrase_list",
]
_IGNORED = {"model", "partial_words", "show_words"}
"""Vosk's `model` is a path on the server. The others are options of its library, which its server ignores too."""


@dataclass(frozen=True)
class Config:
    rate: int
    alternatives: int = 0
    words: bool = True
    encoding: str = "pcm16"
    grammar: str = DEFAULT
    together: tuple[str, ...] = ()
    """Where there are several, or a built-in type: all of them. `grammar` is then the first that is served, if any."""
    changes_by_grammar: Mapping[str, Changes] = field(default_factory=dict)
    """By grammar, so that a client's lists are still there when it comes back to one."""
    sensitivity: float | None = None
    endpointing: Endpointing = field(default_factory=Endpointing)

    @property
    def changes(self) -> Changes:
        return self.changes_of(self.grammar)

    @property
    def served_names(self) -> list[str]:
        return [name for name in self.together if not name.startswith(SCHEME)] or [self.grammar]

    @property
    def label(self) -> str:
        """For the log and the metrics."""
        return "several" if self.together[1:] else (*self.together, self.grammar)[0]

    @property
    def fixed(self) -> tuple[int, str, int]:
        """What a stream cannot change."""
        return self.rate, self.encoding, self.alternatives

    def changes_of(self, name: str) -> Changes:
        changes = self.changes_by_grammar.get(name, Changes())
        return Changes(changes.lists) if self.together else changes

    def with_changes(self, changes: Changes) -> Config:
        return replace(self, changes_by_grammar={**self.changes_by_grammar, self.grammar: changes})

    def updated(self, message: Mapping[str, Any]) -> Config:
        """What the message leaves out stays as it was. Null brings back the server's own."""
        if unknown := [key for key in message if key not in _KEYS and key not in _IGNORED]:
            raise AsrError(f"config has no key '{unknown[0][:50]}'; it has {some_of(_KEYS)}")
        for key in NUMBERS:
            if (value := message.get(key)) is not None and not (type(value) in (int, float) and abs(value) < 1e6):
                raise AsrError(f"{key} must be a number")
        if (encoding := message.get("encoding", self.encoding)) not in ENCODINGS:
            raise AsrError(f"encoding must be one of {some_of(ENCODINGS)}")
        times = {
            key: getattr(Endpointing, key) if message[key] is None else message[key]
            for key in message.keys() & ENDPOINTS
        }
        config = replace(
            self._with_vosks(message)._with_grammars(message),
            encoding=encoding,
            sensitivity=message.get("sensitivity", self.sensitivity),
            endpointing=replace(self.endpointing, **times),
        )
        if config.together and (message.get("slots") or message.get("phrase_list")):
            raise AsrError(
                "slots and a phrase_list go with one served grammar; choose it alone first, and it keeps its slots"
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

    def _with_grammars(self, message: Mapping[str, Any]) -> Config:
        if "grammar" not in message:
            return self
        given = DEFAULT if message["grammar"] is None else message["grammar"]
        names = given if isinstance(given, list) else [given]
        if not (0 < len(names) <= MOST_TOGETHER and all(isinstance(name, str) and len(name) < 200 for name in names)):
            raise AsrError(
                f"grammar must be the name of one that is served, a built-in type, or up to {MOST_TOGETHER} of those"
            )
        served = [name for name in names if not name.startswith(SCHEME)]
        is_plain = isinstance(given, str) and served
        return replace(self, grammar=(*served, DEFAULT)[0], together=() if is_plain else tuple(dict.fromkeys(names)))

    def _with_vosks(self, message: Mapping[str, Any]) -> Config:
        """Read as loosely as Vosk reads them."""
        try:
            rate = round(float(message.get("sample_rate", self.rate)))
            alternatives = min(max(int(message.get("max_alternatives", self.alternatives)), 0), MOST_ALTERNATIVES)
        except (TypeError, ValueError, OverflowError):
            raise AsrError("sample_rate and max_alternatives must be numbers") from None
        check_rate(rate, "config")
        return replace(self, rate=rate, alternatives=alternatives, words=bool(message.get("words", self.words)))
