"""Sentences of a grammar that sound the same and mean different things."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import GrammarError
from wfst_asr.fst.hashing import mix
from wfst_asr.fst.trim import ROOT, arcs_from_start, arcs_to_final
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.meaning import meaning_of
from wfst_asr.kernels import inner, kernel, wide
from wfst_asr.text.words import word_key

MOST_SENTENCES = 50_000
_LONGEST_PATH, _VARIANTS = 200, 8


class _Paths(NamedTuple):
    """A grammar's arcs, and the shortest ways to and from each state."""

    arcs: Array
    sources: Array
    back: Array
    to_final: Array


def sound_alikes(grammar: Grammar, sounds: Mapping[str, Sequence[tuple[int, ...]]]) -> Iterator[tuple[str, str]]:
    """Pairs among the shortest sentences through each arc.

    `sounds` has the phones of each pronunciation of each word, by its key. A meaning may take a script to work out, so
    only the sentences that share a sound get one.
    """
    table = grammar.table
    paths = _Paths(table.arcs, table.sources, arcs_from_start(table), arcs_to_final(table))
    # An arc on the shortest way on from its state gives the same sentence as the arc before it.
    is_new = (paths.to_final[paths.sources] != np.arange(len(paths.arcs))) | (paths.sources == table.start)

    @cache
    def sentence(arc: int) -> tuple[str, str] | None:
        return _text_and_meaning(grammar, paths.arcs[_path_through(paths, arc)])

    heard, reported = dict[int, tuple[str, str]](), set()
    ways = [sounds.get(word_key(word), ()) for word in grammar.words]
    for arc, sound in _sharing_a_sound(paths, np.flatnonzero(is_new)[:MOST_SENTENCES], ways):
        if not (this := sentence(arc)):
            continue
        other = heard.setdefault(sound, this)
        if other[1] != this[1] and (pair := frozenset([other[1], this[1]])) not in reported:
            reported.add(pair)
            one, two = (f"{text} ({meaning})" if other[0] == this[0] else text for text, meaning in (other, this))
            yield one, two


def _text_and_meaning(grammar: Grammar, path: Array) -> tuple[str, str] | None:
    pairs = ((grammar.tags[tag], grammar.words[word])[: 1 + bool(word)] for word, tag, _, _ in path.tolist())
    events = list(chain.from_iterable(pairs))
    try:
        intent, slots, *_ = meaning_of(events, grammar.language.numerals)
    except GrammarError:  # it means nothing, and whoever says it will be told
        return None
    text = " ".join(event for event in events if isinstance(event, str))
    meaning = ", ".join([*filter(None, [intent]), *(f"{name}={value}" for name, value in sorted(slots.items()))])
    return text, meaning or text.lower()


def _sharing_a_sound(
    paths: _Paths, arcs: Array, ways: Sequence[Sequence[tuple[int, ...]]]
) -> Iterator[tuple[int, int]]:
    """Each of `arcs` with a hash of a way to say its sentence, where one with other words or tags has that too."""
    flat = list(chain.from_iterable(ways))
    by_word, first = (offsets(np.array([len(one) for one in part], np.int64)) for part in (ways, flat))
    sounds, events = _hashes(paths, arcs, by_word, first, np.fromiter(chain.from_iterable(flat), np.int64))
    rows, variants = np.nonzero(sounds)
    distinct = np.sort(np.unique(sounds[rows, variants] ^ events[rows], return_index=True)[1])
    rows, sounds = rows[distinct], sounds[rows, variants][distinct]
    _, group, sizes = np.unique(sounds, return_inverse=True, return_counts=True)
    return zip(arcs[rows[sizes[group] > 1]].tolist(), sounds[sizes[group] > 1].tolist(), strict=True)


@kernel
def _hashes(paths: _Paths, arcs: Array, by_word: Array, first: Array, phones: Array) -> tuple[Array, Array]:
    """Of each sentence's first few pronunciations, or 0 where it has no more; and of its words and tags."""
    sounds, events = np.zeros((len(arcs), _VARIANTS), np.uint64), np.zeros(len(arcs), np.uint64)
    words = np.empty(_LONGEST_PATH, np.int64)
    for row in range(len(arcs)):
        path, count, variants = _path_through(paths, arcs[row]), 0, 1
        for at in path:
            word, tag = wide(paths.arcs[at]["input"]), wide(paths.arcs[at]["output"])
            if word or tag:
                events[row] = mix(mix(events[row], tag), word)
            if word:
                words[count], count = word, count + 1
                variants = min(variants * (by_word[word + 1] - by_word[word]), _VARIANTS)
        for variant in range(variants if len(path) else 0):
            sounds[row, variant] = _sound(words[:count], variant, by_word, first, phones)
    return sounds, events


@inner
def _sound(words: Array, variant: int, by_word: Array, first: Array, phones: Array) -> np.uint64:
    """The digits of `variant` choose each word's pronunciation, from the last word back."""
    sound = np.uint64(1)
    for word in words[::-1]:
        variant, way = divmod(variant, by_word[word + 1] - by_word[word])
        for at in range(first[by_word[word] + way + 1] - 1, first[by_word[word] + way] - 1, -1):
            sound = mix(sound, phones[at])
    return sound


@kernel
def _path_through(paths: _Paths, arc: int) -> Array:
    """Its arcs, or none if it is too long."""
    arcs, sources, back, to_final = paths
    path, low, high = np.empty(2 * _LONGEST_PATH, np.int64), _LONGEST_PATH, _LONGEST_PATH
    path[low] = arc
    while back[sources[path[low]]] > ROOT and high - low < _LONGEST_PATH - 1:
        path[low - 1], low = back[sources[path[low]]], low - 1
    while to_final[arcs[path[high]]["target"]] > ROOT and high - low < _LONGEST_PATH - 1:
        path[high + 1], high = to_final[arcs[path[high]]["target"]], high + 1
    return path[low : high + 1 if high - low < _LONGEST_PATH - 1 else low]
