"""From log-likelihood ratios to the probability that a result is right."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array

BUILT_IN_CALIBRATIONS = Path(__file__).parents[1] / "models" / "calibrations.json"


@dataclass(frozen=True)
class Calibration:
    """Logistic regressions, each with its constant first, that give the log odds of being wrong."""

    contrast: Sequence[float]
    """That another number, an opposite or a negation was said."""
    neighbour: Sequence[float]
    """That a word was left out, or was one that sounds nearly the same."""
    other_sound: Sequence[float]
    """That the sound was other speech, or noise."""
    command_word: Sequence[float]
    dictated_word: Sequence[float]

    @classmethod
    def built_in(cls, name: str) -> Calibration:
        """As `tools/calibrate.py` fitted it."""
        return cls(**json.loads(BUILT_IN_CALIBRATIONS.read_text(encoding="utf-8"))[name])


def odds(weights: Sequence[float], features: Array) -> Array:
    return np.asarray(np.exp(np.clip(weights[0] + features @ weights[1:], -30, 30)))
