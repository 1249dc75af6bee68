"""A large model's own transcript, weighed against the lattice's words at each place where they differ.

              ╭──── engine ── x ────╮
    restart ──┴─────── nginx ───────┴── now      Each detour costs what the decoder and the n-grams make of it.

That graph is searched over the utterance's scores. So a word of the transcript counts only if it fits the sound, and
has its times.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.acoustic.scorer import Transcriber
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path, Span
from wfst_asr.fst.determinise import without_epsilons
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.lm.model import END, START, UNKNOWN, NGramModel
from wfst_asr.rescore.any_words import small_network
from wfst_asr.rescore.decoder_costs import costs_of_edits
from wfst_asr.rescore.edits import Edit
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.rescore.transcripts import as_spoken, as_written, differences, keys, own_changes
from wfst_asr.search.segment import Segment

if TYPE_CHECKING:
    from wfst_asr.compiler.pronouncer import Pronouncer

_UNKNOWN_WORD_COST, _BEAM = 17.0, 100.0
_UNSAID_COST = 15.0
"""Of leaving a word out, where there are no n-grams to offer other words."""


@dataclass(frozen=True)
class OwnTranscript:
    """Two rescorers: of dictation, and of the free speech in a command."""

    pronouncer: Pronouncer
    ngrams: NGramModel | None
    is_general: bool
    """Whether the n-grams are the built-in ones, which know less than the model does. A user's own are obeyed."""
    jargon: Collection[str]
    """The words that the user has asked for. The model's surprise at one is no evidence against it."""

    def of_dictation(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        hypotheses, count = hypotheses if self.ngrams else [], len(hypotheses)
        if not (segment.has_speech and (windows := segment.transcribers(self.pronouncer.language))):
            return hypotheses
        words, own, detours = list[str](), list[str](), dict[Edit, float]()
        titles = self.pronouncer.language.written.titles if self.is_general else {}
        for first, transcriber in windows:
            inside = range(first + transcriber.start, first + transcriber.end)
            heard = [[it.word for it in one.path.spans if (it.start + it.end) // 2 in inside] for one in hypotheses]
            tokens = transcriber.transcript(heard[0] if heard else ())
            written, tokens, edits = as_spoken(tokens, self.pronouncer.language, self.pronouncer.lexicon)
            in_full = [[titles.get(word, word) for word in keys(one)] for one in heard]
            edits += [edit for one in in_full for edit in differences(keys(written), one)]
            for edit, cost in self._weighed(segment, transcriber, written, edits).items():
                detours[edit._replace(at=edit.at + len(words))] = cost
            words, own = words + keys(written), own + tokens
        if not self.ngrams:
            detours |= {Edit(at, (word,), ()): _UNSAID_COST for at, word in enumerate(words)}
        paths = self._searched(segment, words, detours, 0, segment.frames, count)
        is_plain = own == words  # as a model that has no capitals or punctuation writes
        found = (Hypothesis(segment, path, {"search": path.cost - paths[0].cost}) for path in paths)
        return [
            one if is_plain else replace(one, written=as_written(one.words, words, own)) for one in found
        ] or hypotheses

    def of_free_speech(self, segment: Segment, reading: Hypothesis) -> Path:
        """The reading's path, with each run of free words chosen again."""
        assert reading.match
        spans, heard = list[Span](), keys(reading.words)
        if not (theirs := own_changes(segment, heard, self.pronouncer.language)):
            return reading.path
        ((_, transcriber),) = segment.transcribers(self.pronouncer.language)
        for slot, places in groupby(range(len(heard)), reading.match.free.__getitem__):
            low, high = (run := list(places))[0], run[-1] + 1
            own = reading.path.spans[low:high]
            if slot is not None and (edits := [one for one in theirs if low <= one.at and one.end <= high]):
                costs = self._weighed(segment, transcriber, heard, edits)
                detours = {edit._replace(at=edit.at - low): cost for edit, cost in costs.items()}
                found = self._searched(segment, heard[low:high], detours, own[0].start, own[-1].end, 1)
                own = found[0].spans if found and found[0].spans else own
            spans += own
        return replace(reading.path, spans=tuple(spans))

    def _weighed(
        self, segment: Segment, transcriber: Transcriber, written: Sequence[str], edits: Sequence[Edit]
    ) -> dict[Edit, float]:
        """In the model's `cost_unit`."""
        tuning, words, edits = segment.searcher.model.tuning, keys(written), list(dict.fromkeys(edits))
        if not edits:
            return {}
        by_decoder, own, costs = costs_of_edits(transcriber, written, edits)[1], self._ngram_cost(words), {}
        for edit, decoder_cost in zip(edits, by_decoder.tolist(), strict=True):
            ngram_cost = self._ngram_cost([*words[: edit.at], *edit.new, *words[edit.end :]]) - own
            if any(word in self.jargon for word in {*edit.new} ^ {*edit.old}):
                costs[edit] = ngram_cost / tuning.cost_unit
            elif self.is_general:
                costs[edit] = tuning.transcript_weights[0] * decoder_cost + tuning.transcript_weights[1] * ngram_cost
            else:
                costs[edit] = tuning.decoder_weight * decoder_cost + ngram_cost / tuning.cost_unit
        return costs

    def _ngram_cost(self, words: Sequence[str]) -> float:
        if not self.ngrams:
            return 0.0
        labels = np.r_[START, self.ngrams.labels(words), END]
        costs = np.where(labels == UNKNOWN, _UNKNOWN_WORD_COST, self.ngrams.costs(labels))
        return float(np.minimum(costs[1:], 2 * _UNKNOWN_WORD_COST).sum())

    def _searched(
        self, segment: Segment, words: Sequence[str], detours: dict[Edit, float], start: int, end: int, count: int
    ) -> list[Path]:
        searcher, states = segment.searcher, len(words) + 1
        if not (words or detours):
            return [Path((), 0.0, 0.0, complete=True)]
        vocabulary = list(dict.fromkeys([*words, *(word for edit in detours for word in edit.new)]))
        spoken, _ = replace(self.pronouncer, strict=False).pronounce(vocabulary, droppable=True)
        closed = None if self.is_general else self.ngrams
        allowed = closed.labels(vocabulary) != UNKNOWN if closed else np.ones(len(vocabulary), bool)
        label_of = {word: at + 1 for at, word in enumerate(vocabulary) if spoken[at] and allowed[at]}
        # Each word has two states before it, and a detour that only adds words joins them, so that it cannot loop.
        arcs = [(states + at, at + 1, label_of[word], 0.0) for at, word in enumerate(words) if word in label_of]
        arcs += [(at, states + at, 0, 0.0) for at in range(states)]
        fresh = 2 * states
        for edit, cost in detours.items():
            if all(word in label_of for word in edit.new):
                labels = [label_of[word] for word in edit.new] or [0]
                first, last = (states + edit.at, edit.end) if edit.old else (edit.at, states + edit.at)
                chain = [first, *range(fresh, fresh := fresh + len(labels) - 1), last]
                arcs += zip(chain, chain[1:], labels, [cost / len(labels)] * len(labels), strict=False)
        sources, targets, inputs, costs = zip(*arcs, strict=True)
        final = np.where(np.arange(fresh) == 2 * states - 1, 0, np.inf)
        g = ArcTable.build(start=0, final=final, source=sources, target=targets, input=inputs, cost=costs)
        graph = Graph(
            small_network(searcher.model, without_epsilons(g), ["", *vocabulary], [(), *spoken]), ["", *vocabulary]
        )
        beam = _BEAM * searcher.model.tuning.cost_unit
        decoder = Decoder(graph, replace(searcher.options, beam=beam, max_active=600))
        for block in segment.scores(graph.units, start, end):
            decoder.advance(block)
        paths = lattice.nbest(max(count, 1)) if (lattice := decoder.lattice()).complete else []
        return [replace(path, spans=tuple(_later(path.spans, start))) for path in paths]


def _later(spans: Sequence[Span], frames: int) -> Iterator[Span]:
    return (span._replace(start=span.start + frames, end=span.end + frames) for span in spans)
