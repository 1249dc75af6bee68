"""The lattice's best paths, under the whole of each n-gram model that was searched only in part."""

from __future__ import annotations

from dataclasses import dataclass

from wfst_asr.decoder.lattice import Lattice
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.search.segment import Segment


def full_lattice(segment: Segment) -> Lattice:
    graph, lattice = segment.searcher.graph, segment.lattice
    for part, first in graph.first_labels.items():
        if part.full_model:
            within = range(first, first + len(part.words))
            lattice = lattice.rescored(part.full_model, replacing=part.language_model, within=within)
    return lattice.rescored(graph.full_model, replacing=graph.language_model) if graph.full_model else lattice


@dataclass(frozen=True)
class NGramRescorer:
    """Adds `count` hypotheses. Each has the cost "search": how far it is behind the best."""

    count: int

    def __call__(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        paths = full_lattice(segment).nbest(self.count)
        return [*hypotheses, *(Hypothesis(segment, path, {"search": path.cost - paths[0].cost}) for path in paths)]


def best_path(segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """A rescorer for speech that is not worth a lattice."""
    return [*hypotheses, Hypothesis(segment, segment.finished, {"search": 0.0})]
