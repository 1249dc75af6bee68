"""One graph with one model and its settings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import SearchOptions
from wfst_asr.decoder.path import Path
from wfst_asr.graph.graph import Graph
from wfst_asr.model.model import Model
from wfst_asr.recognizer.verify.phone_loop import LoopRatios
from wfst_asr.recognizer.verify.verifier import Verifier

_LEAST_SPEECH_SECONDS = 0.06
_FOLLOWING_BEAM_SHARE, _FOLLOWING_DICTATION_TOKENS = 0.8, 1_000


@dataclass(frozen=True, eq=False)
class Engine:
    """Immutable, so threads and streams share it."""

    graph: Graph
    model: Model
    options: SearchOptions
    sensitivity: float
    garbage_word: str = ""
    """What to report where GARBAGE matched. By default, nothing."""
    transcribes: bool = False
    """Whether words that sound the same are interchangeable, as they are in a bag of words."""

    def with_sensitivity(self, sensitivity: float) -> Engine:
        other = replace(self, sensitivity=sensitivity)
        vars(other)["verifier"] = self.verifier  # with all that it has looked up
        return other

    @cached_property
    def columns(self) -> Array:
        """The units to score: the graph's, and then the context-free ones of the phone loop."""
        return np.r_[self.graph.units, self.model.acoustics.plain_units]

    @cached_property
    def following(self) -> SearchOptions:
        """For a search that only follows the speech, since the result will come from another."""
        beam, most = _FOLLOWING_BEAM_SHARE * self.options.beam, self.options.max_active
        most = most if self.graph.grammar else min(most, _FOLLOWING_DICTATION_TOKENS)
        return replace(self.options, beam=beam, max_active=most, lattice_beam=0)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.graph, self.model, self.options)

    @property
    def frame_rate(self) -> float:
        return self.model.scorer.frame_rate

    @property
    def rejects(self) -> bool:
        """Whether speech outside the grammar is to be told from speech inside it."""
        return bool(self.graph.grammar and self.sensitivity <= 0.9)

    def loop_scores(self, scores: Array) -> Array:
        """[frames, 2]: the best that any phone scores, and any silence or noise, whatever the grammar thinks."""
        return np.array([scores.T[columns].max(axis=0) for columns in self._loop_columns]).T

    def loop_ratios(self, path: Path, loop_scores: Array) -> LoopRatios:
        return LoopRatios(path, loop_scores, self.options.acoustic_scale, self.model.tuning)

    def is_speech(self, loop_scores: Array) -> Array:
        """Whether each frame sounds like a phone: more than like silence, and clearly."""
        return loop_scores[:, 0] > np.maximum(loop_scores[:, 1], self.model.tuning.clear_speech - 0.5)

    def has_speech(self, loop_scores: Array) -> bool:
        return bool(self.is_speech(loop_scores).sum() >= _LEAST_SPEECH_SECONDS * self.frame_rate)

    @cached_property
    def _loop_columns(self) -> list[Array]:
        silence = np.isin(self.model.acoustics.plain_units, self.model.acoustics.silence_units)
        return [len(self.graph.units) + np.flatnonzero(chosen) for chosen in (~silence, silence)]
