"""For models of letters: a path through G that spells words outside the vocabulary."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfst_asr.fst.table import ArcTable

PIECE = "\N{INVISIBLE SEPARATOR}"
"""Starts the name of each letter on that path, and is itself the name of the step that ends it."""

_ENTRY_COST, _LETTER_COST = 5.0, 1.5


def with_spelling(g: ArcTable, words: Sequence[str], letters: Sequence[str]) -> tuple[ArcTable, list[str]]:
    """An n-gram model's G, whose state 0 is the empty history, with a loop of letters from there."""
    labels, loop, count = len(words) + np.arange(len(letters)), g.state_count, len(letters)
    table = ArcTable.build(
        start=g.start,
        final=np.r_[g.final, np.inf],
        source=np.r_[g.sources, np.zeros(count), np.full(count + 1, loop)],
        target=np.r_[g.arcs["target"], np.full(2 * count, loop), 0],
        input=np.r_[g.arcs["input"], labels, labels, len(words) + count],
        cost=np.r_[g.arcs["cost"], np.full(count, _ENTRY_COST), np.full(count, _LETTER_COST), 0],
    )
    return table, [*words, *(PIECE + letter for letter in letters), PIECE]
