"""Phrases for dictation to favour, each perhaps with a written form and a weight."""

from __future__ import annotations

import re
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place
from wfst_asr.text.lines import read_entries

MOST_WEIGHT = 100
_WEIGHT = re.compile(r"[ \t]+:[ \t]*(-?[0-9]*[.,]?[0-9]+)(?=[ \t]*(?:$|\r|->|=>|→|#))")


class Favoured(NamedTuple):
    spoken: str
    written: str
    weight: float = 1.0
    """How many times as likely it is as a phrase with none."""

    def __str__(self) -> str:
        """As a saved graph holds it."""
        return self.spoken + f"\t{self.written}\t{self.weight}" * ((self.written, self.weight) != (self.spoken, 1))

    @classmethod
    def restored(cls, text: str) -> Favoured:
        spoken, written, weight = text.rsplit("\t", 2) if text.count("\t") > 1 else (text, text, "1")
        return cls(spoken, written, float(weight))


def favoured_phrases(text: str, name: str) -> tuple[list[Favoured], list[str]]:
    """From lines such as `engine x -> Nginx :3`; with the notes of `read_entries`."""
    lines, weights = text.splitlines(), {}
    for at, line in enumerate(lines):
        if found := _WEIGHT.search(line):
            lines[at], weights[at + 1] = _WEIGHT.sub("", line, 1), float(found[1].replace(",", "."))
            if not 1 / MOST_WEIGHT <= weights[at + 1] <= MOST_WEIGHT:
                raise GrammarError(f"a weight must be from {1 / MOST_WEIGHT} to {MOST_WEIGHT}", Place(name, at + 1))
    entries, notes = read_entries("\n".join(lines), name)
    return [
        Favoured(" ".join(spoken.split()), " ".join((written or spoken).split()), weights.get(place.line, 1.0))
        for place, spoken, written in entries
    ], notes
