"""A graph, with the model and the settings that it is searched with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import SearchOptions
from wfst_asr.graph.graph import Graph
from wfst_asr.model.model import Model

_NARROW_BEAM_SHARE = 0.8
_CLEAR_MARGIN = 0.5


@dataclass(frozen=True, eq=False)
class Searcher:
    """Immutable, so threads and streams share it."""

    graph: Graph
    model: Model
    options: SearchOptions

    @cached_property
    def columns(self) -> Array:
        """The units to score: the graph's, and then those of every context-free phone."""
        return np.r_[self.graph.units, self.model.acoustics.plain_units]

    @cached_property
    def narrow(self) -> SearchOptions:
        """For a search that only locates words, since the result will come from another."""
        return replace(self.options, beam=_NARROW_BEAM_SHARE * self.options.beam, lattice_beam=0)

    @property
    def frame_rate(self) -> float:
        return self.model.scorer.frame_rate

    def with_options(self, **changes: Any) -> Searcher:
        return replace(self, options=replace(self.options, **changes))

    def frames(self, seconds: float) -> int:
        return round(seconds * self.frame_rate)

    def best_scores(self, scores: Array) -> Array:
        """[frames, 2]: the best that any phone scores, and any silence or noise, whatever the grammar thinks."""
        return np.array([scores.T[columns].max(axis=0) for columns in self._phones_and_silence]).T

    def is_speech(self, best_scores: Array, *, clearly: bool = False) -> Array:
        """Whether each frame sounds more like a phone than like silence, and is not lost in noise."""
        level = self.model.policy.clear_speech
        least = -np.inf if level is None else level + (_CLEAR_MARGIN if clearly else -_CLEAR_MARGIN)
        return best_scores[:, 0] > np.maximum(best_scores[:, 1], least)

    def with_talk(self, graph: Graph, scores: Array) -> Array:
        """From a graph's columns and the context-free ones, the graph's alone. Its last filler stands for any talk."""
        own, model = scores[:, : len(graph.units)].copy(), self.model
        talk = np.flatnonzero((graph.units == model.acoustics.talk_units[:, None]).any(axis=0))  # np.isin is slower
        best = scores[:, len(graph.units) :].max(axis=1, keepdims=True)
        own[:, talk] = np.maximum(own[:, talk], best - model.policy.talk_cost * model.tuning.score_unit)
        return own

    @cached_property
    def _phones_and_silence(self) -> list[Array]:
        silence = np.isin(self.model.acoustics.plain_units, self.model.acoustics.silence_units)
        return [len(self.graph.units) + np.flatnonzero(chosen) for chosen in (~silence, silence)]
