"""Aligning a transcript that is imperfect: it may have words that nobody read, and lack speech."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.fst.determinise import without_epsilons
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import Network
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.model import UNKNOWN
from wfst_asr.lm.text import Text
from wfst_asr.model.model import Model
from wfst_asr.text.words import word_key

_SKIP_COST, _SKIPPED_WORD_COST, _MOST_SKIP_COST = 5.0, 2.5, 35.0
_FEWEST_IN_A_RUN, _LONGEST_PART, _EDGE_WORDS = 3, 12, 1


def loose_network(
    words: Sequence[str],
    spoken: Sequence[Sequence[Pronunciation]],
    model: Model,
    scores: Callable[[Array], Iterable[Array]],
) -> Network:
    """The transcript's graph, in which the words that were not plainly heard may be skipped. The i-th has label i + 1.

    `scores` takes the units. A first search, which may jump about in the text, finds the words that were heard.
    """
    doubtful = ~_plainly_heard(words, spoken, model, scores)
    edges = np.flatnonzero(np.diff(np.r_[0, doubtful, 0])).reshape(-1, 2)
    skips = []
    for low, high in edges.tolist():
        places = sorted({*range(low, high + 1)[:_LONGEST_PART], *range(low, high + 1)[-_LONGEST_PART:]})
        skips += [(start, end) for start in places for end in places if start < end]
    (starts, ends), steps = np.array(skips, int).reshape(-1, 2).T, np.arange(len(words))
    costs = np.minimum(_SKIP_COST + _SKIPPED_WORD_COST * (ends - starts), _MOST_SKIP_COST) * model.tuning.cost_unit
    g = ArcTable.build(
        start=0,
        final=np.r_[np.full(len(words), np.inf), 0],
        source=np.r_[steps, starts],
        target=np.r_[steps + 1, ends],
        input=np.r_[steps + 1, 0 * starts],
        cost=np.r_[0 * steps, costs],
    )
    return _network(without_epsilons(g), ["", *words], [(), *spoken], model)


def _plainly_heard(
    words: Sequence[str],
    spoken: Sequence[Sequence[Pronunciation]],
    model: Model,
    scores: Callable[[Array], Iterable[Array]],
) -> Array:
    heard = np.zeros(len(words), bool)
    if len(words) <= 2 * _LONGEST_PART:
        return heard
    ways = dict(zip(map(word_key, words), spoken, strict=True))
    number_of = {
        key: f"w{number}" for number, key in enumerate(ways)
    }  # a marker such as <unk> is a word like any other
    text = [number_of[word_key(word)] for word in words]
    ngrams, by_name = (
        train_ngrams(Text.from_sentences([" ".join(text)]), 3, "witten-bell"),
        dict(zip(number_of.values(), ways.values(), strict=True)),
    )
    g = (table := ngrams.acceptor()).only(table.arcs["input"] != UNKNOWN)
    graph = Graph(_network(g, ngrams.words, [by_name.get(word, ()) for word in ngrams.words], model), ngrams.words)
    tuning = model.tuning
    decoder = Decoder(graph, SearchOptions(tuning.lm_beam, 2_000, tuning.acoustic_scale, lattice_beam=0))
    for block in scores(graph.units):
        decoder.advance(block)
    found = decoder.partial().words
    for at, _, count in SequenceMatcher(None, text, found).get_matching_blocks():
        heard[at + _EDGE_WORDS : at + max(count - _EDGE_WORDS, 0)] = count >= _FEWEST_IN_A_RUN
    return heard


def _network(g: ArcTable, words: Sequence[str], spoken: Sequence[Sequence[Pronunciation]], model: Model) -> Network:
    acoustics = model.acoustics
    lg = compose_lg(acoustics.pronounce(words, spoken), g)
    return expand_hc(acoustics.in_units(lg), acoustics.tying, acoustics.topology)
