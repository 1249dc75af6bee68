"""Pieces of a tagged acceptor. A rule is built once, and then copied as arrays wherever it is used."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import GrammarError, Place

ENTRY, EXIT = 0, 1
"""No arc enters the one or leaves the other, so a fragment can be laid between any two states."""

COST_UNIT = 2.0**-20
"""Costs are fixed-point here, so that an arc is one row of integers."""


@dataclass(frozen=True, eq=False)
class Fragment:
    states: int
    arcs: Array
    """int32 rows of source, target, word, tag, cost."""


@dataclass
class Budget:
    """Stops a grammar whose expansion explodes, before the memory is spent."""

    most_arcs: int
    spent: int = 0

    def check(self, arcs: int, name: str, place: Place) -> None:
        if arcs > self.most_arcs or self.spent + arcs > 8 * self.most_arcs:
            rule = f"rule <{name}>" if name else "the grammar"
            raise GrammarError(f"{rule} expands past the limit of {self.most_arcs:,} arcs", place)


@dataclass
class Draft:
    """A fragment under construction."""

    name: str
    place: Place
    budget: Budget
    states: int = 2
    _rows: list[int] = field(default_factory=list)
    _copies: dict[Fragment, list[tuple[int, int, int, int]]] = field(default_factory=dict)
    _copied_arcs: int = 0

    def state(self) -> int:
        self.states += 1
        if not self.states % 4096:
            self._check()
        return self.states - 1

    def arc(self, source: int, target: int, cost: float = 0.0, word: int = 0, tag: int = 0) -> None:
        self._rows += (source, target, word, tag, fixed(cost))

    def copy(self, fragment: Fragment, source: int, target: int, cost: float) -> None:
        self._copies.setdefault(fragment, []).append((source, target, self.states - 2, fixed(cost)))
        self.states += fragment.states - 2
        self._copied_arcs += len(fragment.arcs)
        self._check()

    def finish(self) -> Fragment:
        self._check()
        blocks = [np.array(self._rows, np.int32).reshape(-1, 5)]
        for fragment, uses in self._copies.items():
            source, target, shift, cost = np.array(uses, np.int32).T[:, :, None]
            block = np.repeat(fragment.arcs[None], len(uses), axis=0)
            entering, leaving = fragment.arcs[:, 0] == ENTRY, fragment.arcs[:, 1] == EXIT
            block[:, :, 0] = np.where(entering, source, block[:, :, 0] + shift)
            block[:, :, 1] = np.where(leaving, target, block[:, :, 1] + shift)
            block[:, :, 4] = np.minimum(block[:, :, 4] + entering * cost, _DEAREST)
            blocks.append(block.reshape(-1, 5))
        arcs = np.concatenate(blocks)
        self.budget.spent += len(arcs)
        return Fragment(self.states, arcs)

    def _check(self) -> None:
        self.budget.check(max(len(self._rows) // 5 + self._copied_arcs, self.states), self.name, self.place)


_DEAREST = 1000 << 20


def fixed(cost: float) -> int:
    return min(round(cost / COST_UNIT), _DEAREST) if cost else 0
