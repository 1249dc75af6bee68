"""How a path compares with the best phone, and the best silence, of each of its frames."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path, Span
from wfst_asr.phones import GARBAGE
from wfst_asr.search.searcher import Searcher

# These shape the features that a calibration is fitted on. None is a threshold.
_PRIOR_SECONDS, _BESIDE_SECONDS = 0.08, 0.3
_CLEARLY_SPEECH = 4 / 3
_FAINT_GAIN, _WORD_GAIN = 30.0, 12.0


class BestSoundRatios:
    """Log-likelihood ratios of those over a path, in the model's `score_unit`. GARBAGE explains whatever it covers."""

    def __init__(self, searcher: Searcher, path: Path, best_scores: Array) -> None:
        unit, self._policy = searcher.model.tuning.score_unit, searcher.model.policy
        self._path, self._scale, self._scores = path, searcher.options.acoustic_scale * unit, best_scores / unit
        self._prior, self._beside = searcher.frames(_PRIOR_SECONDS), searcher.frames(_BESIDE_SECONDS)
        self._starts, self._ends, self._costs, self._posteriors = map(np.array, list(zip(*path.spans, strict=True))[1:])
        self._frames = np.maximum(self._ends - self._starts, 1)
        self._is_word = np.array([word != GARBAGE for word in path.words])
        self._best_until = np.append(0, np.maximum(*self._scores.T).cumsum(dtype=np.float64))
        best = self._best_until[self._ends] - self._best_until[self._starts]
        self._by_word = best + self._costs / self._scale
        self._per_frame = self._by_word * self._is_word / (self._frames + self._prior)
        self.usual = statistics.median(self._per_frame.tolist())
        """The median ratio of a word, per frame. Noise and an accent raise it; a wrong word stands out from it."""
        clear = -np.inf if self._policy.clear_speech is None else self._policy.clear_speech / unit
        self.masking = float(np.clip(clear - best.sum() / self._frames.sum(), -0.5, 1.5))
        """How far the words' frames score below clear speech. In noise that fits nothing, no ratio is large."""

    def of(self, spans: Sequence[Span]) -> float:
        """The ratio over any words, per frame."""
        until = self._best_until
        total = sum(
            until[min(one.end, len(until) - 1)] - until[one.start] + one.acoustic_cost / self._scale for one in spans
        )
        return float(total / (sum(one.end - one.start for one in spans) + self._prior))

    @property
    def may_be_noise(self) -> bool:
        """Any word can be heard in the noise of a room, but it is masked and fits badly."""
        return self.masking + self.usual > self._policy.background

    @property
    def fits_badly(self) -> bool:
        return self.masking + self.usual > 2 * self._policy.background

    @property
    def is_plainly_noise(self) -> bool:
        return self.masking > 0 and self.fits_badly

    @property
    def words(self) -> Array:
        """One row of features for each word."""
        posteriors, usual = np.where(self._is_word, self._posteriors, 1), np.full(len(self._frames), self.usual)
        lattice_ratio = np.log((1.01 - posteriors) / (posteriors + 0.01))
        return np.array([np.ones(len(usual)), self._per_frame, lattice_ratio, usual, -np.log(self._frames)]).T

    def whole(self, meaningful: Array, fixed: Array) -> list[float]:
        """The path's features as a command. Free speech fits anything: no evidence."""
        path, in_word, beside = self._path, self._covered(0), self._covered(self._beside)
        fixed = fixed | ~fixed.any()
        worst = self._per_frame[meaningful if meaningful.any() else fixed].max()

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
        length, pauses = np.log(fixed.sum()), np.log1p([burst, 3 * adjoining])
        of_words = worst, self._per_frame[fixed].max(), -length
        return [1.0, *of_words, *pauses, faint, unspoken, self.masking, self.usual, self.usual * length]

    def _covered(self, margin: int) -> Array:
        edges = np.zeros(len(self._scores) + 1)
        frames = np.r_[self._starts - margin, self._ends + margin].clip(0, len(self._scores))
        np.add.at(edges, frames, np.repeat([1, -1], len(self._starts)))
        return np.cumsum(edges)[:-1] > 0
