"""The second search: the same scores, against a sentence with any one stretch of it changed in any way.

0 ──turn──▶ 1 ──on──▶ 2 ──the──▶ …        the sentence
╰───────────┴─────┬───╯
             any words, or none
            ╭─────┴───┬──────────╮
          turn        on        the
            ▼         ▼          ▼
            1'──on──▶ 2'──the──▶ 3' …     the rest of it, from any word on

A word's contrasts, such as "off" from 1 to 2', have arcs of their own at no cost. So has whatever a large model's
own transcript has in place of some words.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from itertools import compress, groupby, pairwise, product
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.ports import calling
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.model.model import Model
from wfst_asr.phones import GARBAGE
from wfst_asr.rescore.any_words import any_words, small_network, unigram_costs
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.sounds import Sounds
from wfst_asr.rescore.transcripts import own_changes
from wfst_asr.search.searcher import Searcher
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import Language
from wfst_asr.text.words import word_key

_CHANGE_COST = 2.0
"""It only keeps the search from trying changes that gain nothing, and is given back."""
_CROWD, _LONGEST_OFFER = 5, 8
_MARGIN_SECONDS, _REACH_SECONDS = 0.2, 0.8


class Role(Enum):
    FIXED = auto()
    FREE = auto()
    ASIDE = auto()
    HESITATION = auto()
    NEW = auto()


class Changes(Enum):
    ANY = auto()
    CONTRASTS = auto()
    NONE = auto()


Said = tuple[tuple[str, Role], ...]


class Heard(NamedTuple):
    """A path whose words are keys."""

    path: Path
    roles: Sequence[Role]
    gain: float = 0.0
    """How much better it fits the sound than the sentence does, whatever the language thinks of its words."""

    def without_hesitations(self) -> Heard:
        if all(kept := [role is not Role.HESITATION for role in self.roles]):
            return self
        path = replace(self.path, spans=tuple(compress(self.path.spans, kept)))
        return Heard(path, list(compress(self.roles, kept)), self.gain)


class RivalSearch:
    def __init__(self, model: Model, language: Language, sounds: Sounds) -> None:
        self._model, self._language, self._sounds = model, language, sounds
        self._confusable = lru_cache(1_024)(lambda word: list(filter(sounds.of, language.confusable(word))))
        self._graph_for, self._own_costs = lru_cache(24)(self._compile), lru_cache(8)(self._find_own_costs)

    def __call__(self, segment: Segment, sentence: Heard) -> list[Heard] | None:
        """The best changes, in the order of the search. None if the frames do not hold the sentence."""
        said, frames = self._said(sentence), _frames_of(segment, sentence)
        found, most = list[Heard](), self._model.policy.rivals
        own = own_changes(segment, [word for word, _ in said], self._language)
        offered = tuple(one for one in own if len(one.new) <= _LONGEST_OFFER and all(map(self._sounds.of, one.new)))
        # Where odd words fit far better, they crowd out the sentence and those that are one word away.
        for changes in Changes:
            lattice = self._searched(segment, self._graph_for(said, changes, offered), *frames).lattice()
            paths = lattice.nbest(most, posteriors=False) if lattice.complete else []
            if len(paths) == most and not any(_brought(path) == 0 and len(path.spans) == len(said) for path in paths):
                paths += [path for path in lattice.nbest(_CROWD * most, posteriors=False)[most:] if _brought(path) <= 1]
            found += [self._heard(segment, path, said, *frames) for path in paths]
            # In another language, what was really said often fits worse than odd English words do.
            may_hide_offers = bool(offered and self._model.english) and changes is Changes.ANY
            if (
                unchanged := next((one for one in found if _is_unchanged(one.roles, said)), None)
            ) and not may_hide_offers:
                break
        else:
            return None
        distinct = {tuple(one.path.words): one for one in sorted(found, key=lambda one: one.gain)}
        others = (one for one in found if distinct[tuple(one.path.words)] is one and one is not unchanged)
        return [one._replace(gain=one.gain - unchanged.gain) for one in others]

    def filled(self, segment: Segment, sentence: Heard) -> Heard | None:
        """With any words in place of GARBAGE, which fits all speech badly."""
        said, frames = self._said(sentence), _frames_of(segment, sentence)
        path = self._searched(segment, self._graph_for(said, Changes.NONE), *frames).finish()
        return self._heard(segment, path, said, *frames) if path.complete and path.spans else None

    def warm_up(self, searcher: Searcher) -> None:
        """Read the lexicon, build the graph of any words, and load the kernels."""
        words = [word for word in map(word_key, searcher.graph.words[1:20]) if self._sounds.of(word)]
        graph = self._graph_for(tuple((word, Role.FIXED) for word in words[:3] if word != GARBAGE), Changes.ANY)
        decoder = Decoder(graph, replace(searcher.options, beam=1.0))
        decoder.advance(np.random.default_rng(0).normal(0, 9, (60, len(graph.units))))
        decoder.lattice().nbest(2)

    def _said(self, sentence: Heard) -> Said:
        pairs = zip(sentence.path.words, sentence.roles, strict=True)
        runs = groupby(pair for pair in pairs if pair[0] == GARBAGE or self._sounds.of(pair[0]))
        return tuple(pair for pair, run in runs for _ in ([pair] if pair[0] == GARBAGE else run))

    def _searched(self, segment: Segment, graph: Graph, start: int, end: int) -> Decoder:
        policy, unit, options = self._model.policy, self._model.tuning.cost_unit, segment.searcher.options
        beam = policy.rival_beam * unit if graph.parts else np.inf
        options = replace(options, beam=beam, lattice_beam=policy.rival_lattice_beam * unit)
        decoder = Decoder(graph, replace(options, max_active=policy.rival_max_active))
        for block in segment.scores(graph.units, start, end):
            decoder.advance(block)
        return decoder

    def _heard(self, segment: Segment, path: Path, said: Said, start: int, end: int) -> Heard:
        """The frames outside the search are taken to fit as well as anything could."""
        pairs = [said[int(word)] if word[0] == " " else (word.rstrip(), Role.NEW) for word in path.words]
        roles, own = [role for _, role in pairs], self._own_costs(said)
        paid = sum(own[int(word)] for word in path.words if word[0] == " ")
        paid += self._costs([word for word in path.words if word == word.strip()])
        gain = paid + _CHANGE_COST * (not _is_unchanged(roles, said)) - path.cost / self._model.tuning.cost_unit
        spans = tuple(
            span._replace(word=word, start=span.start + start, end=span.end + start)
            for span, (word, _) in zip(path.spans, pairs, strict=True)
        )
        outside = sum(np.maximum(*part.T).sum() for part in (segment.best_scores[:start], segment.best_scores[end:]))
        cost = path.acoustic_cost - outside * segment.searcher.options.acoustic_scale
        return Heard(replace(path, spans=spans, acoustic_cost=cost), roles, gain)

    def _costs(self, words: Sequence[str]) -> float:
        scale = self._model.policy.rival_word_scale
        return scale * float(unigram_costs(words, self._model, self._language).sum()) if words else 0.0

    def _find_own_costs(self, said: Said) -> list[float]:
        """What the sentence's words pay, so that others can compete. An aside pays what a new word would. So do both
        words at an edge of free speech, and other free words pay half."""
        free, costs = [role is Role.FREE for _, role in said], []
        for at, (word, role) in enumerate(said):
            if role in (Role.ASIDE, Role.HESITATION):
                costs.append(self._costs([word]) + _CHANGE_COST)
            else:
                share = 1 if len({*free[max(at - 1, 0) : at + 2]}) > 1 else free[at] / 2
                costs.append(share and share * self._costs([word]))
        return costs

    def _contrasts(self, said: Said, changes: Changes) -> list[tuple[int, int, str]]:
        """Each as the start and the end of the words that it replaces, and itself. Digits may have had one more."""
        language, fixed = self._language, [word if role is Role.FIXED else "" for word, role in said]
        found = [(at, at + 1, other) for at, word in enumerate(fixed) for other in self._confusable(word)]
        pairs = (at for at, two in enumerate(pairwise(fixed)) if language.digit_words.issuperset(two))
        added = product({at + step for at in pairs for step in range(3)}, language.digit_words)
        spoken = [-1, *(at for at, (_, role) in enumerate(said) if role in (Role.FIXED, Role.FREE)), len(said)]
        negated = product(range(1 if changes is Changes.ANY else len(said)), language.leading_negations)
        for at, word in sorted([*added, *negated]):
            after = bisect_left(spoken, at)  # it may also be what the asides there were heard in
            found += [(start, end, word) for start, end in {(at, at), (spoken[after - 1] + 1, spoken[after])}]
        return [one for one in found if self._sounds.of(one[2])]

    def _compile(self, said: Said, changes: Changes, offered: Sequence[Edit] = ()) -> Graph:
        """A word's symbol is a space and its place in the sentence. A contrast's has a space after it."""
        count, names, words = len(said), self._model.acoustics.phones.names, ["", *(word for word, _ in said)]
        changed = changes is not Changes.NONE
        hub, call, arcs = count + 1, -1, list[tuple[int, int, int, float]]()
        for at, (word, _) in enumerate(said):
            label, cost = (call, 0.0) if word == GARBAGE else (at + 1, self._own_costs(said)[at])
            moves = [(at, at + 1), *([(hub, hub + at + 1), (hub + at, hub + at + 1)][: 1 + bool(at)] * changed)]
            arcs += [(source, target, label, cost) for source, target in moves]
        for start, end, other in self._contrasts(said, changes) if changed else ():
            arcs.append((start, hub + end, len(words), _CHANGE_COST))
            words.append(other)
        if changes is Changes.ANY:
            arcs += [(at, hub, call, _CHANGE_COST * self._model.tuning.cost_unit) for at in range(count + 1)]
        fresh = 2 * count + 2
        for edit in (one for one in offered if one.new and changed):
            chain = [edit.at, *range(fresh, fresh := fresh + len(edit.new) - 1), hub + edit.end]
            for (source, target), word in zip(pairwise(chain), edit.new, strict=True):
                arcs.append((source, target, len(words), _CHANGE_COST / len(edit.new)))
                words.append(word)
        final = np.full(fresh, np.inf)
        final[[count, hub, hub + count]] = 0
        sources, targets, labels, costs = zip(*arcs, strict=True)
        inputs = np.mod(labels, len(words) + 1)  # a call's label follows the words', and its cost moves to its port
        g = ArcTable.build(start=0, final=final, source=sources, target=targets, input=inputs, cost=costs)
        g, ports, sites = calling(g, {len(words): "any words"})
        spoken = [[Pronunciation(tuple(names[at] for at in way)) for way in self._sounds.of(word)] for word in words]
        symbols = ["", *(f" {at}" for at in range(count)), *(f"{word} " for word in words[count + 1 :])]
        parts = dict.fromkeys(sites, any_words(self._model, self._language))
        network = small_network(self._model, g, words, spoken, ports, hesitations=True)
        return Graph(network, symbols, sites=sites, parts=parts)


def _frames_of(segment: Segment, sentence: Heard) -> tuple[int, int]:
    """They cover the words, and what the first search may have passed over: speech beside them, or a negation."""
    searcher, first, last = segment.searcher, sentence.path.spans[0], sentence.path.spans[-1]
    margin, reach, lasts = map(searcher.frames, (_MARGIN_SECONDS, _REACH_SECONDS, searcher.model.policy.negation_lasts))
    speech = np.flatnonzero(segment.speech)
    speech = speech[(speech > first.start - lasts - reach / 2) & (speech < last.end + reach)]
    edges = [first.start, last.end, *speech[:1], *speech[-1:]]
    return int(max(min(edges) - margin, 0)), min(int(max(edges) + margin), segment.frames)


def _brought(path: Path) -> int:
    """How many of its words are not the sentence's."""
    return sum(word[0] != " " for word in path.words)


def _is_unchanged(roles: Sequence[Role], said: Said) -> bool:
    return len(roles) == len(said) and Role.NEW not in roles
