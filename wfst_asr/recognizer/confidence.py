"""How far to trust a path.

A lattice only knows the rivals that the grammar allows, so in a small grammar it is sure of anything.
The other witness is the *shortfall*: how much better each frame scores when it is free to be any sound.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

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
class Evidence:
    words: Array
    """One row of features for each word."""
    whole: Array
    """The features of the path as a command."""


@dataclass(frozen=True)
class Calibration:
    """Logistic regressions on `Evidence`, each with its constant first."""

    command: Sequence[float]
    command_word: Sequence[float]
    dictated_word: Sequence[float]


def probability(weights: Sequence[float], features: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(weights[0] + features @ weights[1:], -30, 30))))


def evidence_for(path: Path, free_scores: Array, acoustic_scale: float, clear_speech: float) -> Evidence:
    """`free_scores` has each frame's best score as a phone and as silence. GARBAGE explains whatever it covers."""
    names, starts, ends, costs, posteriors = map(np.array, zip(*path.spans, strict=True))
    free, heard = np.r_[0, np.cumsum(free_scores.max(axis=1), dtype=np.float64)], names != GARBAGE
    shortfall, frames = free[ends] - free[starts] + costs / acoustic_scale, np.maximum(ends - starts, 1)
    in_pauses = max(free[-1] + path.acoustic_cost / acoustic_scale - shortfall.sum(), 0)
    shortfall, posteriors = shortfall * heard, np.where(heard, posteriors, 1)

    # In noise all words fit badly. A wrong word fits worse than its neighbours, the more so the clearer the sound.
    misfit = shortfall / (frames + _STEADYING_FRAMES)
    outlier = misfit - np.median(misfit)
    clarity = (free[ends] - free[starts]).sum() / frames.sum() - clear_speech
    # Noise alone is dull: it fits any words about equally, and so falls short of nothing.
    clear, dull = np.clip(clarity, 0, 1), np.clip(-clarity, 0, 3) * np.sqrt(frames.sum() / 40)
    doubt = np.log(1.01 - posteriors) - np.log(posteriors + 0.01)
    words = np.column_stack([misfit, outlier, doubt, np.log(frames), np.full(len(frames), np.median(misfit))])

    # Half a command is completed by a last word squeezed into far less time than its letters need.
    rushed = max(np.log(_FRAMES_A_LETTER * len(names[-1]) / frames[-1]), 0) * heard[-1]
    beside, anywhere = _stray_speech(free_scores, starts, ends, in_pauses)
    # Words forced onto noise gain little over hearing nothing at all, once the grammar has been paid.
    silence = np.r_[0, np.cumsum(free_scores[:, 1], dtype=np.float64)]
    gain = -(costs + acoustic_scale * (silence[ends] - silence[starts])).sum() - (path.cost - path.acoustic_cost)
    faint = np.exp(-np.clip(gain, -_FAINT_GAIN, None) / _FAINT_GAIN) * np.sqrt(len(names))
    whole = [misfit.max(), outlier.max() * clear, np.log(len(names)), rushed, beside * clear, anywhere, dull, faint]
    return Evidence(words, np.array(whole))


def _stray_speech(free_scores: Array, starts: Array, ends: Array, most: float) -> tuple[float, float]:
    """How much like speech the pauses are: beside the words, and at their worst anywhere.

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
    return float(np.log1p(min(speech[beside].sum(), most) / (beside.sum() + 10))), float(np.log1p(burst / 20))
