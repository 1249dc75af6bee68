"""How far to trust a path.

A lattice only knows the rivals that the grammar allows, so in a small grammar it is sure of anything.
The other witness is the *shortfall*: how much better each frame scores when it is free to be any sound.
"""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfst_asr.decoder.path import Path
from wfst_asr.kernels import Array
from wfst_asr.phones import GARBAGE

_STEADYING_FRAMES = 8
_FRAMES_A_LETTER = 5
_BESIDE_FRAMES = 30
_CLEARLY_SPEECH = 4.0
_FAINT_GAIN = 12.0


@dataclass(frozen=True)
class Calibration:
    """Logistic regressions on `Evidence`, each with its constant first."""

    command: Sequence[float]
    command_word: Sequence[float]
    dictated_word: Sequence[float]


def probability(weights: Sequence[float], features: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(weights[0] + features @ weights[1:], -30, 30))))


class Evidence:
    """`free_scores` has each frame's best score as a phone and as silence. GARBAGE explains whatever it covers."""

    def __init__(self, path: Path, free_scores: Array, acoustic_scale: float, clear_speech: float) -> None:
        self._path, self._free_scores, self._scale, self._clear_speech = path, free_scores, acoustic_scale, clear_speech
        self._starts, self._ends, self._costs, self._posteriors = map(np.array, list(zip(*path.spans, strict=True))[1:])
        self._frames = np.maximum(self._ends - self._starts, 1)
        self._heard = np.array([word != GARBAGE for word in path.words])
        self._best = np.maximum(*free_scores.T)
        self._shortfall = self._by_word(self._best) + self._costs / acoustic_scale
        self._misfit = self._shortfall * self._heard / (self._frames + _STEADYING_FRAMES)
        self._usual_misfit = statistics.median(self._misfit.tolist())

    @property
    def words(self) -> Array:
        """One row of features for each word."""
        posteriors, usual = np.where(self._heard, self._posteriors, 1), np.full(len(self._misfit), self._usual_misfit)
        doubt = np.log((1.01 - posteriors) / (posteriors + 0.01))
        return np.array([self._misfit, self._misfit - usual, doubt, np.log(self._frames), usual]).T

    @cached_property
    def whole(self) -> Array:
        """The features of the path as a command."""
        path, frames, worst = self._path, self._frames, self._misfit.max()
        # In noise all words fit badly. A wrong word fits worse than its neighbours, the more so the clearer the sound.
        clarity = self._by_word(self._best).sum() / frames.sum() - self._clear_speech
        clear = np.clip(clarity, 0, 1)
        outlier = (worst - self._usual_misfit) * clear
        # Noise alone is dull: it fits any words about equally, and so falls short of nothing.
        dull = np.clip(-clarity, 0, 3) * np.sqrt(frames.sum() / 40)
        # Half a command is completed by a last word squeezed into far less time than its letters need.
        rushed = max(np.log(_FRAMES_A_LETTER * len(path.words[-1]) / frames[-1]), 0) * self._heard[-1]
        in_pauses = self._best.sum(dtype=np.float64) + path.acoustic_cost / self._scale - self._shortfall.sum()
        beside, anywhere = _stray_speech(self._free_scores, self._starts, self._ends, max(in_pauses, 0))
        # Words forced onto noise gain little over hearing nothing at all, once the grammar has been paid.
        over_silence = -(self._costs + self._scale * self._by_word(self._free_scores[:, 1])).sum()
        gain = over_silence - (path.cost - path.acoustic_cost)
        faint = np.exp(-max(gain, -_FAINT_GAIN) / _FAINT_GAIN) * np.sqrt(len(frames))
        return np.array([worst, outlier, np.log(len(frames)), rushed, beside * clear, anywhere, dull, faint])

    def _by_word(self, scores: Array) -> Array:
        running = np.append(0, scores.cumsum(dtype=np.float64))
        return np.asarray(running[self._ends] - running[self._starts])


def _stray_speech(free_scores: Array, starts: Array, ends: Array, most: float) -> tuple[float, float]:
    """How much like speech the pauses are: beside the words, and at their worst for a command of this length.

    `most` is the path's own shortfall there, which is small if a hesitation explains the sound.
    """

    def covered(margin: int) -> Array:
        edges = np.zeros(len(free_scores) + 1)
        np.add.at(
            edges, np.r_[starts - margin, ends + margin].clip(0, len(free_scores)), np.repeat([1, -1], len(starts))
        )
        return np.cumsum(edges)[:-1] > 0

    pause = ~covered(0)
    speech, beside = np.maximum(free_scores[:, 0] - free_scores[:, 1], 0) * pause, covered(_BESIDE_FRAMES) & pause
    running = np.r_[0, np.cumsum(speech - _CLEARLY_SPEECH)]
    burst = min((running - np.minimum.accumulate(running)).max(), most)
    near = min(speech[beside].sum(), most) / (beside.sum() + 10)
    return float(np.log1p(near)), float(np.log1p(burst / (10 + 0.3 * (ends - starts).sum())))
