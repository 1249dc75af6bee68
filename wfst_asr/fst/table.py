"""A weighted transducer as arrays, in the layout that kernels and OpenFst's `const` files share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.arrays import Array, offsets
from wfst_asr.io.storage import require, within

ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])


@dataclass(frozen=True, eq=False)
class ArcTable:
    """The arcs of state `s` are `arcs[first[s]:first[s + 1]]`; `final[s]` is infinite unless final."""

    start: int
    first: Array
    arcs: Array
    final: Array

    @classmethod
    def build(
        cls,
        *,
        start: int,
        final: ArrayLike,
        source: ArrayLike,
        target: ArrayLike,
        input: ArrayLike,
        output: ArrayLike | None = None,
        cost: ArrayLike = 0.0,
    ) -> ArcTable:
        """From one column for each arc field, in any order. Without `output` it is an acceptor."""
        sources, finals = np.asarray(source, np.int32), np.asarray(final, np.float32)
        arcs = np.empty(len(sources), ARC)
        arcs["input"], arcs["cost"], arcs["target"] = input, cost, target
        arcs["output"] = input if output is None else output
        first = offsets(np.bincount(sources, minlength=len(finals)))
        return cls(start, first, arcs.take(np.argsort(sources, kind="stable")), finals)

    @property
    def state_count(self) -> int:
        return len(self.final)

    @property
    def sources(self) -> Array:
        """The state that each arc leaves."""
        return np.repeat(np.arange(self.state_count, dtype=np.int32), np.diff(self.first))

    def leaving(self, state: int) -> Array:
        return self.arcs[self.first[state] : self.first[state + 1]]

    def only(self, keep: Array) -> ArcTable:
        """The same states with the arcs that `keep` marks."""
        return ArcTable(self.start, offsets(keep)[self.first], self.arcs[keep], self.final)

    def sorted_by(self, key: Array) -> ArcTable:
        """The same transducer with each state's arcs in order of a small natural number."""
        order = np.argsort(self.sources.astype(np.int64) << 32 | key, kind="stable")
        return ArcTable(self.start, self.first, self.arcs.take(order), self.final)

    def to_arrays(self) -> dict[str, Array]:
        arcs = self.arcs.view("<i4").reshape(-1, 4)
        return {"start": np.array([self.start]), "first": self.first, "arcs": arcs, "final": self.final}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], inputs: int, outputs: int) -> ArcTable:
        """The inverse of `to_arrays`, checked against the sizes of the two alphabets."""
        table = cls(int(arrays["start"][0]), arrays["first"], arrays["arcs"].view(ARC).reshape(-1), arrays["final"])
        states, arcs = table.state_count, table.arcs
        require(0 <= table.start < states == len(table.first) - 1, "bad start state")
        require(within(table.first, 0, len(arcs) + 1) and (np.diff(table.first) >= 0).all(), "bad arc offsets")
        require(within(arcs["target"], 0, states), "an arc leads nowhere")
        require(within(arcs["input"], 0, inputs) and within(arcs["output"], 0, outputs), "bad label")
        return table
