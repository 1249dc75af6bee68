"""The two rivals that every path has: a loop of any phones, and silence."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path, Span
from wfst_asr.model.model import Tuning
from wfst_asr.phones import GARBAGE

_PRIOR_FRAMES = 8
_BESIDE_FRAMES = 30
_CLEARLY_SPEECH = 4 / 3
_FAINT_GAIN, _WORD_GAIN = 30.0, 12.0
_MURMUR = 0.25


class LoopRatios:
    """Log-likelihood ratios of those over a path, in multiples of the model's `misfit`, so that models compare.

    `loop_scores` has each frame's best score as a phone and as silence. GARBAGE explains whatever it covers.
    """

    def __init__(self, path: Path, loop_scores: Array, acoustic_scale: float, tuning: Tuning) -> None:
        self._path, self._scale, self._scores = path, acoustic_scale * tuning.misfit, loop_scores / tuning.misfit
        self._clear_speech = tuning.clear_speech / tuning.misfit
        self._starts, self._ends, self._costs, self._posteriors = map(np.array, list(zip(*path.spans, strict=True))[1:])
        self._frames = np.maximum(self._ends - self._starts, 1)
        self._is_word = np.array([word != GARBAGE for word in path.words])
        self._best_until = np.append(0, np.maximum(*self._scores.T).cumsum(dtype=np.float64))
        self._by_word = self._best_until[self._ends] - self._best_until[self._starts] + self._costs / self._scale
        self._per_frame = self._by_word * self._is_word / (self._frames + _PRIOR_FRAMES)
        self.usual = statistics.median(self._per_frame.tolist())
        """Noise and an accent raise the ratio of every word; a wrong word stands out."""

    def of(self, span: Span) -> float:
        """The phone loop's ratio over any word in these frames, per frame."""
        start, end = (min(frame, len(self._scores)) for frame in (span.start, span.end))
        total = self._best_until[end] - self._best_until[start] + span.acoustic_cost / self._scale
        return float(total / (end - start + _PRIOR_FRAMES))

    @property
    def masking(self) -> float:
        """How far the words' frames score below clear speech. Noise that fits nothing leaves the loop no edge."""
        best = (self._best_until[self._ends] - self._best_until[self._starts]).sum() / self._frames.sum()
        return float(np.clip(self._clear_speech - best, -0.5, 1.5))

    @property
    def is_murmur(self) -> bool:
        """Any word can be heard in the murmur of a room, but it is masked and fits badly."""
        return self.masking + self.usual > _MURMUR

    @property
    def is_plainly_noise(self) -> bool:
        return self.masking > 0 and self.masking + self.usual > 2 * _MURMUR

    @property
    def words(self) -> Array:
        """One row of features for each word."""
        posteriors, usual = np.where(self._is_word, self._posteriors, 1), np.full(len(self._frames), self.usual)
        lattice_ratio = np.log((1.01 - posteriors) / (posteriors + 0.01))
        return np.array([self._per_frame, lattice_ratio, usual, -np.log(self._frames)]).T

    def whole(self, meaningful: Sequence[bool], free: Sequence[bool]) -> Array:
        """The features of the path as a command. Each speaks against it. Free speech fits anything: no evidence."""
        path, in_word, beside = self._path, self._covered(0), self._covered(_BESIDE_FRAMES)
        fixed = ~np.array(free) | all(free)
        worst = self._per_frame[np.array(meaningful) if any(meaningful) else fixed].max()

        # Phones over silence in the pauses, though no more than the path loses there: it may have a hesitation.
        most = max(self._best_until[-1] + path.acoustic_cost / self._scale - self._by_word.sum(), 0)
        speech = np.maximum(self._scores[:, 0] - self._scores[:, 1], 0) * ~in_word
        running = np.append(0, np.cumsum(speech - _CLEARLY_SPEECH))
        burst = min((running - np.minimum.accumulate(running)).max(), most) / (3 + 0.1 * self._frames.sum())
        adjoining = min(speech[beside].sum(), most) / ((beside & ~in_word).sum() + 10)

        # The words over silence. On noise, each gains little more than it costs to say.
        silent_until = np.append(0, self._scores[:, 1].cumsum(dtype=np.float64))
        gains = -self._costs / self._scale - silent_until[self._ends] + silent_until[self._starts] - _WORD_GAIN
        faint = np.exp(-max(gains[fixed].sum(), -_FAINT_GAIN) / _FAINT_GAIN) * np.sqrt(fixed.sum())
        unspoken = np.mean(self._scores[in_word, 0] <= self._scores[in_word, 1]) if in_word.any() else 1.0
        return np.array(
            [
                worst,
                self._per_frame[fixed].max(),
                -np.log(fixed.sum()),
                np.log1p(burst),
                np.log1p(3 * adjoining),
                faint,
                unspoken,
                self.masking,
                self.usual,
                self.usual * np.log(fixed.sum()),  # a long command may have one poor word, but not all
            ]
        )

    def _covered(self, margin: int) -> Array:
        edges = np.zeros(len(self._scores) + 1)
        frames = np.r_[self._starts - margin, self._ends + margin].clip(0, len(self._scores))
        np.add.at(edges, frames, np.repeat([1, -1], len(self._starts)))
        return np.cumsum(edges)[:-1] > 0
