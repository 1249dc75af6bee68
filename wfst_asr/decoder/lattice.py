"""The competing word sequences of one utterance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder import lattice_kernels as kernels
from wfst_asr.decoder.history import History, pruned, thinned
from wfst_asr.decoder.path import Path, spelled_spans
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.spelling import Spelling
from wfst_asr.lm.model import UNKNOWN, NGramModel

if TYPE_CHECKING:
    import pynini

_RESCORING_BEAM = 8.0


@dataclass(frozen=True, eq=False)
class Lattice:
    """Nodes are in topological order, from the start to the one end. Edges are in order of source."""

    frames: Array
    edges: Array
    spelling: Spelling
    complete: bool = True

    @property
    def words(self) -> Sequence[str]:
        """The word of each label."""
        return self.spelling.symbols

    def nbest(self, count: int, *, posteriors: bool = True) -> list[Path]:
        """The cheapest paths with distinct words, best first, each word with its posterior if that is wanted."""
        edges = self.edges
        found = kernels.distinct_paths(edges, self._first, kernels.sweep(edges, len(self.frames), False, False), count)
        distinct: dict[tuple[str, ...], Path] = {}  # a word has a label in each part that uses it
        for path in (self._path(np.array(backwards[::-1], np.int64), posteriors) for backwards in found):
            distinct.setdefault(tuple(path.words), path)
        return list(distinct.values())

    def best(self) -> Path:
        return next(iter(self.nbest(1)), Path((), math.inf, math.inf, complete=False))

    @cached_property
    def posteriors(self) -> Array:
        """The probability that the truth, if it is in the lattice, takes each edge."""
        return np.asarray(np.exp(-self._detours(summed=True)))

    @cached_property
    def detours(self) -> Array:
        """How much more the best path through each edge costs than the best of all."""
        return self._detours(summed=False)

    def rescored(
        self,
        model: NGramModel,
        *,
        replacing: NGramModel | None,
        beam: float = _RESCORING_BEAM,
        within: range | None = None,
    ) -> Lattice:
        """With `model`'s costs in place of those of `replacing`, the model the graph was built from.

        Each node keeps its `MOST_HISTORIES` best histories, and none that falls `beam` behind. With `within`, only
        those labels are the model's: each run of them starts with no history, and has no end of sentence.
        """
        old = replacing or model
        if within is None:
            labels = [one.labels_for(self.words) for one in (model, old)]
        else:
            labels = [np.full(len(self.words), -1, np.int32)] * 2
            labels[0][within.start : within.stop] = np.where(
                (own := np.arange(len(within))) < len(model.words), own, UNKNOWN
            )
        edges, origins = kernels.compose(
            self.edges,
            self._first,
            model.trie,
            old.trie,
            labels[0],
            labels[1],
            float(replacing is not None),
            float(beam),
            within is None,
        )
        return replace(self, frames=self.frames[origins], edges=_by_source(edges[edges["target"] >= 0]))

    def pruned(self, beam: float) -> Lattice:
        """Only the edges on some path within `beam` of the best."""
        edges, nodes = self.edges[self.detours <= beam + 1e-3], len(self.frames)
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

    def _detours(self, *, summed: bool) -> Array:
        edges = self.edges
        alpha, beta = (kernels.sweep(edges, len(self.frames), forward, summed) for forward in (True, False))
        return np.asarray(alpha[edges["source"]] + edges["graph"] + edges["acoustic"] + beta[edges["target"]] - beta[0])

    def _path(self, taken: Array, posteriors: bool) -> Path:
        edges = self.edges[taken]
        spoken = edges[edges["word"] > 0]
        starts, ends = self.frames[spoken["source"]], self.frames[spoken["target"]]
        chances = np.ones(len(spoken))
        if posteriors:
            words, middles = spoken["word"].copy(), (starts + ends) // 2
            chances = kernels.word_posteriors(self.edges, self.frames, self.posteriors, words, middles)
        spans = spelled_spans(self.spelling, spoken["word"], starts, ends, spoken["acoustic"], chances)
        acoustic = float(edges["acoustic"].sum(dtype=np.float64))
        return Path(spans, acoustic + float(edges["graph"].sum(dtype=np.float64)), acoustic, self.complete)


def lattice_from_history(records: Array, beam: float, spelling: Spelling, complete: bool) -> Lattice:
    """The lattice of what leads to the last of a search's `records`. Its size for each frame is bounded."""
    history = thinned(pruned(records, np.array([len(records) - 1]), beam), beam)
    edges, frames = kernels.word_edges(History.of(history.records), history.slack, float(beam))
    return Lattice(frames, _by_source(edges), spelling, complete)


def _by_source(edges: Array) -> Array:
    return edges.take(np.argsort(edges["source"], kind="stable"))
