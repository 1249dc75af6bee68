"""The second search: the same scores, against a sentence with any one stretch of it changed in any way.

0 ──turn──▶ 1 ──on──▶ 2 ──the──▶ …        the sentence
╰───────────┴─────┬───╯
             any words, or none
            ╭─────┴───┬──────────╮
          turn        on        the
            ▼         ▼          ▼
            1'──on──▶ 2'──the──▶ 3' …     the rest of it, from any word on
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.asides import aside_words
from wfst_asr.compiler.ports import calling
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.rules import GARBAGE_COST
from wfst_asr.graph.graph import Graph
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.any_words import any_words, small_network, unigram_costs
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.search.searcher import Searcher
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import Language
from wfst_asr.text.words import word_key

_CHANGE_COST = 2.0
"""It only keeps the search from trying changes that gain nothing, and is given back."""
_MARGIN_SECONDS = 0.3


class Heard(NamedTuple):
    """A path whose words are keys."""

    path: Path
    free: Sequence[bool]
    """Whether each word is free speech."""
    gain: float = 0.0
    """How much better it fits the sound than the sentence does, whatever the language thinks of its words."""


class RivalSearch:
    def __init__(self, model: Model, language: Language, sounds: Sounds) -> None:
        self._model, self._language, self._sounds = model, language, sounds
        self._graph_for = lru_cache(16)(self._compile)

    def __call__(self, segment: Segment, sentence: Heard) -> list[Heard] | None:
        """The best changes, in the order of the search. None if the frames do not hold the sentence."""
        pairs = zip(sentence.path.words, sentence.free, strict=True)
        runs = groupby(pair for pair in pairs if pair[0] == GARBAGE or self._sounds.of(pair[0]))
        if not (said := tuple(pair for pair, run in runs for _ in ([pair] if pair[0] == GARBAGE else run))):
            return []
        # It covers the words, and any speech around them that the first search has passed over.
        speech, margin = np.flatnonzero(segment.speech), segment.searcher.frames(_MARGIN_SECONDS)
        edges = [sentence.path.spans[0].start, sentence.path.spans[-1].end, *speech[:1], *speech[-1:]]
        frames = int(max(min(edges) - margin, 0)), int(max(edges) + margin)
        lattice = self._searched(segment, self._graph_for(said, True), *frames).lattice()
        paths = lattice.nbest(self._model.policy.rivals) if lattice.complete else []
        found = [self._heard(path, said, frames[0]) for path in paths]
        unchanged = [one for one, path in zip(found, paths, strict=True) if _is_unchanged(path, said)]
        if not unchanged:
            if not (path := self._searched(segment, self._graph_for(said, False), *frames).finish()).complete:
                return None
            unchanged = [self._heard(path, said, frames[0])]
        return [one._replace(gain=one.gain - unchanged[0].gain) for one in found if one is not unchanged[0]]

    def warm_up(self, searcher: Searcher) -> None:
        """Read the lexicon, build the graph of any words, and load the kernels."""
        said = tuple((word, False) for word in map(word_key, searcher.graph.words[1:20]) if self._sounds.of(word))[:3]
        graph = self._graph_for(said, True)
        decoder = Decoder(graph, replace(searcher.options, beam=1.0))
        decoder.advance(np.random.default_rng(0).normal(0, 9, (60, len(graph.units))))
        decoder.lattice().nbest(2)

    def _searched(self, segment: Segment, graph: Graph, start: int, end: int) -> Decoder:
        policy, unit, options = self._model.policy, self._model.tuning.cost_unit, segment.searcher.options
        beam, lattice_beam = (policy.rival_beam, policy.rival_lattice_beam) if graph.parts else (np.inf, 0.0)
        options = replace(options, beam=beam * unit, lattice_beam=lattice_beam * unit)
        decoder = Decoder(graph, replace(options, max_active=policy.rival_max_active))
        for block in segment.scores(graph.units, start, end):
            decoder.advance(block)
        return decoder

    def _heard(self, path: Path, said: Sequence[tuple[str, bool]], start: int) -> Heard:
        pairs = [said[int(word)] if word[0] == " " else (word, False) for word in path.words]
        spans = tuple(
            span._replace(word=word, start=span.start + start, end=span.end + start)
            for span, (word, _) in zip(path.spans, pairs, strict=True)
        )
        paid = (
            self._costs([word for word in path.words if word[0] != " "])
            + self._costs([word for word, free in pairs if free]) / 2
        )
        paid += 0 if _is_unchanged(path, said) else _CHANGE_COST
        return Heard(
            replace(path, spans=spans), [free for _, free in pairs], paid - path.cost / self._model.tuning.cost_unit
        )

    def _costs(self, words: Sequence[str]) -> float:
        scale = self._model.policy.rival_word_scale
        return scale * float(unigram_costs(words, self._model, self._language).sum()) if words else 0.0

    def _compile(self, said: Sequence[tuple[str, bool]], changed: bool) -> Graph:
        """The symbol of each word is its place in the sentence. Free words pay half of what any other would."""
        count, names = len(said), self._model.acoustics.phones.names
        hub, arcs = count + 1, list[tuple[int, int, int, float]]()
        for at, (word, free) in enumerate(said):
            cost = self._model.policy.aside_cost if aside_words(word) else GARBAGE_COST * (word == GARBAGE)
            cost += self._costs([word] * free) / 2
            moves = [(at, at + 1), *([(hub, hub + at + 1), (hub + at, hub + at + 1)][: 1 + bool(at)] * changed)]
            moves += [(target, target) for _, target in moves[:2] if word == GARBAGE]
            arcs += [(source, target, at + 1, cost) for source, target in moves]
        arcs += [(at, hub, count + 1, _CHANGE_COST) for at in range(count + 1) if changed]
        final = np.full(2 * count + 2, np.inf)
        final[[count, hub, -1]] = 0
        sources, targets, labels, costs = zip(*arcs, strict=True)
        g = ArcTable.build(start=0, final=final, source=sources, target=targets, input=labels, cost=costs)
        g.arcs["cost"][g.arcs["input"] > count] *= self._model.tuning.cost_unit  # a call's cost moves to its port
        g, ports, sites = calling(g, {count + 1: "any words"})
        spoken = [
            [Pronunciation(tuple(names[phone] for phone in way)) for way in self._sounds.of(word)] for word, _ in said
        ]
        network = small_network(
            self._model, g, ["", *(word for word, _ in said)], [(), *spoken], ports, hesitations=True
        )
        parts = dict.fromkeys(sites, any_words(self._model, self._language))
        return Graph(network, ["", *(f" {at}" for at in range(count))], sites=sites, parts=parts)


def _is_unchanged(path: Path, said: Sequence[object]) -> bool:
    runs = (word for word, _ in groupby(path.words)) if (GARBAGE, False) in said else path.words
    return list(runs) == [f" {at}" for at in range(len(said))]
