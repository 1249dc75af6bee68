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

_WINDOW_FRAMES = 25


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


def evidence_for(path: Path, free_scores: Array, acoustic_scale: float, unfinished: float) -> Evidence:
    """`free_scores` has the best score of each frame. `unfinished` is what it cost the path to reach an end."""
    _, starts, ends, costs, posteriors = map(np.array, zip(*path.spans, strict=True))
    free = np.r_[0, np.cumsum(free_scores, dtype=np.float64)]
    shortfall = free[ends] - free[starts] + costs / acoustic_scale
    frames = np.maximum(ends - starts, 1)
    doubt = np.log(1.001 - posteriors)
    odds = np.log(posteriors + 0.001) - doubt
    words = np.column_stack([shortfall / frames, shortfall / np.sqrt(frames), odds, np.log(frames)])
    unexplained = free[-1] + path.acoustic_cost / acoustic_scale - shortfall.sum()
    whole = [
        shortfall.sum() / frames.sum(),
        words[:, 1].max(),
        unexplained,
        unfinished,
        odds.min(),
        np.log(frames.sum()),
    ]
    return Evidence(words, np.array(whole))
