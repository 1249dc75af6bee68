"""The two rivals that every path has: a loop of any phones, and silence."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path
from wfst_asr.model.model import Tuning
from wfst_asr.phones import GARBAGE

_PRIOR_FRAMES = 8


class LoopRatios:
    """Log-likelihood ratios of those over a path, in multiples of the model's `misfit`, so that models compare.

    `loop_scores` has each frame's best score as a phone and as silence. GARBAGE explains whatever it covers.
    """

    def __init__(self, path: Path, loop_scores: Array, acoustic_scale: float, tuning: Tuning) -> None:
        self._path, self._scale, self._scores = path, acoustic_scale * tuning.misfit, loop_scores / tuning.misfit
        self._starts, self._ends, self._costs, self._posteriors = map(np.array, list(zip(*path.spans, strict=True))[1:])
        self._frames = np.maximum(self._ends - self._starts, 1)
        self._is_word = np.array([word != GARBAGE for word in path.words])
        self._best = np.maximum(*self._scores.T)
        self._by_word = self._summed(self._best) + self._costs / self._scale
        self._per_frame = self._by_word * self._is_word / (self._frames + _PRIOR_FRAMES)
        self.usual = statistics.median(self._per_frame.tolist())
        """Noise and an accent raise the ratio of every word; a wrong word stands out."""
        self.tuning = tuning

    @property
    def words(self) -> Array:
        """One row of features for each word."""
        posteriors, usual = np.where(self._is_word, self._posteriors, 1), np.full(len(self._frames), self.usual)
        lattice_ratio = np.log((1.01 - posteriors) / (posteriors + 0.01))
        return np.array([self._per_frame, lattice_ratio, np.log(self._frames), usual]).T

    def whole(self, meaningful: Sequence[bool]) -> dict:
        """The features of the path as a command."""
        frames, sc = self._frames, self._scores
        m = np.array(meaningful)
        in_pauses = self._best.sum(dtype=np.float64) + self._path.acoustic_cost / self._scale - self._by_word.sum()
        return dict(
            frames=frames,
            by_word=self._by_word * self._is_word,
            m=m,
            sc=sc,
            starts=self._starts,
            ends=self._ends,
            in_pauses=in_pauses,
            costs=self._costs / self._scale,
            graph=(self._path.cost - self._path.acoustic_cost) / self._scale,
            words=self._path.words,
        )

    def _summed(self, scores: Array) -> Array:
        running = np.append(0, scores.cumsum(dtype=np.float64))
        return np.asarray(running[self._ends] - running[self._starts])
