"""The regressions that turn evidence into costs, and so into the probability that a result is right."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.arrays import Array

BUILT_IN_CALIBRATIONS = Path(__file__).parents[1] / "models" / "calibrations.json"


@dataclass(frozen=True)
class Regression:
    """A weighted sum of features, plus a layer of tanh units. Those are bounded, so the sum decides extreme cases."""

    linear: Sequence[float]
    hidden: Sequence[Sequence[float]] = field(default_factory=list)
    """For each unit: its weights, and then the weight of its output."""

    def __call__(self, features: Array) -> Array:
        """Of one row of features, or of each of many. A feature that is always 1 gives it a constant."""
        linear, hidden = self.arrays
        return features @ linear + np.tanh(features @ hidden[:, :-1].T) @ hidden[:, -1]

    def chance(self, features: Array) -> Array:
        """The probability of being right, if this gives the log odds of being wrong."""
        return 1 / (1 + np.exp(np.clip(self(features), -30, 30)))

    @cached_property
    def arrays(self) -> tuple[Array, Array]:
        return np.array(self.linear), np.array(self.hidden).reshape(-1, len(self.linear) + 1)


@dataclass(frozen=True)
class Calibration:
    reading: Regression
    rival: Regression
    other_sound: Regression
    """The cost, beside the best reading, of another reading; of a rival; and of other speech or noise."""
    command_word: Regression
    dictated_word: Regression
    """The log odds that a word is wrong."""
    decoder_rival: Regression | None = None
    decoder_other_sound: Regression | None = None
    """What an attention decoder adds to those costs."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Calibration:
        return cls(**{name: Regression(**one) for name, one in fields.items() if one})

    @staticmethod
    @cache
    def built_in(name: str) -> Calibration:
        """As `tools/calibrate.py` fitted it."""
        return Calibration.from_json(json.loads(BUILT_IN_CALIBRATIONS.read_text(encoding="utf-8"))[name])
