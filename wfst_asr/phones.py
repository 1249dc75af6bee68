"""The phone alphabet that L, C and H share."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

GARBAGE = "<garbage>"
"""The word that any one phone pronounces. A loop on it matches any speech."""


class Position(IntEnum):
    """Where a phone stands in its word. The first four are numbered as in Sphinx models."""

    INTERNAL = 0
    BEGIN = 1
    END = 2
    SINGLE = 3
    FILLER = 4
    """Outside any word: modelled without context, and silence to its neighbours."""


POSITIONS = len(Position)
SUFFIXES = ("_I", "_B", "_E", "_S", "")


@dataclass(frozen=True)
class PhoneSet:
    """A model's phones. `fillers` are those that may stand between words; the first is silence."""

    names: tuple[str, ...]
    fillers: tuple[str, ...]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @property
    def silence(self) -> int:
        return self.index[self.fillers[0]]

    def label(self, name: str, position: Position) -> int:
        """The FST label of a phone in a position."""
        return 1 + self.index[name] * POSITIONS + position

    def symbols(self) -> list[str]:
        """The name of every label, epsilon first."""
        return ["<eps>", *(name + suffix for name in self.names for suffix in SUFFIXES)]
