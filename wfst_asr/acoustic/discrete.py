"""Discrete outputs: a codebook turns each frame into one byte."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wfst_asr.arrays import Array


@dataclass(frozen=True, eq=False)
class DiscreteOutputs:
    spread: Array
    """[dimensions]: features are divided by this, so that each counts alike in a distance."""
    codebook: Array
    """[entries, dimensions]."""
    log_probabilities: Array
    """[entries, units]."""

    def quantise(self, features: Array) -> Array:
        return nearest(features / self.spread, self.codebook).astype(np.uint8)

    def prepared(self, features: Array) -> Array:
        """The work that all units share."""
        return self.quantise(features)

    def for_units(self, units: Array) -> Callable[[Array], Array]:
        """A function from `prepared` features to the log probabilities of these units alone."""
        table = self.log_probabilities[:, units]
        return lambda entries: table[entries]


def nearest(points: Array, codebook: Array) -> Array:
    """The index of the closest entry to each point."""
    return np.asarray((points @ codebook.T - 0.5 * (codebook**2).sum(axis=1)).argmax(axis=1))
