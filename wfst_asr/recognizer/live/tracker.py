"""The live pass over an utterance: its best path so far, and where its speech is."""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.path import Path
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.live.spotting import with_talk

_SPEECH_RUN_SECONDS = 0.06


class Tracker:
    def __init__(self, engine: Engine, delay: float | None) -> None:
        frames = None if delay is None else round(delay * engine.frame_rate)
        self.score, self._engine = engine.model.scorer.live(engine.columns), engine
        self.decoder = Decoder(engine.graph, replace(engine.following, delay=frames))
        self.path = Path((), 0.0, 0.0, complete=False)
        self.first_speech, self.last_speech = math.inf, 0
        """The first frame of speech, and the one after the last run of it too long to be a click."""
        self._run = 1 if engine.options.blank is not None else round(_SPEECH_RUN_SECONDS * engine.frame_rate)
        self.loop_scores, self._recent_speech = np.zeros((0, 2), np.float32), np.zeros(0, bool)

    @property
    def can_fork(self) -> bool:
        return hasattr(self.score, "fork")

    @property
    def hears_only_noise(self) -> bool:
        """Whether even the best command that it can find, among any talk, is made of noise."""
        engine, path = self._engine, self.decoder.finish()
        if not (engine.rejects and path.complete and path.spans):
            return False
        return engine.loop_ratios(path, self.loop_scores).is_plainly_noise

    @property
    def hears_clear_speech(self) -> bool:
        """More surely than the clatter and murmur of a room would make it."""
        phone, silence = self.loop_scores.T
        clear, run = phone > np.maximum(silence, self._engine.model.tuning.clear_speech + 0.5), max(self._run // 2, 1)
        return bool(clear.any() and len(_run_ends(clear, run)))

    def fork(self) -> Tracker:
        """One that can go on by itself, leaving this as it is."""
        other = copy.copy(self)
        other.score, other.decoder = self.score.fork(), self.decoder.fork()  # type: ignore[attr-defined]
        return other

    def hear(self, samples: Array) -> None:
        if len(scores := self.score(samples)):
            self.loop_scores = np.concatenate([self.loop_scores, fresh := self._engine.loop_scores(scores)])
            self._note_speech(self._engine.is_speech(fresh) & samples.any())
            self.decoder.advance(with_talk(self._engine, self._engine.graph, scores))
            self.path = self.decoder.partial()

    def _note_speech(self, speech: Array) -> None:
        first = self.decoder.frames - len(self._recent_speech)
        speech = np.concatenate([self._recent_speech, speech])
        self._recent_speech = speech[-self._run :]
        if speech.any():
            self.first_speech = min(self.first_speech, first + int(speech.argmax()))
            if len(ends := _run_ends(speech, self._run)):
                self.last_speech = first + int(ends[-1]) + 1


def _run_ends(chosen: Array, length: int) -> Array:
    """The frames that end `length` chosen ones in a row."""
    return np.flatnonzero(np.convolve(chosen, np.ones(length, int)) == length)
