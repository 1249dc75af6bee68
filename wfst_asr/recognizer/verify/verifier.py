"""The second search: the same scores, against the rivals of what the first one found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wfst_asr.acoustic.scorer import Scored
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.decoder.path import Span
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import Network
from wfst_asr.graph.pronunciations import GraphPronunciations
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.verify.rivals import Change, Phones, RivalMaker, Rivals, Said
from wfst_asr.text.language import language_of
from wfst_asr.text.words import word_key

_BEAM, _LATTICE_BEAM = 17.0, 9.0
_MOST_RIVALS = 8
_NEGATION_COST = 3.0
_USUAL_PLAUSIBILITY = -4.0
"""With no trigram to ask: a word that merely sounds alike seldom fits the sentence as well."""


class Rival(NamedTuple):
    words: tuple[str, ...]
    change: Change
    sentence: tuple[str, ...]
    at: int
    """What was recognised, and where in that the change is."""
    span: Span
    """The word that makes the change."""
    ratio: float
    """How much cheaper it is than the recognised sentence, the prior cost of its change included."""
    plausibility: float
    """How much likelier a trigram of the language finds it."""


class Verifier:
    def __init__(self, graph: Graph, model: Model, options: SearchOptions) -> None:
        self._graph, self._model = graph, model
        self._cost_unit = model.tuning.unfinished_cost / 16  # a CTC model's costs run several times higher
        self._options = replace(options, beam=_BEAM * self._cost_unit, lattice_beam=_LATTICE_BEAM * self._cost_unit)
        self._language = graph.grammar.language if graph.grammar else language_of(model.language)
        self._maker = RivalMaker(model, self._language, self._pronounce)
        self.is_meaningful = self._maker.is_meaningful
        self._graph_for = lru_cache(16)(self._compile_rivals)

    def rivals(
        self, words: Sequence[str], free: Sequence[bool], scored: Scored, start: int, end: int
    ) -> list[Rival] | None:
        """The closest rivals of `words`, over these frames. None if the frames do not hold the sentence."""
        keys = zip(map(word_key, words), free, strict=True)
        runs = groupby(pair for pair in keys if self._maker.can_say(*pair))
        if not (pairs := [pair for pair, run in runs for _ in ([pair] if pair[0] == GARBAGE else run)]):
            return []
        sentence, is_free = zip(*pairs, strict=True)
        graph, rivals = self._graph_for(sentence, is_free)
        decoder = Decoder(graph, self._options)
        for block in scored(graph.units, start, end):
            decoder.advance(block)
        lattice = decoder.lattice()
        if not (lattice.complete and (paths := lattice.nbest(_MOST_RIVALS + 1))):
            return None
        # Where the sentence itself has fallen out of the lattice, it lost by at least the beam.
        behind = lattice.detours[lattice.edges["word"] == rivals.unchanged].min(initial=self._options.lattice_beam)
        found = []
        for path in paths:
            said = [rivals.said[int(label)] for label in path.words]
            if changed := next((one for one in said if one.change), None):
                assert changed.change
                heard = tuple(one.word for one in said)
                ratio = (paths[0].cost + float(behind) - path.cost) / self._cost_unit
                span = path.spans[said.index(changed)]
                span = span._replace(start=start + span.start, end=start + span.end)
                found.append(
                    Rival(
                        heard,
                        changed.change,
                        sentence,
                        changed.at,
                        span,
                        ratio,
                        self._plausibility(sentence, heard, changed),
                    )
                )
        return found

    def warm_up(self) -> None:
        """Read the lexicon and load the kernels."""
        sentence = [word for word in map(word_key, self._graph.words[1:20]) if self._maker.can_say(word)][:3]
        noise = np.random.default_rng(0).normal  # with equal scores, the lattice would keep every path
        self.rivals(sentence, [False] * len(sentence), lambda units, *_: iter([noise(0, 9, (60, len(units)))]), 0, 60)

    @cached_property
    def negations(self) -> Graph:
        """One of the words that negate a command across a pause, or nothing."""
        said = [Said(word, self._maker.lexical(word)) for word in self._language.leading_negations]
        labels = np.arange(len(said)) + 1
        g = ArcTable.build(
            start=0,
            final=[0, 0],
            source=0 * labels,
            target=0 * labels + 1,
            input=labels,
            cost=_NEGATION_COST * self._cost_unit,
        )
        graph = self._compile(g, [Said("", ()), *said], hesitations=False)
        return replace(graph, words=["", *(one.word for one in said)])

    def _compile_rivals(self, sentence: tuple[str, ...], free: tuple[bool, ...]) -> tuple[Graph, Rivals]:
        wake = [word_key(word) for word in self._graph.grammar.wake.split()] if self._graph.grammar else []
        rivals = self._maker.rivals(sentence, free, len(wake) if list(sentence[: len(wake)]) == wake else 0)
        rivals.g.arcs["cost"] *= self._cost_unit
        return self._compile(rivals.g, rivals.said, hesitations=True), rivals

    def _compile(self, g: ArcTable, said: Sequence[Said], *, hesitations: bool) -> Graph:
        acoustics = self._model.acoustics
        lexicon = acoustics.pronounce([one.word for one in said], [one.spoken for one in said], hesitations=hesitations)
        network = expand_hc(acoustics.in_units(compose_lg(lexicon, g)), acoustics.tying, acoustics.topology)
        return Graph(network, list(map(str, range(len(said)))))

    def _plausibility(self, sentence: Sequence[str], heard: Sequence[str], changed: Said) -> float:
        if changed.change is not Change.NEIGHBOUR or len(heard) != len(sentence):
            return 0.0
        if not (trigram := self._model.trigram):
            return _USUAL_PLAUSIBILITY
        ends = range(changed.at + 2, min(changed.at + 4, len(sentence) + 2) + 1)
        costs = [sum(trigram.cost(["<s>", *words, "</s>"][:end]) for end in ends) for words in (sentence, heard)]
        return costs[0] - costs[1]

    def _pronounce(self, word: str) -> list[Phones]:
        graphs = [self._graph, *(part for part in self._graph.parts.values() if part.grammar)]
        return list(dict.fromkeys(phones for graph in graphs for phones in _pronunciations(graph, self._model)(word)))


_PRONUNCIATIONS: WeakKeyDictionary[Network, Callable[[str], list[Phones]]] = WeakKeyDictionary()


def _pronunciations(graph: Graph, model: Model) -> Callable[[str], list[Phones]]:
    """Kept for as long as the network, so that a large list is not indexed again when another is swapped."""
    if graph.network not in _PRONUNCIATIONS:
        phone, state = model.acoustics.unit_owners
        begins = (state == 0) & ~np.isin(np.arange(len(phone)), model.acoustics.silence_units)
        of_label = GraphPronunciations(replace(graph.network), np.where(begins, phone, -1))
        # G gives words that differ only in case the label of the first.
        label_of = {word_key(word): label for label, word in reversed(list(enumerate(graph.words)))}
        spelled = model.acoustics.pieces.letters_of if model.acoustics.pieces else tuple
        _PRONUNCIATIONS[graph.network] = lambda word: list(
            map(spelled, of_label[label_of[word]] if word in label_of else ())
        )
    return _PRONUNCIATIONS[graph.network]
