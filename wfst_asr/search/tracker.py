"""The live pass over an utterance: its best path so far, and where its speech is."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.scorer import live_scores
from wfst_asr.arrays import Array
from wfst_asr.compiler.asides import aside_words
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.phones import GARBAGE
from wfst_asr.search.searcher import Searcher


class Tracker:
    def __init__(self, searcher: Searcher, most_tokens: int, delay: float | None, *, among_talk: bool) -> None:
        """With `among_talk`, the path may pass over speech that the graph lacks."""
        self.score, self._searcher = live_scores(searcher.model.scorer, searcher.columns), searcher
        frames = None if delay is None else searcher.frames(delay)
        self.decoder = Decoder(searcher.graph, replace(searcher.narrow, max_active=most_tokens, delay=frames))
        self.path, self._among_talk = Path((), 0.0, 0.0, complete=False), among_talk
        self.best_scores = np.zeros((0, 2), np.float32)
        self.speech = self.clear_speech = np.zeros(0, int)
        """The frames that end a run of speech too long to be a click; and one that is clearer than a room's noise."""

    def words(self, count: int | None = None) -> tuple[str, ...]:
        """What a reader is shown of the path's first words."""
        return tuple(word for word in self.path.words[:count] if word != GARBAGE and not aside_words(word))

    def fork(self) -> Tracker | None:
        """One that can go on by itself, leaving this as it is."""
        if not (score := self.score.fork()):
            return None
        other = copy.copy(self)
        other.score, other.decoder = score, self.decoder.fork()
        return other

    def hear(self, samples: Array) -> None:
        if not len(scores := self.score(samples)):
            return
        searcher, best = self._searcher, self._searcher.best_scores(scores)
        if not samples.any():
            best[:, 0] = np.minimum(*best.T)
        self.best_scores = np.concatenate([self.best_scores, best])
        run = max(searcher.frames(searcher.model.policy.shortest_speech), 1)
        self.speech = _run_ends(searcher.is_speech(self.best_scores), run)
        self.clear_speech = _run_ends(searcher.is_speech(self.best_scores, clearly=True), max(run // 2, 1))
        own = searcher.with_talk(searcher.graph, scores) if self._among_talk else scores[:, : len(searcher.graph.units)]
        self.decoder.advance(own)
        self.path = self.decoder.partial()


def _run_ends(chosen: Array, length: int) -> Array:
    return np.flatnonzero(np.convolve(chosen, np.ones(length, int)) == length) + 1
