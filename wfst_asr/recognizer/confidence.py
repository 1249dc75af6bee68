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

_LONGEST_FRAMES = 300
_PAUSE_ALLOWANCE = 0.1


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


def evidence_for(path: Path, free_scores: Array, acoustic_scale: float) -> Evidence:
    """`free_scores` has the best context-free score of each frame. GARBAGE explains whatever it covers."""
    names, starts, ends, costs, posteriors = map(np.array, zip(*path.spans, strict=True))
    free, heard = np.r_[0, np.cumsum(free_scores, dtype=np.float64)], names != GARBAGE
    shortfall = free[ends] - free[starts] + costs / acoustic_scale
    frames = np.maximum(ends - starts, 1)
    unexplained = free[-1] + path.acoustic_cost / acoustic_scale - shortfall.sum()  # speech in the pauses
    unexplained = max(unexplained - _PAUSE_ALLOWANCE * (len(free_scores) - frames.sum()), 0)
    shortfall, posteriors = shortfall * heard, np.where(heard, posteriors, 1)

    total = shortfall / np.sqrt(frames) / 5
    # In noise all words fit badly. A wrong word fits worse than its neighbours.
    outlier = shortfall / (frames + 8) - np.median(shortfall / (frames + 8))
    doubt = np.log(1.01 - posteriors) - np.log(posteriors + 0.01)
    words = np.column_stack(
        [total, outlier, doubt, np.log(frames), np.full(len(frames), shortfall.sum() / frames.sum())]
    )
    length = np.log(min(frames.sum(), _LONGEST_FRAMES))
    whole = [total.max(), outlier.max(), doubt.max(), length, np.log1p(unexplained / 20)]
    return Evidence(words, np.array(whole))
