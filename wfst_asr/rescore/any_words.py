"""A graph of any words of the language, which the rivals of a command call."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import chain, islice
from weakref import WeakKeyDictionary

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.compiler.ports import NO_PORTS, Ports, called_list
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.cache import cached_graph
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import Network
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.phones import GARBAGE
from wfst_asr.text.language import Language

_RECIPE = 1
"""Raise this when the same inputs would give a different graph."""
_RARE_WORD_COST, _NAMED_WORD_COST = 12.5, 7.0
"""The second is the most that a word costs which turns a command's meaning, however rare it is in other talk."""
_BUILT = WeakKeyDictionary[Model, dict[Language, Graph]]()
_BUILDING = WeakKeyDictionary[Model, dict[Language, threading.Lock]]()
"""A lock for each graph, so that one language's does not hold up the streams of another."""


def small_network(
    model: Model,
    g: ArcTable,
    words: Sequence[str],
    spoken: Sequence[Sequence[Pronunciation]],
    ports: Ports = NO_PORTS,
    *,
    hesitations: bool = False,
) -> Network:
    """H∘C∘L∘G for a G whose words are pronounced already. Its costs are in the model's `cost_unit`."""
    acoustics = model.acoustics
    g.arcs["cost"] *= model.tuning.cost_unit
    lg = compose_lg(acoustics.pronounce(words, spoken, hesitations=hesitations), g, ports=len(ports.sites))
    first_port = g.state_count - len(ports.sites)
    return expand_hc(acoustics.in_units(lg), acoustics.tying, acoustics.topology, ports=ports, first_port=first_port)


def unigram_costs(words: Sequence[str], model: Model, language: Language) -> Array:
    """With no trigram to ask, all the words that the language's file does not name are equally rare."""
    rare = np.full(len(words), _RARE_WORD_COST)
    costs = model.trigram.unigram_costs(words) if model.trigram else rare
    return np.where([word in language.named_words for word in words], np.minimum(costs, _NAMED_WORD_COST), costs)


def any_words(model: Model, language: Language) -> Graph:
    """Those of the built-in dictionary take a second to compile, and are kept in the cache folder."""
    with _BUILDING.setdefault(model, {}).setdefault(language, threading.Lock()):
        if language not in (built := _BUILT.setdefault(model, {})):
            policy, named = model.policy, sorted(language.named_words)
            inputs = [_RECIPE, model.acoustics.identity, model.tuning.cost_unit, named]
            inputs += [policy.rival_words, policy.rival_word_scale]
            if model.read_lexicon is english_dictionary or (model.acoustics.pieces and model.trigram):
                built[language] = cached_graph("words", inputs, lambda: _compiled(model, language), lambda _: None)
            else:
                built[language] = _compiled(model, language)
        return built[language]


def any_phones(model: Model) -> Graph:
    """For dictation with no n-grams. It only follows the speech, and the model's own transcript gives the words."""
    loop, words = ArcTable.build(start=0, final=[0], source=[0], target=[0], input=[1], cost=[2.0]), ["<eps>", GARBAGE]
    return Graph(small_network(model, loop, words, [(), ()]), words, model.name, model.acoustics.fingerprint)


def _compiled(model: Model, language: Language) -> Graph:
    lexicon, policy = model.lexicon, model.policy
    common = model.trigram.commonest_words() if model.trigram else ()
    listed = dict.fromkeys(chain(sorted(language.named_words), common, lexicon))
    known = ((word, ways) for word in listed if word[0].isalpha() and (ways := lexicon.get(word)))
    spoken = {"": (), **dict(islice(known, policy.rival_words))}
    words, zeros = list(spoken), np.zeros(len(spoken) - 1)
    costs = policy.rival_word_scale * unigram_costs(words[1:], model, language)
    loop = ArcTable.build(start=0, final=[0], source=zeros, target=zeros, input=np.arange(1, len(words)), cost=costs)
    g, ports = called_list(loop)
    return Graph(small_network(model, g, words, list(spoken.values()), ports), words)
