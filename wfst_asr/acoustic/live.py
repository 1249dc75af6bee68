"""Scoring audio as it arrives, with any scorer."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.neural import LiveScores, NeuralScorer
from wfst_asr.acoustic.scorer import Scorer
from wfst_asr.kernels import Array

_LOOK_AHEAD_FRAMES = 4


def live_scores(scorer: Scorer, units: Array) -> Callable[[Array], Array]:
    """A function from the next samples to the scores of the frames that they complete."""
    if isinstance(scorer, NeuralScorer):
        return LiveScores(scorer, units)
    # Looking back costs a classical scorer only its front end. Any other must run again, so it runs less often.
    return _Windowed(scorer, units, *((6.0, 0.0) if isinstance(scorer, ClassicalScorer) else (1.5, 0.6)))


class _Windowed:
    """Scores the newest frames of a sliding window."""

    def __init__(self, scorer: Scorer, units: Array, history: float, interval: float) -> None:
        self._scorer, self._units = scorer, units
        self._history, self._interval = int(history * scorer.frame_rate), int(interval * scorer.frame_rate)
        self._samples, self._scored = np.zeros(0, np.float32), 0

    def __call__(self, samples: Array) -> Array:
        hop, blocks = self._scorer.rate // self._scorer.frame_rate, [np.zeros((0, len(self._units)), np.float32)]
        self._samples = np.concatenate([self._samples, samples])
        if len(self._samples) // hop - self._scored > self._interval:
            blocks += self._scorer.scores(self._samples, self._units, self._scored)
        scores = np.concatenate(blocks)[:-_LOOK_AHEAD_FRAMES]
        forgotten = max(self._scored + len(scores) - self._history, 0)
        self._samples, self._scored = self._samples[forgotten * hop :], self._scored + len(scores) - forgotten
        return scores
