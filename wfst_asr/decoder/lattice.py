"""The competing word sequences of one utterance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from wfst_asr.decoder import lattice_kernels as kernels
from wfst_asr.decoder.path import Path, Span
from wfst_asr.decoder.traces import compact
from wfst_asr.fst.table import ArcTable
from wfst_asr.kernels import Array
from wfst_asr.lm.model import NGramModel

if TYPE_CHECKING:
    import pynini

EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("word", "i4"), ("graph", "f4"), ("acoustic", "f4")])
"""A word, or with word 0 a silence or noise. `acoustic` includes the acoustic scale."""

_RESCORING_BEAM = 8.0


@dataclass(frozen=True, eq=False)
class Lattice:
    """Nodes are in topological order, from the start to the one end. Edges are in order of source."""

    frames: Array
    edges: Array
    words: Sequence[str]
    complete: bool = True

    def nbest(self, count: int) -> list[Path]:
        """The cheapest paths with distinct words, best first, each word with its posterior."""
        edges = self.edges
        found = kernels.distinct_paths(edges, self._first, kernels.sweep(edges, len(self.frames), False, False), count)
        return [self._path(np.array(path[::-1], np.int64)) for path in found]

    def best(self) -> Path:
        return next(iter(self.nbest(1)), Path((), math.inf, math.inf, complete=False))

    @cached_property
    def posteriors(self) -> Array:
        """The probability that the truth, if it is in the lattice, takes each edge."""
        edges, nodes = self.edges, len(self.frames)
        before, after = kernels.sweep(edges, nodes, True, True), kernels.sweep(edges, nodes, False, True)
        return np.asarray(
            np.exp(after[0] - before[edges["source"]] - edges["graph"] - edges["acoustic"] - after[edges["target"]])
        )

    def rescored(self, model: NGramModel, *, replacing: NGramModel | None, beam: float = _RESCORING_BEAM) -> Lattice:
        """With `model`'s costs in place of those of `replacing`, the model the graph was built from.

        At each node, histories that fall `beam` behind the best are dropped.
        """
        old = replacing or model
        labels = model.labels_for(self.words), old.labels_for(self.words)
        rows, origins = kernels.compose(
            self.edges, self._first, model.trie, old.trie, *labels, float(replacing is not None), float(beam)
        )
        return replace(self, frames=self.frames[origins], edges=_edges(rows[rows[:, 1] >= 0]))

    def pruned(self, beam: float) -> Lattice:
        """Only the edges on some path within `beam` of the best."""
        edges, nodes = self.edges, len(self.frames)
        before, after = kernels.sweep(edges, nodes, True, False), kernels.sweep(edges, nodes, False, False)
        edges = edges[
            before[edges["source"]] + edges["graph"] + edges["acoustic"] + after[edges["target"]]
            <= after[0] + beam + 1e-3
        ]
        used = np.unique(np.r_[0, edges["target"], nodes - 1])
        edges["source"], edges["target"] = (
            np.searchsorted(used, edges["source"]),
            np.searchsorted(used, edges["target"]),
        )
        return replace(self, frames=self.frames[used], edges=edges)

    def to_fst(self, costs: Literal["total", "graph", "acoustic"] = "total") -> pynini.Fst:
        """A word acceptor with its symbols. All three kinds have the same states and arcs."""
        from wfst_asr.fst.openfst import to_fst

        edges = self.edges
        cost = edges["graph"] + edges["acoustic"] if costs == "total" else edges[costs]
        final = np.r_[np.full(len(self.frames) - 1, np.inf), 0]
        table = ArcTable.build(
            start=0, final=final, source=edges["source"], target=edges["target"], input=edges["word"], cost=cost
        )
        return to_fst(table, self.words, self.words)

    @cached_property
    def _first(self) -> Array:
        return np.searchsorted(self.edges["source"], np.arange(len(self.frames) + 1))

    def _path(self, taken: Array) -> Path:
        edges = self.edges[taken]
        spoken = edges[edges["word"] > 0]
        starts, ends = self.frames[spoken["source"]], self.frames[spoken["target"]]
        chances = kernels.word_posteriors(
            self.edges, self.frames, self.posteriors, spoken["word"].copy(), (starts + ends) // 2
        )
        names = [self.words[word] for word in spoken["word"].tolist()]
        spans = map(Span, names, *(column.tolist() for column in (starts, ends, spoken["acoustic"], chances)))
        acoustic = float(edges["acoustic"].sum(dtype=np.float64))
        return Path(tuple(spans), acoustic + float(edges["graph"].sum(dtype=np.float64)), acoustic, self.complete)


def lattice_from_traces(history: Array, beam: float, words: Sequence[str], complete: bool) -> Lattice:
    """The lattice of all that leads to the last trace of `history`, which is used up."""
    slack, last = np.full(len(history), np.inf, np.float32), np.array([len(history) - 1], np.int32)
    kept = compact(history, last, float(beam), slack, np.empty(len(history), np.int32))
    rows, frames = kernels.word_edges(history[:kept], slack, float(beam))
    return Lattice(frames, _edges(rows), words, complete)


def _edges(rows: Array) -> Array:
    edges = np.empty(len(rows), EDGE)
    order = np.argsort(rows[:, 0].astype(np.int32), kind="stable")
    for column, name in enumerate(EDGE.names or ()):
        edges[name] = rows[order, column]
    return edges
