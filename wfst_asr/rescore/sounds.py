"""How words are said: as a graph has them, or else as the model's lexicon does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice, product

import numpy as np

from wfst_asr.graph.graph import Graph
from wfst_asr.graph.pronunciations import Pronunciations
from wfst_asr.graph.tracing import TracedPronunciations
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.model.model import Model

Phones = tuple[int, ...]

_MOST_WAYS = 64


class Sounds:
    def __init__(self, graph: Graph, model: Model) -> None:
        self._graphs, self._model = [graph, *(part for part in graph.parts.values() if part.grammar)], model
        self.of = lru_cache(4_096)(self._look_up)
        """Each way to say a word, given as its key."""

    def are_same(self, one: Sequence[str], other: Sequence[str]) -> bool:
        """Whether the two can be said with the same phones."""
        return not self._ways(one).isdisjoint(self._ways(other))

    def _ways(self, words: Sequence[str]) -> set[Phones]:
        return {sum(way, ()) for way in islice(product(*map(self.of, words)), _MOST_WAYS)}

    def _look_up(self, word: str) -> list[Phones]:
        pairs = zip(self._graphs, self._tables, strict=True)
        labels = ((label, table) for graph, table in pairs for label in graph.labels_of.get(word, ()))
        if own := [phones for label, table in labels for phones in table[label] if phones]:
            return list(dict.fromkeys(own))
        phones = self._model.acoustics.phones
        return [tuple(phone_numbers([one], phones).tolist()) for one in self._model.lexicon.get(word, ())]

    @cached_property
    def _tables(self) -> list[Pronunciations | TracedPronunciations]:
        return [graph.pronunciations or self._traced(graph) for graph in self._graphs]

    def _traced(self, graph: Graph) -> TracedPronunciations:
        acoustics = self._model.acoustics
        phone, state = acoustics.unit_owners
        begins = (state == 0) & ~np.isin(np.arange(len(phone)), acoustics.silence_units)
        return TracedPronunciations(graph.network, np.where(begins, phone, -1), acoustics.pieces)
