"""What the recogniser returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["ok", "no-match", "no-speech", "error"]
Reason = Literal[
    "out of range", "negated", "unfinished", "not in the grammar", "ambiguous", "unsure", "several commands"
]


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    end: float
    """In seconds."""
    confidence: float
    slot: str | None = None
    """For free speech inside a command, the slot that it is in."""
    written: str | None = None
    """In dictation and free speech: with its capital and punctuation. Empty if it is part of the word before."""


@dataclass(frozen=True)
class Result:
    """Only a result that is `ok` has words, an intent or slots."""

    status: Status
    words: Sequence[Word] = ()
    intent: str | None = None
    slots: Mapping[str, Any] = field(default_factory=dict)
    confidence: float = 0.0
    """For a command, the probability that it is right. For dictation, the mean over its words."""
    start: float = 0.0
    end: float = 0.0
    """The audio that this is the result of, in seconds."""
    alternatives: Sequence[Result] = ()
    """The n best readings, where asked for; those that sound like the best and mean something else; the likely ones,
    if it is `unsure`; or each of `several commands`."""
    error: str | None = None
    reason: Reason | None = None
    heard: str = ""
    """For `no-match`: why, and the likeliest words, with … for those that could not be made out. Never act on them."""
    tags: Sequence[str] = ()
    """The JSGF tags along the sentence, in order."""
    written: str = ""
    """Each token as the grammar or the list wrote it. Dictation and free speech are as people write them."""
    grammar: str | None = None
    """Of several that were active together, the one that matched."""
    mode: Literal["voice", "dtmf"] = "voice"
    """With "dtmf", its words are a telephone's keys."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)

    @property
    def summary(self) -> str:
        """The status and, for a rejection, why."""
        return ": ".join(filter(None, [self.status, self.reason, self.heard and f"heard '{self.heard}'"]))

    def turn_json(self) -> dict[str, str]:
        """`grammar` and `mode`, which are shown only where a menu's turn has set them."""
        return ({"grammar": self.grammar} if self.grammar else {}) | ({"mode": "dtmf"} if self.mode == "dtmf" else {})

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "status": self.status,
            "text": self.text,
            "written": self.written,
            "intent": self.intent,
            "slots": dict(self.slots),
            "tags": list(self.tags),
        }
        shown |= {
            "confidence": self.confidence,
            "words": [{name: value for name, value in vars(word).items() if value is not None} for word in self.words],
        }
        shown |= self.turn_json()
        if self.reason:
            shown |= {"reason": self.reason, "heard": self.heard}
        if self.alternatives:
            shown["alternatives"] = [alternative.to_json() for alternative in self.alternatives]
        return shown | ({"error": self.error} if self.error else {})


@dataclass(frozen=True)
class Partial:
    """The best reading so far of the utterance under way."""

    words: Sequence[str] = ()
    settled: int = 0
    """How many of the words every later partial of this utterance will repeat."""

    @property
    def text(self) -> str:
        return " ".join(self.words)
