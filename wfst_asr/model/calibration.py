"""The weights that turn evidence into the probability that a result is right."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array

BUILT_IN_CALIBRATIONS = Path(__file__).parents[1] / "models" / "calibrations.json"

OTHER_SOUND = (
    "other sound",
    "worst meaningful word",
    "worst word",
    "few words",
    "speech in a pause",
    "speech beside the words",
    "faint words",
    "silence in the words",
    "masking",
    "usual ratio",
    "usual ratio of many words",
    "hurried word",
    "cost of finishing",
)
"""The costs of the hypothesis that the sound was other speech, or noise."""


@dataclass(frozen=True)
class Calibration:
    weights: Mapping[str, float]
    """Of each named cost of a command's hypotheses. A cost that is not named here has the weight 1."""
    command_word: Sequence[float]
    dictated_word: Sequence[float]
    """Logistic regressions, each with its constant first, that give the log odds that a word is wrong."""

    @classmethod
    def built_in(cls, name: str) -> Calibration:
        """As `tools/calibrate.py` fitted it."""
        return cls(**json.loads(BUILT_IN_CALIBRATIONS.read_text(encoding="utf-8"))[name])

    def total(self, costs: Mapping[str, float]) -> float:
        return sum(self.weights.get(name, 1.0) * cost for name, cost in costs.items())


def chance_of_right(regression: Sequence[float], features: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.clip(regression[0] + features @ regression[1:], -30, 30))))
